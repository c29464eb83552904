//! What became of a task. What the wire showed is kept apart from what the client claimed.

mod document;
mod fit;
mod follow_up;
mod history;
pub(crate) mod render;
mod request;
mod shown;
mod steps;
mod wording;

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::verify::{self, Check, Criteria};
use crate::model::{
    Note, NoteKind, PlanOwner, PublicKey, Record, RunId, StepMatch, TaskId, TaskState, Tier,
};
use crate::store::{OneRun, Search, Store};
use fit::{Basis, Fit, Wanted};
use history::{History, Plan, StepHistory};
use request::Request;
use steps::{Assessment, Evidence, Standing, StepResult};

const WRITES_SHOWN: usize = 5;
/// Each unfinished step is compared with this many of the latest writes that no step accounts for.
const MOST_STRAYS: usize = 200;
const PAGE: u32 = 2000;
const MOST_NOTES: u32 = 5000;

#[derive(Debug, Serialize)]
pub(crate) struct Report {
    pub task: TaskId,
    pub state: TaskState,
    pub plan: Option<PlanOwner>,
    pub completed_steps: usize,
    pub not_done_steps: usize,
    /// Those that are only claimed, or whose result the wire does not settle.
    pub unconfirmed_steps: usize,
    pub total_steps: usize,
    pub steps: Vec<StepRow>,
    /// The first and the last page that the wire showed.
    pub url_before: Option<String>,
    pub url_after: Option<String>,
    /// Every write and irreversible request, sent or not.
    pub writes: Vec<Request>,
    pub outside_plan: Vec<Request>,
    /// Those from before its latest plan began.
    pub earlier_writes: Vec<Request>,
    /// Requests past the number that a report lists.
    pub more_requests: u64,
    /// The client's own claims.
    pub screenshots: Vec<Note>,
    pub notes: Vec<Note>,
    pub follow_up: Vec<String>,
    /// The items of `follow_up` that are not about a step.
    #[serde(skip)]
    open_items: Vec<String>,
    /// The proof of the record. It does not say whether the task was done.
    pub verdict: Verdict,
}

