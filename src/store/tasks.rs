//! Tasks: their states and passwords.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

use super::database::Lock;
use super::{HoldDecision, NewNote, Row, Store};
use crate::model::{
    Action, ActionEvent, HoldState, NoteKind, Task, TaskChange, TaskId, TaskState, hash_secret,
    random_hex,
};
use crate::redact;

/// The id of the row that holds the state of tasks that have not been seen yet.
const UNSEEN_TASKS: &str = "*";
/// Counting a task's requests stops after this many of its entries.
const COUNTED_ENTRIES: u32 = 20_000;

/// A change to a task, with who asks for it (none for the client) and why.
#[derive(Clone, Debug)]
pub(crate) struct TaskCommand {
    pub change: TaskChange,
    pub by: Option<String>,
    pub reason: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {change} task {}, which is {}", task.id, task.state)]
pub(crate) struct NotChanged {
    pub task: Task,
    change: TaskChange,
}

/// Whether a task's state was set by its name, or together with every other's.
#[derive(Clone, Copy, PartialEq)]
enum Addressed {
    ByName,
    WithAll,
}

#[derive(Default, Serialize)]
pub(crate) struct TaskTotals {
    notes: i64,
    holds: i64,
    requests: i64,
    /// False if the task may have more requests than were counted.
    exact: bool,
}

impl Store {
    /// Every name has a state, whether or not it has been seen.
    pub fn task(&self, id: &TaskId) -> Result<Task> {
        let task = self.row(sql!("task"), params![id], |row| read_task(id.clone(), row));
        task?.context("the store's table of tasks is damaged")
    }

    /// The tasks that have traffic, a password or a state of their own.
    pub fn tasks(&self) -> Result<Vec<Task>> {
        self.rows(sql!("tasks"), &[], |row| read_task(row.get("id")?, row))
    }

    /// A name that is not known may have been mistyped.
    pub fn is_known_task(&self, id: &TaskId) -> Result<bool> {
        Ok(*id == TaskId::default() || self.tasks()?.iter().any(|task| task.id == *id))
    }

    pub fn task_totals(&self, id: &TaskId) -> Result<TaskTotals> {
        let totals = self.row(sql!("task_totals"), params![id, COUNTED_ENTRIES], |row| {
            Ok(TaskTotals {
                notes: row.get("notes")?,
                holds: row.get("holds")?,
                requests: row.get("requests")?,
                exact: row.get::<i64>("entries")? < COUNTED_ENTRIES.into(),
            })
        });
        Ok(totals?.unwrap_or_default())
    }

    /// Whether a task that has not been seen yet would start paused.
    pub fn all_paused(&self) -> Result<bool> {
        Ok(self.task(&UNSEEN_TASKS.into())?.state != TaskState::Active)
    }

    /// Like `apply_command`, for every task that `includes` and the command apply to, which it
    /// returns. A pause also applies to tasks that are first seen later.
    pub fn apply_command_to_all(
        &self,
        command: &TaskCommand,
        includes: impl Fn(&Task) -> bool,
        actions: &mut Vec<Action>,
    ) -> Result<Vec<Task>> {
        self.lock_tasks()?;
        let included = self.tasks()?.into_iter().filter(includes);
        let mut ids: Vec<_> = included.map(|task| task.id).collect();
        if command.change == TaskChange::Cancel && !ids.contains(&TaskId::default()) {
            ids.push(TaskId::default());
        }
        let mut changed = Vec::new();
        for id in ids {
            changed.extend(self.change_task(&id, command, Addressed::WithAll, actions)?);
        }
        let state_of_unseen = match command.change {
            TaskChange::Pause => TaskState::Paused,
            TaskChange::Resume => TaskState::Active,
            _ => return Ok(changed),
        };
        actions.push(self.set_task_state(None, state_of_unseen, command, Addressed::WithAll)?);
        Ok(changed)
    }

    /// Locks until the transaction ends. Take it before the lock on any hold, to avoid a deadlock.
    pub fn lock_tasks(&self) -> Result<()> {
        self.db.lock(Lock::Tasks)
    }

    /// Within a transaction, which must also record what this adds to `actions`.
    pub fn apply_command(
        &self,
        id: &TaskId,
        command: &TaskCommand,
        actions: &mut Vec<Action>,
    ) -> Result<Result<Task, NotChanged>> {
        self.change_task(id, command, Addressed::ByName, actions)
    }

    fn change_task(
        &self,
        id: &TaskId,
        command: &TaskCommand,
        addressed: Addressed,
        actions: &mut Vec<Action>,
    ) -> Result<Result<Task, NotChanged>> {
        self.lock_tasks()?;
        let task = self.task(id)?;
        let Some(state) = task.state.after(command.change) else {
            return Ok(Err(NotChanged {
                task,
                change: command.change,
            }));
        };
        // Pausing all tasks skips cancelled ones, so that pause applies now.
        let (state, addressed) = match command.change {
            TaskChange::Reopen if self.all_paused()? => (TaskState::Paused, Addressed::WithAll),
            _ => (state, addressed),
        };
        // A stop of its own is recorded, so that it can outlast the pause of all tasks.
        let gains_own_stop = task.paused_with_all && addressed == Addressed::ByName;
        if state == task.state && !gains_own_stop {
            return Ok(Ok(task));
        }
        actions.push(self.set_task_state(Some(id), state, command, addressed)?);
        let kind = match state {
            TaskState::Active => NoteKind::Resumed,
            TaskState::Paused => NoteKind::Paused,
            TaskState::NeedsHuman => NoteKind::NeedsHuman,
            TaskState::Cancelled => NoteKind::Cancelled,
        };
        self.add_note(&NewNote {
            by: command.by.as_deref(),
            text: command.reason.as_deref(),
            ..NewNote::new(id, kind)
        })?;
        if state == TaskState::Cancelled {
            let decision = HoldDecision {
                state: HoldState::Cancelled,
                by: command.by.clone().unwrap_or_default(),
                reason: command.reason.clone(),
            };
            for hold in self.holds("WHERE open = 1 AND task = ?1", params![id])? {
                self.apply_decision(&hold.id, &decision)?.ok();
            }
        }
        Ok(Ok(self.task(id)?))
    }

    /// With no `task`, sets the state of tasks that have not been seen yet.
    fn set_task_state(
        &self,
        task: Option<&TaskId>,
        state: TaskState,
        command: &TaskCommand,
        addressed: Addressed,
    ) -> Result<Action> {
        let name = task.map_or(UNSEEN_TASKS, TaskId::as_str);
        let now = Timestamp::now();
        let reason = command.reason.as_deref().map(redact::text);
        let paused_with_all = state == TaskState::Paused && addressed == Addressed::WithAll;
        self.execute(
            sql!("set_task_state"),
            params![name, state, reason, command.by, now, paused_with_all],
        )?;
        Ok(Action {
            by: command.by.clone(),
            task: task.cloned(),
            event: ActionEvent::TaskChange {
                change: command.change,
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
        state: row.get("state")?,
        reason: row.get("reason")?,
        changed_by: row.get("changed_by")?,
        changed_at: row.get("changed_at")?,
        paused_with_all: row.get("paused_with_all")?,
    })
}
