//! What is left for a person to check or decide, apart from the steps. Pure.

use std::collections::HashMap;

use super::Verdict;
use super::request::{Effect, Request};
use crate::model::{Decision, Task, TaskState, Tier};

/// `strays` are the requests outside the plan.
pub(super) fn items(
    task: &Task,
    writes: &[Request],
    strays: &[Request],
    verdict: &Verdict,
) -> Vec<String> {
    let mut items = Vec::new();
    for check in &verdict.checks {
        if let Some(failure) = &check.failure {
            items.push(format!("The check `{}` failed: {failure}", check.name));
        }
    }
    if task.state != TaskState::Active {
        let reason = task.reason.as_deref().unwrap_or_default();
        let item = format!("The task is {}. {reason}", task.state);
        items.push(item.trim_end().into());
    }
    let mut sent_by_url: HashMap<&str, Vec<&Request>> = HashMap::new();
    for write in writes {
        let request = write.line();
        let earlier = sent_by_url.entry(&write.url).or_default();
        let is_repeat = earlier.iter().any(|sent| write.repeats(sent));
        match (&write.hold, write.effect()) {
            (Some(hold), _) if write.decision == Decision::Pending => {
                let warning = if is_repeat {
                    " It was sent before."
                } else {
                    ""
                };
                items.push(format!("Decide hold {hold}: {request}.{warning}"));
            }
            (_, Effect::Unanswered) => {
                items.push(format!("Check on the site whether {request} took effect."));
            }
            (_, Effect::Succeeded) if is_repeat => {
                items.push(format!("{request} was sent more than once."));
            }
            // With a plan, the step's own result says this.
            (_, Effect::Nothing | Effect::Doubtful(_))
                if write.step.is_none() && write.status.is_some() =>
            {
                items.push(format!("The site may not have taken {}.", write.sentence()));
            }
            _ => {}
        }
        let had_no_effect = matches!(write.effect(), Effect::Nothing | Effect::Redirected);
        if write.tier == Tier::Irreversible && write.outcome.may_have_left() && !had_no_effect {
            earlier.push(write);
        }
    }
    let mut sent_strays = strays.iter().filter(|it| it.outcome.may_have_left());
    if let Some(first) = sent_strays.next() {
        let others = match sent_strays.count() {
            0 => String::new(),
            count => format!(", and {count} more"),
        };
        items.push(format!("Sent outside the plan: {}{others}.", first.line()));
    }
    items
}
