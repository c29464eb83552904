//! A task's entries, folded into what a report needs. Pure.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Claim, Write};
use crate::audit::formats::pages;
use crate::model::{
    Decision, Entry, Event, Outcome, PlanOwner, Progress, Record, RequestFacts, RunId, StepOutline,
    Tier,
};

const MOST_WRITES: usize = 10_000;

#[derive(Default)]
pub(super) struct Story {
    pub plan: Option<Planned>,
    /// The steps that the task came to, in order.
    pub entered: Vec<Arc<str>>,
    pub claims: HashMap<Arc<str>, Claim>,
    pub reads: HashMap<Arc<str>, u64>,
    pub writes: Vec<Write>,
    /// How many of them came before the latest plan began.
    pub before_plan: usize,
    pub more: u64,
    pub first_page: Option<String>,
    pub last_page: Option<String>,
    positions: HashMap<(RunId, u64), usize>,
    runs: HashSet<RunId>,
}

pub(super) struct Planned {
    pub run: RunId,
    pub since: Timestamp,
    pub owner: PlanOwner,
    pub steps: Vec<StepOutline>,
}

impl Story {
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

    fn add_progress(&mut self, entry: &Entry, progress: &Progress) {
        let mut write = |request: &u64, change: &dyn Fn(&mut Write)| {
            self.positions
                .get(&(entry.run.clone(), *request))
                .and_then(|position| self.writes.get_mut(*position))
                .map(change);
        };
        match progress {
            Progress::Change {
                request,
                before,
                after,
            } => write(request, &|write| {
                (write.before, write.after) = (Some(before.clone()), Some(after.clone()))
            }),
            Progress::Failure { request, reason } => {
                write(request, &|write| write.failure = Some(reason.clone()))
            }
            Progress::Plan { owner, steps } => {
                *self = Self {
                    plan: Some(Planned {
                        run: entry.run.clone(),
                        since: entry.ts,
                        owner: *owner,
                        steps: steps.clone(),
                    }),
                    before_plan: self.writes.len(),
                    writes: take(&mut self.writes),
                    more: self.more,
                    positions: take(&mut self.positions),
                    runs: take(&mut self.runs),
                    ..Self::default()
                }
            }
            Progress::Step { step, .. } => self.entered.push(Arc::clone(step)),
            Progress::Expect {
                step,
                passed,
                text,
                url,
            } => drop(self.claims.insert(
                Arc::clone(step),
                Claim {
                    passed: *passed,
                    text: text.clone(),
                    url: url.clone(),
                },
            )),
        }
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
            (self.first_page, self.last_page) = (facts.page.clone(), facts.page.clone());
        }
        let write = Write {
            ts: entry.ts,
            step: facts.step.clone(),
            method: facts.method.clone(),
            url: facts.url.clone(),
            tier: facts.tier,
            rule: facts.rule.clone(),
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
        let key = (entry.run.clone(), facts.request);
        match self
            .positions
            .get(&key)
            .and_then(|position| self.writes.get_mut(*position))
        {
            Some(earlier) => {
                *earlier = Write {
                    ts: earlier.ts,
                    ..write
                }
            }
            None if self.positions.len() < MOST_WRITES || facts.tier == Tier::Irreversible => {
                self.positions.insert(key, self.writes.len());
                self.writes.push(write);
            }
            None => self.more += u64::from(event.outcome != Outcome::Sending),
        }
    }

    /// A run that died could not write how its holds ended.
    pub fn end_dead_runs(&mut self, live: &[RunId]) {
        for (_, position) in self
            .positions
            .iter()
            .filter(|((run, _), _)| !live.contains(run))
        {
            if let Some(write) = self
                .writes
                .get_mut(*position)
                .filter(|write| write.decision == Decision::Pending)
            {
                write.decision = Decision::Interrupted;
            }
        }
    }

    pub fn writes_in_plan(&self) -> &[Write] {
        &self.writes[self.before_plan..]
    }

    pub fn only_run(&self) -> Option<&RunId> {
        self.runs.iter().next().filter(|_| self.runs.len() == 1)
    }
}
