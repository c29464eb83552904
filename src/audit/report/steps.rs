//! Each step's result, and what is left to do. Pure. A client's claim can fail a step, but only the
//! wire can show that an irreversible one was done.

use super::story::Story;
use super::{StepResult, StepRow, Verdict, Write};
use crate::model::{Decision, Outcome, StepOutline, Task, TaskState, Tier};

pub(super) fn rows(story: &Story, state: TaskState, is_live: bool) -> Vec<StepRow> {
    let steps = story.plan.as_ref().map_or(&[][..], |plan| &plan.steps);
    let current = story
        .entered
        .last()
        .and_then(|last| steps.iter().position(|step| step.id == *last));
    let row = |(position, step): (usize, &StepOutline)| {
        let writes: Vec<_> = story
            .writes_in_plan()
            .iter()
            .filter(|write| write.step.as_ref() == Some(&step.id))
            .collect();
        let unfinished = match state {
            _ if Some(position) < current => StepResult::Skipped,
            TaskState::Cancelled => StepResult::Cancelled,
            _ if is_live => StepResult::Pending,
            _ => StepResult::Skipped,
        };
        let reads = story
            .reads
            .get(&step.id)
            .map(|count| format!("reads: {count}"));
        let wire: Vec<_> = writes
            .iter()
            .take(5)
            .map(|write| format!("{} {}", write.method, write.fate()))
            .chain(reads)
            .collect();
        StepRow {
            number: position + 1,
            id: step.id.clone(),
            kind: step.label(),
            result: result(story, step, &writes, is_live).unwrap_or(unfinished),
            wire: if wire.is_empty() {
                "no request".into()
            } else {
                wire.join("; ")
            },
            claimed: story.claims.get(&step.id).cloned(),
        }
    };
    steps.iter().enumerate().map(row).collect()
}

/// None if nothing shows that the step came to an end.
fn result(
    story: &Story,
    step: &StepOutline,
    writes: &[&Write],
    is_live: bool,
) -> Option<StepResult> {
    let claimed = story.claims.get(&step.id).map(|claim| claim.passed);
    // A retry stands for the earlier tries, and a refusal for none that was permitted or held.
    let is_attempt = |write: &&&Write| write.hold.is_some() || write.outcome != Outcome::NotSent;
    let is_superseded = |at: usize| {
        writes[at + 1..]
            .iter()
            .filter(is_attempt)
            .any(|later| later.url == writes[at].url && later.method == writes[at].method)
    };
    let attempts: Vec<_> = writes
        .iter()
        .enumerate()
        .filter(|(at, write)| is_attempt(write) && (write.succeeded() || !is_superseded(*at)))
        .map(|(_, write)| write)
        .collect();
    let any = |decision| attempts.iter().any(|write| write.decision == decision);
    Some(match () {
        () if any(Decision::Pending) => StepResult::Pending,
        () if is_live
            && attempts
                .iter()
                .any(|write| write.outcome == Outcome::Sending) =>
        {
            StepResult::Pending
        }
        () if any(Decision::Cancelled) => StepResult::Cancelled,
        () if any(Decision::Denied) => StepResult::Denied,
        () if claimed == Some(false) || attempts.iter().any(|write| !write.succeeded()) => {
            StepResult::Failed
        }
        () if any(Decision::Approved) => StepResult::DoneAfterApproval,
        () if !attempts.is_empty() => StepResult::Done,
        () if step.risk != Tier::Read
            && writes
                .iter()
                .any(|write| write.decision == Decision::Cancelled) =>
        {
            StepResult::Cancelled
        }
        () if step.risk != Tier::Read && !writes.is_empty() => StepResult::Failed,
        () if step.risk != Tier::Irreversible && claimed == Some(true) => StepResult::Done,
        () if step.risk == Tier::Read && story.entered.contains(&step.id) => StepResult::Done,
        () => return None,
    })
}

pub(super) fn follow_up(
    story: &Story,
    rows: &[StepRow],
    task: &Task,
    verdict: &Verdict,
) -> Vec<String> {
    let mut left = Vec::new();
    if task.state != TaskState::Active {
        left.push(
            format!(
                "The task is {}. {}",
                task.state,
                task.reason.as_deref().unwrap_or_default()
            )
            .trim_end()
            .into(),
        );
    }
    for write in &story.writes {
        let request = format!("{} {}", write.method, write.url);
        match (&write.hold, write.decision, write.outcome) {
            (Some(hold), Decision::Pending, _) => {
                left.push(format!("Decide hold {hold}: {request}."))
            }
            (_, _, Outcome::Sending | Outcome::Unknown) => {
                left.push(format!("Check on the site whether {request} took effect."))
            }
            _ => {}
        }
    }
    for row in rows
        .iter()
        .filter(|row| !matches!(row.result, StepResult::Done | StepResult::DoneAfterApproval))
    {
        let doubt = if row.claimed.as_ref().is_some_and(|claim| claim.passed) {
            " The client says that it passed, but the wire does not show that."
        } else {
            ""
        };
        left.push(format!(
            "Step {} ({}) is not done: {}.{doubt}",
            row.number, row.id, row.result
        ));
    }
    let is_only_claimed = |row: &&StepRow| {
        row.result == StepResult::Done
            && row.kind == Tier::Write.as_str()
            && !story
                .writes_in_plan()
                .iter()
                .any(|write| write.step.as_ref() == Some(&row.id))
    };
    left.extend(rows.iter().filter(is_only_claimed).map(|row| {
        format!(
            "Check step {} ({}) on the site: the client says that it passed, but it made no write.",
            row.number, row.id
        )
    }));
    left.extend(verdict.checks.iter().filter_map(|check| {
        Some(format!(
            "The check `{}` failed: {}",
            check.name,
            check.failure.as_ref()?
        ))
    }));
    left
}