#[derive(Debug, Serialize)]
pub(crate) struct StepRow {
    pub number: usize,
    pub id: Arc<str>,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub description: Option<String>,
    pub result: StepResult,
    pub reason: String,
    pub wire: String,
    pub claimed: Option<Claim>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Claim {
    pub passed: bool,
    pub text: Option<String>,
    pub url: Option<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Verdict {
    pub ok: bool,
    pub confined: bool,
    pub checks: Vec<Check>,
}

/// The steps are those of the latest plan. None if nothing is known of the task.
pub(crate) fn of(store: &Store, id: &TaskId, keys: Vec<PublicKey>) -> Result<Option<Report>> {
    let Some(mut history) = read_history(store, id)? else {
        return Ok(None);
    };
    let live: Vec<RunId> = store.live_runs()?.into_iter().map(|run| run.id).collect();
    history.end_requests_of_dead_runs(&live);
    let verdict = verify_task(store, id, history.only_run(), keys)?;
    let task = store.task(id)?;
    let plan = history.plan.as_ref();
    let notes = client_notes(store, id, plan.map(|plan| plan.since))?;
    let of_kind = |kind| notes.iter().filter(|it| it.kind == kind).cloned().collect();
    let steps = step_rows(&history, task.state, &live);
    let count = |standing| steps.iter().filter(|it| it.standing() == standing).count();
    let earlier_writes = writes_among(history.before_plan());
    let writes = writes_among(history.in_plan());
    let outside_plan = plan.map_or_else(Vec::new, |plan| outside_plan(plan, &writes));
    let all_writes = [&earlier_writes[..], &writes].concat();
    let open_items = follow_up::items(&task, &all_writes, &outside_plan, &verdict);
    let open_steps = steps.iter().filter(|it| it.standing() != Standing::Done);
    let open_steps = open_steps.map(|step| format!("{}. {}", step.heading(), step.reason));
    Ok(Some(Report {
        task: task.id,
        state: task.state,
        plan: plan.map(|plan| plan.owner),
        completed_steps: count(Standing::Done),
        not_done_steps: count(Standing::NotDone),
        unconfirmed_steps: count(Standing::NeedsALook),
        total_steps: steps.len(),
        follow_up: open_steps.chain(open_items.clone()).collect(),
        open_items,
        steps,
        url_before: history.first_page,
        url_after: history.last_page,
        outside_plan,
        writes,
        earlier_writes,
        more_requests: history.more,
        screenshots: of_kind(NoteKind::Screenshot),
        notes: of_kind(NoteKind::Note),
        verdict,
    }))
}

/// One step of a running task, as its report would show it now.
pub(crate) fn step(store: &Store, task: &TaskId, id: &str) -> Result<Option<StepRow>> {
    let Some(history) = read_history(store, task)? else {
        return Ok(None);
    };
    let live = Vec::from_iter(history.plan.iter().map(|plan| plan.run.clone()));
    let rows = step_rows(&history, store.task(task)?.state, &live);
    Ok(rows.into_iter().find(|row| &*row.id == id))
}

fn step_rows(history: &History, state: TaskState, live: &[RunId]) -> Vec<StepRow> {
    let Some(plan) = &history.plan else {
        return Vec::new();
    };
    let mut ids = plan.steps.iter().map(|step| &step.id);
    let current = ids.position(|id| Some(id) == history.current_step.as_ref());
    let untouched = StepHistory::default();
    let mut strays = writes_among(history.in_plan());
    strays.retain(|it| it.may_have_had_effect() && !is_accounted_for(plan, it));
    let strays = &strays[strays.len().saturating_sub(MOST_STRAYS)..];
    // A client may also forget the last announcement, and then end.
    let may_be_next =
        !live.contains(&plan.run) || strays.iter().any(|it| it.tier == Tier::Irreversible);
    let mut rows = Vec::new();
    for (position, step) in plan.steps.iter().enumerate() {
        let known = history.steps.get(&step.id).unwrap_or(&untouched);
        let is_of_step = |request: &&Request| request.step.as_ref() == Some(&step.id);
        let is_passed_over = !known.has_begun && current.is_none_or(|it| position < it);
        let is_unannounced = is_passed_over || (!known.has_begun && may_be_next);
        let is_uncounted =
            |it: &&Request| !is_of_step(it) || it.facts.step_match == Some(StepMatch::No);
        let if_untried = match state {
            _ if Some(position) < current => StepResult::Skipped,
            TaskState::Cancelled => StepResult::Cancelled,
            _ if live.contains(&plan.run) => StepResult::Pending,
            _ => StepResult::Skipped,
        };
        let may_have_read = is_passed_over && step.risk == Tier::Read && history.has_reads;
        let doubt = if known.has_support {
            Some("It sent a sign-in or another support request, whose result is not recorded.")
        } else if may_have_read && if_untried != StepResult::Pending {
            Some("It was never announced, so its reads cannot be told from the others.")
        } else {
            None
        };
        let evidence = Evidence {
            step,
            owner: plan.owner,
            requests: history.in_plan().iter().filter(is_of_step).collect(),
            strays: strays.iter().filter(is_uncounted).collect(),
            is_partial: known.is_partial,
            claim: known.claim.as_ref().map(|claim| claim.passed),
            is_unannounced,
            doubt,
            if_untried,
        };
        let Assessment { result, mut reason } = steps::assess(&evidence);
        // A gate that restarts begins its plan afresh, and nobody should then publish twice.
        let mut earlier = history.before_plan().iter().filter(is_of_step);
        if result.standing() != Standing::Done
            && let Some(write) = earlier.rfind(|it| it.may_have_had_effect())
        {
            let write = write.sentence();
            reason = format!("{reason} Before this plan began, a step of this name sent {write}.");
        }
        rows.push(StepRow {
            number: position + 1,
            id: Arc::clone(&step.id),
            kind: step.label(),
            description: step.description.clone(),
            result,
            reason,
            wire: traffic(&evidence.requests, known),
            claimed: known.claim.clone(),
        });
    }
    rows
}

fn traffic(requests: &[&Request], known: &StepHistory) -> String {
    let writes = requests.iter().filter(|request| !request.is_read());
    let describe = |write: &&Request| format!("{} {}", write.method, write.result());
    let mut parts: Vec<_> = writes.take(WRITES_SHOWN).map(describe).collect();
    if known.has_support {
        parts.push("a support request".into());
    }
    if known.reads > 0 {
        parts.push(format!("reads: {}", known.reads));
    }
    if parts.is_empty() {
        return "no request".into();
    }
    parts.join("; ")
}

fn writes_among(requests: &[Request]) -> Vec<Request> {
    let writes = requests.iter().filter(|request| !request.is_read());
    writes.cloned().collect()
}

/// The writes that were blocked, were in no step, or plainly were not their step's.
fn outside_plan(plan: &Plan, writes: &[Request]) -> Vec<Request> {
    let is_outside = |write: &&Request| {
        let fit = wanted_by_its_step(plan, write).map_or(Fit::Unrelated, |it| it.fit(write));
        write.tier == Tier::Block || matches!(fit, Fit::Conflicts | Fit::Unrelated)
    };
    writes.iter().filter(is_outside).cloned().collect()
}

/// A step that names no request takes any write, but not one that has another step's words.
fn is_accounted_for(plan: &Plan, write: &Request) -> bool {
    let Some(own) = wanted_by_its_step(plan, write) else {
        return false;
    };
    let mut steps = plan.steps.iter().map(|it| Wanted::new(it, plan.owner));
    own.fit(write) == Fit::Matches
        && (own.basis(write) != Basis::Risk || !steps.any(|it| it.resembles(write)))
}

fn wanted_by_its_step<'a>(plan: &'a Plan, write: &Request) -> Option<Wanted<'a>> {
    let mut steps = plan.steps.iter();
    let step = steps.find(|step| write.step.as_ref() == Some(&step.id))?;
    Some(Wanted::new(step, plan.owner))
}

