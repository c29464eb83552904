//! Pauses a task on behalf of its client or the gate, and tells the approvers.

use std::sync::Arc;

use tokio::sync::broadcast;

use super::Notice;
use crate::ledger::{Ledger, LedgerDown};
use crate::model::{Record, Task, TaskChange, TaskId, TaskState};
use crate::store::TaskCommand;

#[derive(Clone)]
pub(crate) struct Tasks {
    ledger: Ledger,
    notices: broadcast::Sender<Notice>,
}

impl Tasks {
    pub(super) fn new(ledger: &Ledger, notices: &broadcast::Sender<Notice>) -> Self {
        Self {
            ledger: ledger.clone(),
            notices: notices.clone(),
        }
    }

    /// Pauses an active task's writes until a person resumes it.
    pub async fn call_person(&self, task: TaskId, reason: String) -> anyhow::Result<Task> {
        Ok(self.stop(task, TaskChange::CallPerson, reason).await?)
    }

    pub(super) async fn stop(
        &self,
        task: TaskId,
        change: TaskChange,
        reason: String,
    ) -> Result<Task, LedgerDown> {
        let command = TaskCommand {
            change,
            by: None,
            reason: Some(reason),
        };
        let commit = self.ledger.commit_in_time(move |batch| {
            let before = batch.store.task(&task)?;
            let mut actions = Vec::new();
            let after = batch
                .store
                .apply_command(&task, &command, &mut actions)?
                .unwrap_or_else(|refused| refused.task);
            for action in actions {
                batch.append(Record::Action(action))?;
            }
            Ok((before, after))
        });
        let (before, after) = commit.await?;
        if before.state == TaskState::Active {
            let notice = Notice::NeedsHuman(Arc::new(after.clone()));
            self.notices.send(notice).ok();
        }
        Ok(after)
    }
}
