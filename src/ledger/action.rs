//! Entries for what was done to a task, a hold or the taught rules. All in them is already redacted.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Batch, Head, Record, Signer, Start};
use crate::id::{HoldId, RunId, TaskId};
use crate::policy::Tier;
use crate::store::Store;
use crate::task::{Change, TaskState};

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
        change: Change,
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
    /// The file of taught rules could not be replaced, so the last entry on this rule had no effect.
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
                    Change::Pause => "paused",
                    Change::Resume => "resumed",
                    Change::Cancel => "cancelled",
                    Change::Reopen => "reopened",
                    Change::CallPerson => "called a person to",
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

/// Runs `work` and records the actions that it lists, in one transaction. Only a gate may add to its
/// own chain, and none may be running, so the actions get a run of their own that closes at once.
pub(crate) fn with_actions<T>(
    store: &Store,
    signer: &Signer,
    work: impl FnOnce(&mut Vec<Action>) -> Result<T>,
) -> Result<T> {
    store.transaction(|store| {
        let mut actions = Vec::new();
        let result = work(&mut actions)?;
        if !actions.is_empty() {
            add_run(store, signer, actions)?;
        }
        Ok(result)
    })
}

fn add_run(store: &Store, signer: &Signer, actions: Vec<Action>) -> Result<()> {
    let run = RunId::random();
    let start = Start {
        version: env!("CARGO_PKG_VERSION").into(),
        listen: String::new(),
        admin: String::new(),
        read_only: false,
        task: None,
        confined: false,
        actions_only: true,
        key: signer.public_key(),
        previous: store.last_run()?,
    };
    store.expect_entries()?;
    let mut batch = Batch::after(Head::default(), store, &run, signer);
    store.add_run(&run, &start, batch.now)?;
    // The three parts are signed apart, so that pruning can remove the actions and keep the ends.
    batch.append(Record::Start(start))?;
    batch.write()?;
    for action in actions {
        batch.append(Record::Action(action))?;
    }
    batch.write()?;
    batch.append(Record::Close)?;
    batch.write()?;
    store.end_run(&run, batch.now)
}