fn read_history(store: &Store, task: &TaskId) -> Result<Option<History>> {
    let mut history: Option<History> = None;
    let mut search = Search {
        task: Some(task.clone()),
        everything: true,
        ..Search::default()
    };
    while let page @ [.., (last, _)] = &store.entries(&search, PAGE)?[..] {
        for (_, entry) in page {
            // A pause is neither traffic nor progress, and may be in a run of its own.
            if !matches!(entry.record, Record::Action(_)) {
                history.get_or_insert_default().add(entry);
            }
        }
        search.after = Some(*last);
    }
    Ok(history)
}

/// If the task had only one run, the rest of the ledger is not read.
fn verify_task(
    store: &Store,
    task: &TaskId,
    only_run: Option<&RunId>,
    keys: Vec<PublicKey>,
) -> Result<Verdict> {
    let criteria = Criteria {
        keys,
        task: Some(task.clone()),
        run: only_run.cloned(),
        alone: only_run.is_some(),
        ..Criteria::default()
    };
    let findings = match only_run {
        Some(run) => verify::verify(&OneRun(store, run.clone()), &criteria, &mut |_| {})?,
        None => verify::verify(store, &criteria, &mut |_| {})?,
    };
    Ok(Verdict {
        ok: findings.ok,
        confined: findings.confined,
        checks: findings.checks,
    })
}

/// Oldest first.
fn client_notes(store: &Store, task: &TaskId, since: Option<Timestamp>) -> Result<Vec<Note>> {
    // The store keeps a note's time in whole milliseconds.
    let since = since.map_or(i64::MIN, Timestamp::as_millisecond);
    let mut notes = store.notes_of_task(task, MOST_NOTES)?;
    notes.retain(|note| note.by.is_none() && note.ts.as_millisecond() >= since);
    notes.reverse();
    Ok(notes)
}

impl StepRow {
    fn standing(&self) -> Standing {
        self.result.standing()
    }

    fn result_in_words(&self) -> String {
        self.result.to_string().replace('_', " ")
    }

    fn heading(&self) -> String {
        let result = self.result_in_words();
        format!("Step {} ({}): {result}", self.number, self.id)
    }
}
