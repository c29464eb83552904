//! Entries about a task that are not requests. Everything in them is already redacted.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{PlanOwner, Record, RedactedField, StepOutline, TaskId};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum TaskEvent {
    /// The task begins a plan, from its first step.
    Plan {
        owner: PlanOwner,
        steps: Vec<StepOutline>,
    },
    /// The task moves to a step, because the client announced it or sent a request that it names.
    Step { step: Arc<str>, announced: bool },
    /// The client's claim about a step's `expect`.
    Expect {
        step: Arc<str>,
        passed: bool,
        text: Option<String>,
        url: Option<String>,
    },
    /// The snapshots around a write of the same run.
    Change {
        request: u64,
        before: SnapshotValues,
        after: SnapshotValues,
    },
    /// The site's answer to a write, or to a step's read, of the same run means that it failed.
    Failure { request: u64, reason: String },
}

/// What a snapshot found, or why it found nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SnapshotValues {
    pub values: Vec<RedactedField>,
    pub error: Option<String>,
}

impl SnapshotValues {
    /// None unless both were read and can be compared.
    pub fn differs_from(&self, other: &Self) -> Option<bool> {
        let was_read = self.error.is_none() && other.error.is_none();
        let differs = self.values != other.values;
        let shows_a_value = self.values.iter().any(|field| !field.masked);
        (was_read && (differs || shows_a_value)).then_some(differs)
    }

    fn summary(&self) -> String {
        if let Some(error) = &self.error {
            return error.clone();
        }
        let pair = |field: &RedactedField| format!("{}={}", field.name, field.value);
        self.values.iter().map(pair).collect::<Vec<_>>().join(", ")
    }
}

impl TaskEvent {
    pub fn into_record(self, task: &TaskId) -> Record {
        Record::Progress {
            task: task.clone(),
            progress: self,
        }
    }

    pub fn sentence(&self) -> String {
        match self {
            Self::Plan { owner, steps } => {
                format!("begins the {owner}'s plan of {} steps", steps.len())
            }
            Self::Step { step, .. } => format!("is at step {step}"),
            Self::Expect { step, passed, .. } => format!(
                "reports that step {step} {}",
                if *passed { "passed" } else { "failed" }
            ),
            Self::Change {
                request,
                before,
                after,
            } => format!(
                "request {request} changed [{}] to [{}]",
                before.summary(),
                after.summary()
            ),
            Self::Failure { request, reason } => format!("request {request} failed: {reason}"),
        }
    }
}
