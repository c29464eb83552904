//! A task's entries, folded into what a report needs. Pure.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Claim, Write};
use crate::audit::formats::pages;
use crate::model::{
    Decision, Entry, Event, Outcome, PlanOwner, Record, RequestFacts, RunId, StepOutline,
    TaskEvent, Tier,
};

const MOST_WRITES: usize = 10_000;

#[derive(Default)]
pub(super) struct History {
    pub plan: Option<Plan>,
    /// The steps that the task came to, in order.
    pub entered: Vec<Arc<str>>,
    pub claims: HashMap<Arc<str>, Claim>,
    pub reads: HashMap<Arc<str>, u64>,
    pub writes: Vec<Write>,
    /// How many of them came before the latest plan began.
    pub before_plan: usize,
    /// How many writes are only counted, past `MOST_WRITES`.
    pub more: u64,
    pub first_page: Option<String>,
    pub last_page: Option<String>,
    /// Where each request of each run is in `writes`.
    positions: HashMap<(RunId, u64), usize>,
    runs: HashSet<RunId>,
}

pub(super) struct Plan {
    pub run: RunId,
    pub since: Timestamp,
    pub owner: PlanOwner,
    pub steps: Vec<StepOutline>,
}

impl History {
    pub fn add(&mut self, entry: &Entry) {
        match &entry.record {
            // Number 0 repeats the hold of a dead run.
            Record::Request { facts, .. } if facts.request == 0 => return,
            Record::Request { facts, event } => self.add_request(entry, facts, event),
            Record::Progress { progress, .. } => self.add_progress(entry, progress),
            _ => {}
        }
        self.runs.insert(entry.run.clone());
    }

    fn add_progress(&mut self, entry: &Entry, progress: &TaskEvent) {
        match progress.clone() {
            TaskEvent::Plan { owner, steps } => self.begin_plan(Plan {
                run: entry.run.clone(),
                since: entry.ts,
                owner,
                steps,
            }),
            TaskEvent::Step { step, .. } => self.entered.push(step),
            TaskEvent::Expect {
                step,
                passed,
                text,
                url,
            } => {
                self.claims.insert(step, Claim { passed, text, url });
            }
            TaskEvent::Change {
                request,
                before,
                after,
            } => {
                if let Some(write) = self.find_write(&entry.run, request) {
                    write.before = Some(before);
                    write.after = Some(after);
                }
            }
            TaskEvent::Failure { request, reason } => {
                if let Some(write) = self.find_write(&entry.run, request) {
                    write.failure = Some(reason);
                }
            }
        }
    }

    fn begin_plan(&mut self, plan: Plan) {
        self.plan = Some(plan);
        self.before_plan = self.writes.len();
        self.entered.clear();
        self.claims.clear();
        self.reads.clear();
        self.first_page = None;
        self.last_page = None;
    }

    fn find_write(&mut self, run: &RunId, request: u64) -> Option<&mut Write> {
        let position = self.positions.get(&(run.clone(), request))?;
        self.writes.get_mut(*position)
    }

    fn add_request(&mut self, entry: &Entry, facts: &RequestFacts, event: &Event) {
        if facts.navigation && event.status.is_some() && event.location.is_none() {
            self.first_page.get_or_insert_with(|| facts.url.clone());
            self.last_page = Some(facts.url.clone());
        }
        if let (Some(step), Tier::Read, Outcome::Sent) = (&facts.step, facts.tier, event.outcome) {
            *self.reads.entry(Arc::clone(step)).or_default() += 1;
        }
        if facts.tier < Tier::Write || facts.tier == Tier::Drop || !facts.was_judged() {
            return;
        }
        let (url_before, url_after) = pages(facts, event);
        if self.first_page.is_none() {
            self.first_page = facts.page.clone();
            self.last_page = facts.page.clone();
        }
        let write = Write {
            ts: entry.ts,
            step: facts.step.clone(),
            method: facts.method.clone(),
            url: facts.url.clone(),
            tier: facts.tier,
            rule: facts.rule.clone(),
            summary: facts.summary.clone(),
            summary_from: facts.summary_from,
            decision: event.decision,
            decided_by: event.decided_by.clone(),
            hold: event.hold.clone(),
            outcome: event.outcome,
            status: event.status,
            reason: event.reason.clone(),
            failure: None,
            before: None,
            after: None,
            url_before,
            url_after,
        };
        if let Some(earlier) = self.find_write(&entry.run, facts.request) {
            let ts = earlier.ts;
            *earlier = Write { ts, ..write };
        } else if self.writes.len() < MOST_WRITES || facts.tier == Tier::Irreversible {
            let key = (entry.run.clone(), facts.request);
            self.positions.insert(key, self.writes.len());
            self.writes.push(write);
        } else if event.outcome != Outcome::Sending {
            self.more += 1;
        }
    }

    /// A run that died could not record how its holds ended.
    pub fn interrupt_holds_of_dead_runs(&mut self, live: &[RunId]) {
        for ((run, _), &position) in &self.positions {
            let write = &mut self.writes[position];
            if write.decision == Decision::Pending && !live.contains(run) {
                write.decision = Decision::Interrupted;
            }
        }
    }

    pub fn writes_of_step(&self, step: &str) -> Vec<&Write> {
        let is_of_step = |write: &&Write| write.step.as_deref() == Some(step);
        self.writes_in_plan().iter().filter(is_of_step).collect()
    }

    pub fn writes_in_plan(&self) -> &[Write] {
        &self.writes[self.before_plan..]
    }

    pub fn only_run(&self) -> Option<&RunId> {
        self.runs.iter().next().filter(|_| self.runs.len() == 1)
    }
}
