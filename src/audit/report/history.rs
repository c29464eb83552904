//! A task's entries, folded into what a report needs. Pure.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::Claim;
use super::request::Request;
use crate::model::{
    Decision, Entry, Event, Outcome, PlanOwner, Record, RequestFacts, RunId, StepMatch,
    StepOutline, TaskEvent, Tier,
};

const MOST_WRITES: usize = 10_000;
/// For each read-only step. Pages have their own allowance, so that images cannot crowd them out.
const MOST_READS: usize = 500;

#[derive(Default)]
pub(super) struct History {
    pub plan: Option<Plan>,
    pub current_step: Option<Arc<str>>,
    pub steps: HashMap<Arc<str>, StepHistory>,
    /// The writes, and the reads of read-only steps.
    requests: Vec<Request>,
    /// How many of them came before the latest plan began.
    before_plan: usize,
    write_count: usize,
    /// How many writes are only counted, past `MOST_WRITES`.
    pub more: u64,
    pub first_page: Option<String>,
    pub last_page: Option<String>,
    /// Whether anything was read since the latest plan began.
    pub has_reads: bool,
    /// Where each request of each run is in `requests`.
    positions: HashMap<(RunId, u64), usize>,
    runs: HashSet<RunId>,
}

#[derive(Default)]
pub(super) struct StepHistory {
    pub has_begun: bool,
    pub claim: Option<Claim>,
    pub reads: u64,
    /// It sent a sign-in, or another `support` request that it names.
    pub has_support: bool,
    /// A write or a page of the step was left out.
    pub is_partial: bool,
    kept_pages: usize,
    kept_other_reads: usize,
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
            TaskEvent::Step { step, .. } => {
                self.steps.entry(Arc::clone(&step)).or_default().has_begun = true;
                self.current_step = Some(step);
            }
            TaskEvent::Expect {
                step,
                passed,
                text,
                url,
            } => {
                self.steps.entry(step).or_default().claim = Some(Claim { passed, text, url });
            }
            TaskEvent::Change {
                request,
                before,
                after,
            } => {
                if let Some(write) = self.find(&entry.run, request) {
                    write.before = Some(before);
                    write.after = Some(after);
                }
            }
            TaskEvent::Failure { request, reason } => {
                if let Some(failed) = self.find(&entry.run, request) {
                    failed.failure = Some(reason);
                }
            }
        }
    }

    fn begin_plan(&mut self, plan: Plan) {
        self.plan = Some(plan);
        self.before_plan = self.requests.len();
        self.current_step = None;
        self.steps.clear();
        self.first_page = None;
        self.last_page = None;
        self.has_reads = false;
    }

    fn find(&mut self, run: &RunId, request: u64) -> Option<&mut Request> {
        let position = self.positions.get(&(run.clone(), request))?;
        self.requests.get_mut(*position)
    }

    fn add_request(&mut self, entry: &Entry, facts: &Arc<RequestFacts>, event: &Event) {
        if facts.navigation && event.status.is_some() && event.location.is_none() {
            self.first_page.get_or_insert_with(|| facts.url.clone());
            self.last_page = Some(facts.url.clone());
        }
        if event.outcome == Outcome::Sent {
            self.count_sent(facts);
        }
        if let Some(earlier) = self.find(&entry.run, facts.request) {
            *earlier = Request::new(earlier.ts, facts, event);
            return;
        }
        let is_kept = match facts.tier {
            Tier::Read => self.admit_read(facts),
            Tier::Support | Tier::Drop => false,
            _ => facts.was_judged() && self.admit_write(facts, event),
        };
        if is_kept {
            let key = (entry.run.clone(), facts.request);
            self.positions.insert(key, self.requests.len());
            self.requests.push(Request::new(entry.ts, facts, event));
        }
    }

    fn count_sent(&mut self, facts: &RequestFacts) {
        self.has_reads |= facts.tier == Tier::Read;
        let Some(step) = &facts.step else {
            return;
        };
        let step = self.steps.entry(Arc::clone(step)).or_default();
        let is_its_own = match facts.step_match {
            Some(named) => named != StepMatch::No,
            None => (facts.rule.as_ref()).is_some_and(|rule| rule.starts_with("sign-in/")),
        };
        step.reads += u64::from(facts.tier == Tier::Read);
        step.has_support |= facts.tier == Tier::Support && is_its_own;
    }

    /// Counts the read against its step's allowance, and returns whether to keep it.
    fn admit_read(&mut self, facts: &RequestFacts) -> bool {
        let mut steps = self.plan.iter().flat_map(|plan| &plan.steps);
        let outline = steps.find(|step| Some(&step.id) == facts.step.as_ref());
        let Some(outline) = outline.filter(|step| step.risk == Tier::Read) else {
            return false;
        };
        if facts.step_match == Some(StepMatch::No) {
            return false;
        }
        let step = self.steps.entry(Arc::clone(&outline.id)).or_default();
        let kept = match facts.navigation {
            true => &mut step.kept_pages,
            false => &mut step.kept_other_reads,
        };
        *kept += 1;
        let has_room = *kept <= MOST_READS;
        step.is_partial |= !has_room && facts.navigation;
        has_room
    }

    /// Counts the write, and returns whether to keep it.
    fn admit_write(&mut self, facts: &RequestFacts, event: &Event) -> bool {
        if self.first_page.is_none() {
            self.first_page = facts.page.clone();
            self.last_page = facts.page.clone();
        }
        if self.write_count < MOST_WRITES || facts.tier == Tier::Irreversible {
            self.write_count += 1;
            return true;
        }
        self.more += u64::from(event.outcome != Outcome::Sending);
        if let Some(step) = &facts.step {
            self.steps.entry(Arc::clone(step)).or_default().is_partial = true;
        }
        false
    }

    /// A run that died could not record how its holds and its requests ended.
    pub fn end_requests_of_dead_runs(&mut self, live: &[RunId]) {
        for ((run, _), &position) in &self.positions {
            let request = &mut self.requests[position];
            if live.contains(run) {
                continue;
            }
            if request.decision == Decision::Pending {
                request.decision = Decision::Interrupted;
            }
            if request.outcome == Outcome::Sending {
                request.outcome = Outcome::Unknown;
            }
        }
    }

    pub fn before_plan(&self) -> &[Request] {
        &self.requests[..self.before_plan]
    }

    pub fn in_plan(&self) -> &[Request] {
        &self.requests[self.before_plan..]
    }

    pub fn only_run(&self) -> Option<&RunId> {
        self.runs.iter().next().filter(|_| self.runs.len() == 1)
    }
}
