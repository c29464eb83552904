//! Each step's result, and what is left to do. Pure. A client's claim can fail a step, but only the
//! traffic can show that an irreversible one was done.

use std::collections::HashSet;

use super::history::History;
use super::{StepResult, StepRow, Verdict, Write};
use crate::model::{Decision, Outcome, StepOutline, Task, TaskState, Tier};

const WRITES_SHOWN: usize = 5;

pub(super) fn rows(history: &History, state: TaskState, is_live: bool) -> Vec<StepRow> {
    let steps = history.plan.as_ref().map_or(&[][..], |plan| &plan.steps);
    let last_entered = history.entered.last();
    let current = steps.iter().position(|step| Some(&step.id) == last_entered);
    let row = |(position, step): (usize, &StepOutline)| {
        let writes = history.writes_of_step(&step.id);
        let unfinished = match state {
            _ if Some(position) < current => StepResult::Skipped,
            TaskState::Cancelled => StepResult::Cancelled,
            _ if is_live => StepResult::Pending,
            _ => StepResult::Skipped,
        };
        StepRow {
            number: position + 1,
            id: step.id.clone(),
            kind: step.label(),
            result: result(history, step, &writes, is_live).unwrap_or(unfinished),
            wire: traffic(&writes, history.reads.get(&step.id)),
            claimed: history.claims.get(&step.id).cloned(),
        }
    };
    steps.iter().enumerate().map(row).collect()
}

fn traffic(writes: &[&Write], reads: Option<&u64>) -> String {
    let describe = |write: &&Write| format!("{} {}", write.method, write.result());
    let mut parts: Vec<_> = writes.iter().take(WRITES_SHOWN).map(describe).collect();
    parts.extend(reads.map(|count| format!("reads: {count}")));
    if parts.is_empty() {
        return "no request".into();
    }
    parts.join("; ")
}

/// The writes that were held or permitted, without the unsuccessful ones that were tried again.
fn attempts<'a>(writes: &[&'a Write]) -> Vec<&'a Write> {
    let mut seen = HashSet::new();
    let mut attempts = Vec::new();
    for &write in writes.iter().rev() {
        let is_attempt = write.hold.is_some() || write.outcome != Outcome::NotSent;
        let is_last_try = is_attempt && seen.insert((&write.method, &write.url));
        if is_last_try || write.succeeded() {
            attempts.push(write);
        }
    }
    attempts
}

/// None if nothing shows that the step came to an end.
fn result(
    history: &History,
    step: &StepOutline,
    writes: &[&Write],
    is_live: bool,
) -> Option<StepResult> {
    let claimed = history.claims.get(&step.id).map(|claim| claim.passed);
    let attempts = attempts(writes);
    let any = |decision| attempts.iter().any(|write| write.decision == decision);
    let is_sending = is_live && attempts.iter().any(|it| it.outcome == Outcome::Sending);
    let has_failed = claimed == Some(false) || attempts.iter().any(|write| !write.succeeded());
    let has_cancelled_write = writes.iter().any(|it| it.decision == Decision::Cancelled);
    Some(match step.risk {
        _ if any(Decision::Pending) || is_sending => StepResult::Pending,
        _ if any(Decision::Cancelled) => StepResult::Cancelled,
        _ if any(Decision::Denied) => StepResult::Denied,
        _ if has_failed => StepResult::Failed,
        _ if any(Decision::Approved) => StepResult::DoneAfterApproval,
        _ if !attempts.is_empty() => StepResult::Done,
        Tier::Read if claimed == Some(true) || history.entered.contains(&step.id) => {
            StepResult::Done
        }
        Tier::Read => return None,
        _ if has_cancelled_write => StepResult::Cancelled,
        _ if !writes.is_empty() => StepResult::Failed,
        risk if risk != Tier::Irreversible && claimed == Some(true) => StepResult::Done,
        _ => return None,
    })
}

pub(super) fn follow_up(
    history: &History,
    rows: &[StepRow],
    task: &Task,
    verdict: &Verdict,
) -> Vec<String> {
    let mut items = Vec::new();
    if task.state != TaskState::Active {
        let reason = task.reason.as_deref().unwrap_or_default();
        let item = format!("The task is {}. {reason}", task.state);
        items.push(item.trim_end().into());
    }
    for write in &history.writes {
        let request = write.request_line();
        if let (Some(hold), Decision::Pending) = (&write.hold, write.decision) {
            items.push(format!("Decide hold {hold}: {request}."));
        } else if matches!(write.outcome, Outcome::Sending | Outcome::Unknown) {
            items.push(format!("Check on the site whether {request} took effect."));
        }
    }
    for row in rows.iter().filter(|row| !row.is_done()) {
        let mut item = format!(
            "Step {} ({}) is not done: {}.",
            row.number, row.id, row.result
        );
        if row.claimed.as_ref().is_some_and(|claim| claim.passed) {
            item += " The client says that it passed, but the wire does not show that.";
        }
        items.push(item);
    }
    for row in rows.iter().filter(|row| row.result == StepResult::Done) {
        if row.kind == Tier::Write.as_str() && history.writes_of_step(&row.id).is_empty() {
            items.push(format!(
                "Check step {} ({}) on the site: the client says that it passed, but it made no write.",
                row.number, row.id
            ));
        }
    }
    for check in &verdict.checks {
        if let Some(failure) = &check.failure {
            items.push(format!("The check `{}` failed: {failure}", check.name));
        }
    }
    items
}
