//! What became of a task. What the wire showed is kept apart from what the client claimed.

mod document;
mod history;
pub(crate) mod render;
mod steps;

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::optional;
use super::verify::{self, Check, Criteria};
use crate::model::{
    Decision, HoldId, Note, NoteKind, Outcome, PlanOwner, PublicKey, Record, RunId, SnapshotValues,
    SummarySource, TaskId, TaskState, Tier,
};
use crate::store::{OneRun, Search, Store};
use history::History;

const PAGE: u32 = 2000;
const MOST_NOTES: u32 = 5000;

#[derive(Debug, Serialize)]
pub(crate) struct Report {
    pub task: TaskId,
    pub state: TaskState,
    pub plan: Option<PlanOwner>,
    pub completed_steps: usize,
    pub total_steps: usize,
    pub steps: Vec<StepRow>,
    /// The first and the last page that the wire showed.
    pub url_before: Option<String>,
    pub url_after: Option<String>,
    /// Every write and irreversible request, sent or not.
    pub writes: Vec<Write>,
    pub outside_plan: Vec<Write>,
    /// Those from before its latest plan began.
    pub earlier_writes: Vec<Write>,
    /// Requests past the number that a report lists.
    pub more_requests: u64,
    /// The client's own claims.
    pub screenshots: Vec<Note>,
    pub notes: Vec<Note>,
    pub follow_up: Vec<String>,
    pub verdict: Verdict,
}

#[derive(Debug, Serialize)]
pub(crate) struct StepRow {
    pub number: usize,
    pub id: Arc<str>,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub result: StepResult,
    pub wire: String,
    pub claimed: Option<Claim>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum StepResult {
    Done,
    DoneAfterApproval,
    Denied,
    Cancelled,
    Failed,
    Skipped,
    /// Its gate is still running, and it has not come to an end.
    Pending,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Claim {
    pub passed: bool,
    pub text: Option<String>,
    pub url: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Write {
    pub ts: Timestamp,
    pub step: Option<Arc<str>>,
    pub method: String,
    pub url: String,
    pub tier: Tier,
    pub rule: Option<Arc<str>>,
    /// The title of its card.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary_from: Option<SummarySource>,
    pub decision: Decision,
    pub decided_by: Option<String>,
    pub hold: Option<HoldId>,
    pub outcome: Outcome,
    pub status: Option<u16>,
    pub reason: Option<String>,
    /// Why the site's answer counts as a failure.
    pub failure: Option<String>,
    pub before: Option<SnapshotValues>,
    pub after: Option<SnapshotValues>,
    pub url_before: Option<String>,
    pub url_after: Option<String>,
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
    history.interrupt_holds_of_dead_runs(&live);
    let verdict = verify_task(store, id, history.only_run(), keys)?;
    let task = store.task(id)?;
    let plan = history.plan.as_ref();
    let notes = client_notes(store, id, plan.map(|plan| plan.since))?;
    let of_kind = |kind| notes.iter().filter(|it| it.kind == kind).cloned().collect();
    let is_live = plan.is_some_and(|plan| live.contains(&plan.run));
    let steps = steps::rows(&history, task.state, is_live);
    let mut outside_plan = history.writes_in_plan().to_vec();
    outside_plan
        .retain(|write| plan.is_some() && (write.step.is_none() || write.tier == Tier::Block));
    Ok(Some(Report {
        follow_up: steps::follow_up(&history, &steps, &task, &verdict),
        task: task.id,
        state: task.state,
        plan: plan.map(|plan| plan.owner),
        completed_steps: steps.iter().filter(|step| step.is_done()).count(),
        total_steps: steps.len(),
        steps,
        url_before: history.first_page,
        url_after: history.last_page,
        outside_plan,
        writes: history.writes.split_off(history.before_plan),
        earlier_writes: history.writes,
        more_requests: history.more,
        screenshots: of_kind(NoteKind::Screenshot),
        notes: of_kind(NoteKind::Note),
        verdict,
    }))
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
    fn is_done(&self) -> bool {
        matches!(
            self.result,
            StepResult::Done | StepResult::DoneAfterApproval
        )
    }
}

impl Write {
    fn succeeded(&self) -> bool {
        self.outcome == Outcome::Sent && self.failure.is_none()
    }

    fn request_line(&self) -> String {
        format!("{} {}", self.method, self.url)
    }

    /// What became of it, in a few words.
    fn result(&self) -> String {
        let by = optional(" by ", self.decided_by.as_ref());
        let approved = match self.decision {
            Decision::Approved => format!("approved{by}, "),
            _ => String::new(),
        };
        match (self.outcome, &self.failure) {
            (Outcome::NotSent, _) => format!("{}{by}, not sent", self.decision),
            (Outcome::Sent, Some(failure)) => format!("{approved}sent, failed: {failure}"),
            (Outcome::Sent, None) => format!("{approved}sent{}", optional(", ", self.status)),
            (Outcome::Failed, _) => format!("{approved}could not be sent"),
            (Outcome::Sending | Outcome::Unknown, _) => format!("{approved}outcome unknown"),
        }
    }
}
