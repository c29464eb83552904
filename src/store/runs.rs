//! Runs, and whether they are alive.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;

use super::{Store, optional_time, time};
use crate::id::{RunId, TaskId};
use crate::ledger::{Head, Start};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Run {
    pub id: RunId,
    pub listen: String,
    pub admin: String,
    pub task: Option<TaskId>,
    pub started: Timestamp,
    pub last_request: Option<Timestamp>,
}

/// Proof of life: a file lock, which the kernel releases however the process ends.
pub(crate) struct Lease {
    path: PathBuf,
    _lock: File,
}

impl Drop for Lease {
    fn drop(&mut self) {
        std::fs::remove_file(&self.path).ok();
    }
}

impl Store {
    pub fn lease(&self, run: &RunId) -> Result<Lease> {
        let lock = self.lock_file(run.as_str())?;
        lock.lock()?;
        Ok(Lease {
            path: self.lock_folder().join(run.as_str()),
            _lock: lock,
        })
    }

    pub fn is_alive(&self, run: &RunId) -> Result<bool> {
        let lease = match File::open(self.lock_folder().join(run.as_str())) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened?,
        };
        match lease.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// Oldest first.
    pub fn live_runs(&self) -> Result<Vec<Run>> {
        self.open_runs(true)
    }

    /// Runs that died without closing and that no later run has tidied up after.
    pub fn dead_runs(&self) -> Result<Vec<Run>> {
        self.open_runs(false)
    }

    fn open_runs(&self, alive: bool) -> Result<Vec<Run>> {
        let runs = self.rows(sql!("open_runs"), [], |row| {
            let run = Run {
                id: row.get("id")?,
                listen: row.get("listen")?,
                admin: row.get("admin")?,
                task: row.get("task")?,
                started: time(row, "started")?,
                last_request: optional_time(row, "last_request")?,
            };
            Ok((self.is_alive(&run.id)? == alive).then_some(run))
        })?;
        Ok(runs.into_iter().flatten().collect())
    }

    pub fn add_run(&self, run: &RunId, start: &Start, now: Timestamp) -> Result<()> {
        self.execute(
            sql!("add_run"),
            params![
                run,
                start.listen,
                start.admin,
                now.as_millisecond(),
                start.task
            ],
        )
    }

    pub fn end_run(&self, run: &RunId, now: Timestamp) -> Result<()> {
        self.execute(sql!("end_run"), params![run, now.as_millisecond(), false])
    }

    pub fn end_crashed_run(&self, run: &RunId, now: Timestamp) -> Result<()> {
        std::fs::remove_file(self.lock_folder().join(run.as_str())).ok();
        self.execute(sql!("end_run"), params![run, now.as_millisecond(), true])
    }

    pub fn head(&self, run: &RunId) -> Result<Head> {
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Head {
                seq: row.get::<_, i64>(0)? as u64,
                hash: row.get(1)?,
            })
        };
        self.rows(sql!("head"), [run], read)?
            .pop()
            .context("the run is missing from the store")
    }

    pub fn set_head(
        &self,
        run: &RunId,
        head: Head,
        entry: i64,
        last_request: Option<Timestamp>,
    ) -> Result<()> {
        let last_request = last_request.map(Timestamp::as_millisecond);
        self.execute(
            sql!("set_head"),
            params![run, head.seq as i64, head.hash, last_request, entry],
        )
    }
}
