//! Tasks: their states and passwords.

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::database::Lock;
use super::{HoldDecision, NewNote, Row, Store};
use crate::ledger::{Signer, with_actions};
use crate::model::{
    Action, ActionEvent, Change, HoldState, NoteKind, Task, TaskId, TaskState, hash_secret,
    random_hex,
};
use crate::redact;

/// The row that stands for tasks not yet seen.
const OTHERS: &str = "*";

/// A change to a task, with who asks for it (none for the client) and why.
#[derive(Clone, Debug)]
pub(crate) struct TaskCommand {
    pub change: Change,
    pub by: Option<String>,
    pub reason: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {change} task {}, which is {}", task.id, task.state)]
pub(crate) struct NotChanged {
    pub task: Task,
    change: Change,
}

impl Store {
    /// Every name has a state, whether or not it has been seen.
    pub fn task(&self, id: &TaskId) -> Result<Task> {
        let task = self.rows(sql!("task"), params![id], |row| read_task(id.clone(), row));
        task?.pop().context("the store's table of tasks is damaged")
    }

    /// Those that have traffic, a password or a state of their own.
    pub fn tasks(&self) -> Result<Vec<Task>> {
        self.rows(sql!("tasks"), &[], |row| read_task(row.get("id")?, row))
    }

    /// Whether a task that has not been seen yet would start paused.
    pub fn all_paused(&self) -> Result<bool> {
        Ok(self.task(&OTHERS.into())?.state != TaskState::Active)
    }

    pub fn change_task(
        &self,
        id: &TaskId,
        order: &TaskCommand,
        signer: &Signer,
    ) -> Result<Result<Task, NotChanged>> {
        with_actions(self, signer, |actions| {
            self.apply_command(id, order, actions)
        })
    }

    /// Returns the tasks that it applied to. A pause also holds for tasks that come later.
    pub fn change_all_tasks(&self, order: &TaskCommand, signer: &Signer) -> Result<Vec<Task>> {
        with_actions(self, signer, |actions| {
            self.lock_tasks()?;
            let mut ids: Vec<_> = self.tasks()?.into_iter().map(|task| task.id).collect();
            if order.change == Change::Cancel && !ids.contains(&TaskId::default()) {
                ids.push(TaskId::default());
            }
            let mut changed = Vec::new();
            for id in ids {
                changed.extend(self.apply_command(&id, order, actions)?);
            }
            let others = match order.change {
                Change::Pause => TaskState::Paused,
                Change::Resume => TaskState::Active,
                _ => return Ok(changed),
            };
            actions.push(self.set_task_state(None, others, order)?);
            Ok(changed)
        })
    }

    /// Until the transaction ends. Taken before the lock on any hold.
    pub fn lock_tasks(&self) -> Result<()> {
        self.db.lock(Lock::Tasks)
    }

    /// Within a transaction, which must also record what this adds to `actions`.
    pub fn apply_command(
        &self,
        id: &TaskId,
        order: &TaskCommand,
        actions: &mut Vec<Action>,
    ) -> Result<Result<Task, NotChanged>> {
        self.lock_tasks()?;
        let task = self.task(id)?;
        let Some(state) = task.state.after(order.change) else {
            return Ok(Err(NotChanged {
                task,
                change: order.change,
            }));
        };
        // A pause of all tasks passed this one by while it was cancelled.
        let state = match order.change {
            Change::Reopen if self.all_paused()? => TaskState::Paused,
            _ => state,
        };
        if state == task.state {
            return Ok(Ok(task));
        }
        actions.push(self.set_task_state(Some(id), state, order)?);
        let kind = match state {
            TaskState::Active => NoteKind::Resumed,
            TaskState::Paused => NoteKind::Paused,
            TaskState::NeedsHuman => NoteKind::NeedsHuman,
            TaskState::Cancelled => NoteKind::Cancelled,
        };
        self.add_note(&NewNote {
            by: order.by.as_deref(),
            text: order.reason.as_deref(),
            ..NewNote::new(id, kind)
        })?;
        if state == TaskState::Cancelled {
            let decision = HoldDecision {
                state: HoldState::Cancelled,
                by: order.by.clone().unwrap_or_default(),
                reason: order.reason.clone(),
            };
            for hold in self.holds("WHERE open = 1 AND task = ?1", params![id])? {
                self.apply_decision(&hold.id, &decision)?.ok();
            }
        }
        Ok(Ok(self.task(id)?))
    }

    /// With no `task`, for those not yet seen.
    fn set_task_state(
        &self,
        task: Option<&TaskId>,
        state: TaskState,
        order: &TaskCommand,
    ) -> Result<Action> {
        let name = task.map_or(OTHERS, TaskId::as_str).to_owned();
        let now = Timestamp::now();
        let reason = order.reason.as_deref().map(redact::text);
        self.execute(
            sql!("set_task_state"),
            params![name, state.as_str(), reason, order.by, now],
        )?;
        Ok(Action {
            by: order.by.clone(),
            task: task.cloned(),
            event: ActionEvent::TaskChange {
                change: order.change,
                state,
                reason: reason.map(Into::into),
            },
        })
    }

    /// Replaces any earlier password. Only its hash is kept.
    pub fn issue_task_password(&self, id: &TaskId) -> Result<String> {
        let password = random_hex::<16>();
        self.transaction(|store| {
            // A new task starts paused if all are.
            store.lock_tasks()?;
            store.execute(
                sql!("set_task_password"),
                params![id, hash_secret(&password)],
            )
        })?;
        Ok(password)
    }

    pub fn is_task_password(&self, id: &TaskId, password: &str) -> Result<bool> {
        let stored: Vec<String> = self.column(sql!("task_password"), params![id])?;
        Ok(stored.contains(&hash_secret(password)))
    }
}

fn read_task(id: TaskId, row: &Row<'_>) -> Result<Task> {
    Ok(Task {
        id,
        state: row.get::<&str>("state")?.parse()?,
        reason: row.get("reason")?,
        changed_by: row.get("changed_by")?,
        changed_at: row.get("changed_at")?,
    })
}
