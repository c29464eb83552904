//! Entries for what was done to a task, a hold or the taught rules. Everything in them is already
//! redacted.

use serde::{Deserialize, Serialize};

use super::{HoldId, TaskChange, TaskId, TaskState, Tier};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Action {
    /// None if a client or its gate stopped the task.
    pub by: Option<String>,
    /// None for a taught rule, and for a change to every task that has no state of its own.
    pub task: Option<TaskId>,
    #[serde(flatten)]
    pub event: ActionEvent,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum ActionEvent {
    TaskChange {
        change: TaskChange,
        state: TaskState,
        reason: Option<String>,
    },
    /// `part` says what was asked for, and never holds its value.
    Reveal {
        hold: HoldId,
        part: String,
    },
    Teach {
        taught: TaughtRule,
    },
    Unteach {
        taught: TaughtRule,
    },
    /// The file of taught rules could not be replaced, so the last entry on this rule had no
    /// effect.
    NotSaved {
        taught: TaughtRule,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TaughtRule {
    pub id: String,
    pub host: String,
    pub method: String,
    pub path: String,
    pub operation: Option<String>,
    pub tier: Tier,
    /// The TOML of a rule that has further conditions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

impl Action {
    pub fn sentence(&self) -> String {
        let by = self.by.as_deref().unwrap_or("the gate");
        let task = match &self.task {
            Some(task) => format!("task {task}"),
            None => "all tasks".into(),
        };
        match &self.event {
            ActionEvent::TaskChange { change, reason, .. } => {
                let verb = match change {
                    TaskChange::Pause => "paused",
                    TaskChange::Resume => "resumed",
                    TaskChange::Cancel => "cancelled",
                    TaskChange::Reopen => "reopened",
                    TaskChange::CallPerson => "called a person to",
                };
                let reason = reason.as_ref().map(|reason| format!(": {reason}"));
                format!("{by} {verb} {task}{}", reason.unwrap_or_default())
            }
            ActionEvent::Reveal { hold, part } => {
                format!("{by} revealed {part} of hold {hold} in {task}")
            }
            ActionEvent::Teach { taught } => format!("{by} taught {taught}"),
            ActionEvent::Unteach { taught } => format!("{by} removed {taught}"),
            ActionEvent::NotSaved { taught } => {
                format!("the change by {by} to {taught} could not be saved")
            }
        }
    }
}

impl std::fmt::Display for TaughtRule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "rule {} ({} {}{}",
            self.id, self.method, self.host, self.path
        )?;
        if let Some(operation) = &self.operation {
            write!(f, " {operation}")?;
        }
        write!(f, " is {})", self.tier)
    }
}
