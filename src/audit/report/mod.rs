//! What became of a task. What the wire showed is kept apart from what the client claimed.

mod document;
pub(crate) mod render;
mod steps;
mod story;

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::verify::{self, Check, Question};
use crate::model::{
    Decision, HoldId, Note, NoteKind, Outcome, PlanOwner, PublicKey, Record, RunId, SnapshotValues,
    TaskId, TaskState, Tier, words,
};
use crate::store::{OneRun, Search, Store};
use story::Story;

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

words! {
    StepResult {
        Done = "done",
        DoneAfterApproval = "done_after_approval",
        Denied = "denied",
        Cancelled = "cancelled",
        Failed = "failed",
        Skipped = "skipped",
        /// Its gate is still running, and it has not come to an end.
        Pending = "pending",
    }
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
pub(crate) fn of(store: &Store, task: &TaskId, keys: Vec<PublicKey>) -> Result<Option<Report>> {
    let mut story = Story::default();
    let mut search = Search {
        task: Some(task.clone()),
        everything: true,
        ..Search::default()
    };
    let mut is_known = false;
    while let page @ [.., (last, _)] = &store.entries(&search, PAGE)?[..] {
        for (_, entry) in page {
            // A pause is neither traffic nor progress, and may be in a run of its own.
            if !matches!(entry.record, Record::Action(_)) {
                story.add(entry);
                is_known = true;
            }
        }
        search.after = Some(*last);
    }
    if !is_known {
        return Ok(None);
    }
    let live: Vec<RunId> = store.live_runs()?.into_iter().map(|run| run.id).collect();
    story.end_dead_runs(&live);
    let question = Question {
        keys,
        task: Some(task.clone()),
        ..Question::default()
    };
    let findings = match story.only_run() {
        Some(run) => verify::verify(
            &OneRun(store, run.clone()),
            &Question {
                run: Some(run.clone()),
                alone: true,
                ..question
            },
            &mut |_| {},
        )?,
        None => verify::verify(store, &question, &mut |_| {})?,
    };
    let mut notes = store.notes_of_task(task, MOST_NOTES)?;
    notes.retain(|note| {
        story
            .plan
            .as_ref()
            .is_none_or(|plan| note.ts.as_millisecond() >= plan.since.as_millisecond())
    });
    notes.reverse();
    let claims = |kind| {
        notes
            .iter()
            .filter(|note| note.kind == kind && note.by.is_none())
            .cloned()
            .collect()
    };

    let task = store.task(task)?;
    let is_live = story
        .plan
        .as_ref()
        .is_some_and(|plan| live.contains(&plan.run));
    let rows = steps::rows(&story, task.state, is_live);
    let verdict = Verdict {
        ok: findings.ok,
        confined: findings.confined,
        checks: findings.checks,
    };
    Ok(Some(Report {
        follow_up: steps::follow_up(&story, &rows, &task, &verdict),
        task: task.id,
        state: task.state,
        plan: story.plan.as_ref().map(|plan| plan.owner),
        completed_steps: rows
            .iter()
            .filter(|row| matches!(row.result, StepResult::Done | StepResult::DoneAfterApproval))
            .count(),
        total_steps: rows.len(),
        steps: rows,
        url_before: story.first_page.take(),
        url_after: story.last_page.take(),
        outside_plan: story
            .writes_in_plan()
            .iter()
            .filter(|write| {
                story.plan.is_some() && (write.step.is_none() || write.tier == Tier::Block)
            })
            .cloned()
            .collect(),
        writes: story.writes.split_off(story.before_plan),
        earlier_writes: story.writes,
        more_requests: story.more,
        screenshots: claims(NoteKind::Screenshot),
        notes: claims(NoteKind::Note),
        verdict,
    }))
}

impl Write {
    fn succeeded(&self) -> bool {
        self.outcome == Outcome::Sent && self.failure.is_none()
    }

    /// What became of it, in a few words.
    fn fate(&self) -> String {
        let by = self
            .decided_by
            .as_ref()
            .map(|by| format!(" by {by}"))
            .unwrap_or_default();
        let approved = if self.decision == Decision::Approved {
            format!("approved{by}, ")
        } else {
            String::new()
        };
        match (self.outcome, &self.failure) {
            (Outcome::NotSent, _) => format!("{}{by}, not sent", self.decision),
            (Outcome::Sent, Some(failure)) => format!("{approved}sent, failed: {failure}"),
            (Outcome::Sent, None) => format!(
                "{approved}sent{}",
                self.status
                    .map(|status| format!(", {status}"))
                    .unwrap_or_default()
            ),
            (Outcome::Failed, _) => format!("{approved}could not be sent"),
            (Outcome::Sending | Outcome::Unknown, _) => format!("{approved}outcome unknown"),
        }
    }
}
