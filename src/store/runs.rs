//! Runs, and whether they are alive.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

use super::database::Lock;
use super::{Lease, Row, Store};
use crate::model::{ChainHead, PublicKey, RunId, RunLink, Start, TaskId};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Run {
    pub id: RunId,
    pub listen: String,
    pub admin: String,
    pub task: Option<TaskId>,
    pub started: Timestamp,
    pub last_request: Option<Timestamp>,
}

impl Store {
    pub fn lease(&self, run: &RunId) -> Result<Lease> {
        self.db.lease(run)
    }

    /// Call first in each of the run's transactions. If its lease had lapsed, interrupts its holds.
    pub fn renew(&self, run: &RunId) -> Result<()> {
        self.db.renew(run)
    }

    /// Replaces `renew` in a transaction that adds entries but holds no lease. It keeps `settled`
    /// from moving past those entries. No run has this id, so no lease is touched.
    pub fn announce_entries(&self) -> Result<()> {
        self.db.renew(&RunId::from(""))
    }

    pub fn is_alive(&self, run: &RunId) -> Result<bool> {
        self.db.is_alive(run)
    }

    /// Oldest first.
    pub fn live_runs(&self) -> Result<Vec<Run>> {
        self.open_runs(true)
    }

    pub fn runs_signed_with(&self, key: PublicKey) -> Result<Vec<RunId>> {
        self.column(sql!("runs_with_key"), params![key.to_string()])
    }

    /// Runs that died without closing and that no later run has cleaned up after.
    pub fn dead_runs(&self) -> Result<Vec<Run>> {
        self.open_runs(false)
    }

    fn open_runs(&self, alive: bool) -> Result<Vec<Run>> {
        let mut runs = self.rows(sql!("open_runs"), &[], |row| {
            Ok(Run {
                id: row.get("id")?,
                listen: row.get("listen")?,
                admin: row.get("admin")?,
                task: row.get("task")?,
                started: row.get("started")?,
                last_request: row.get("last_request")?,
            })
        })?;
        let live = self.db.live_among(&mut runs.iter().map(|run| &run.id))?;
        runs.retain(|run| live.contains(&run.id) == alive);
        Ok(runs)
    }

    pub fn add_run(&self, run: &RunId, start: &Start, now: Timestamp) -> Result<()> {
        self.register_key(start.key)?;
        self.execute(
            sql!("add_run"),
            params![run, start.listen, start.admin, now, start.task],
        )
    }

    pub fn end_run(&self, run: &RunId, now: Timestamp) -> Result<()> {
        self.execute(sql!("end_run"), params![run, now, false])
    }

    /// False if the run is alive again, or another gate is cleaning up after it.
    pub fn end_crashed_run(&self, run: &RunId, now: Timestamp) -> Result<bool> {
        let is_ours = self.db.claim_dead(run)?;
        if is_ours {
            self.execute(sql!("end_run"), params![run, now, true])?;
        }
        Ok(is_ours)
    }

    /// The newest run. No other starts until the transaction ends.
    pub fn last_run(&self) -> Result<Option<RunLink>> {
        self.db.lock(Lock::Runs)?;
        self.row(sql!("last_run"), &[], read_link)
    }

    /// The newest run, if it is one of actions.
    pub fn last_run_of_actions(&self) -> Result<Option<RunLink>> {
        self.row(sql!("last_run_of_actions"), &[], read_link)
    }

    pub fn has_run(&self, run: &RunId) -> Result<bool> {
        Ok(self.row(sql!("head"), params![run], |_| Ok(()))?.is_some())
    }

    pub fn is_signed_with(&self, run: &RunId, key: PublicKey) -> Result<bool> {
        let found: Vec<RunId> = self.column(sql!("run_with_key"), params![run, key.to_string()])?;
        Ok(!found.is_empty())
    }

    /// Reads the head and locks the run until the transaction ends.
    pub fn locked_head(&self, run: &RunId) -> Result<ChainHead> {
        self.execute(sql!("lock_run"), params![run])?;
        self.head(run)
    }

    pub fn head(&self, run: &RunId) -> Result<ChainHead> {
        let read = |row: &Row<'_>| {
            Ok(ChainHead {
                seq: row.get("seq")?,
                hash: row.get("head")?,
            })
        };
        self.row(sql!("head"), params![run], read)?
            .context("the run is missing from the store")
    }

    pub fn set_head(
        &self,
        run: &RunId,
        head: ChainHead,
        entry: i64,
        last_request: Option<Timestamp>,
    ) -> Result<()> {
        self.execute(
            sql!("set_head"),
            params![run, head.seq, head.hash, last_request, entry],
        )
    }
}

fn read_link(row: &Row<'_>) -> Result<RunLink> {
    Ok(RunLink {
        run: row.get("id")?,
        hash: row.get("first_hash")?,
    })
}
