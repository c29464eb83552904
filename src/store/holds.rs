//! The approval queue.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::{Row, params};

use super::{Store, optional_time, time};
use crate::hold::{Card, Hold, HoldState};
use crate::id::{HoldId, RunId, TaskId};
use crate::policy::{GateSettings, OnTimeout};
use crate::redact;

/// Keeps `created + timeout` a valid time, whatever the rules say.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// A person's answer to a hold.
#[derive(Clone, Debug)]
pub(crate) struct Ruling {
    pub state: HoldState,
    pub by: String,
    pub reason: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NotDecided {
    #[error("there is no hold {0}")]
    Unknown(HoldId),
    #[error("hold {} is {}{}, so it can no longer be decided", .0.id, .0.state, .0.decided_by.as_ref().map(|by| format!(" (decided by {by})")).unwrap_or_default())]
    TooLate(Box<Hold>),
}

impl Store {
    pub fn add_hold(
        &self,
        id: &HoldId,
        run: &RunId,
        card: &Card,
        settings: GateSettings,
        now: Timestamp,
    ) -> Result<Hold> {
        let facts = &card.facts;
        let endpoint = format!("{} {}", facts.method, facts.url);
        let due = now
            .checked_add(settings.timeout.min(LONGEST_TIMEOUT))?
            .as_millisecond();
        let aborts = settings.on_timeout == OnTimeout::Abort;
        let card = serde_json::to_string(card)?;
        self.execute(
            sql!("add_hold"),
            params![
                id,
                run,
                facts.task,
                endpoint,
                now.as_millisecond(),
                due,
                aborts,
                card
            ],
        )?;
        self.hold(id)?
            .context("a new hold is missing from the store")
    }

    pub fn hold(&self, id: &HoldId) -> Result<Option<Hold>> {
        Ok(self
            .rows(sql!("hold"), [id], |row| self.read_hold(row))?
            .pop())
    }

    /// Oldest first.
    pub fn pending_holds(&self) -> Result<Vec<Hold>> {
        let mut holds = self.rows(sql!("pending_holds"), [], |row| self.read_hold(row))?;
        holds.retain(|hold| hold.state == HoldState::Pending);
        Ok(holds)
    }

    /// A run's holds whose end is not yet in the ledger.
    pub fn open_holds(&self, run: &RunId) -> Result<Vec<Hold>> {
        self.rows(sql!("open_holds_of_run"), [run], |row| self.read_hold(row))
    }

    /// A run's holds that have been decided and that it has not yet acted on.
    pub fn decided_holds(&self, run: &RunId) -> Result<Vec<HoldId>> {
        self.rows(sql!("decided_holds"), [run], |row| Ok(row.get(0)?))
    }

    /// One of the task's pending holds, on any live gate.
    pub fn a_pending_hold(&self, task: &TaskId) -> Result<Option<HoldId>> {
        let holds = self.rows(sql!("holding_runs"), [task], |row| {
            Ok(self.is_alive(&row.get(0)?)?.then_some(row.get(1)?))
        })?;
        Ok(holds.into_iter().flatten().next())
    }

    /// Of several racing decisions, the write lock lets exactly one find the hold pending.
    pub fn decide(&self, id: &HoldId, ruling: &Ruling) -> Result<Result<Hold, NotDecided>> {
        self.transaction(|store| store.apply_ruling(id, ruling))
    }

    pub(super) fn apply_ruling(
        &self,
        id: &HoldId,
        ruling: &Ruling,
    ) -> Result<Result<Hold, NotDecided>> {
        match self.hold(id)? {
            None => Ok(Err(NotDecided::Unknown(id.clone()))),
            Some(hold) if !hold.state.can_become(ruling.state) => {
                Ok(Err(NotDecided::TooLate(Box::new(hold))))
            }
            Some(_) => {
                let now = Timestamp::now().as_millisecond();
                let reason = ruling.reason.as_deref().map(redact::text);
                self.execute(
                    sql!("decide_hold"),
                    params![id, ruling.state.as_str(), ruling.by, now, reason],
                )?;
                Ok(self
                    .hold(id)?
                    .ok_or_else(|| NotDecided::Unknown(id.clone())))
            }
        }
    }

    /// Newest first.
    pub fn holds_of_task(&self, task: &TaskId, limit: u32) -> Result<Vec<Hold>> {
        self.rows(sql!("holds_of_task"), params![task, limit], |row| {
            self.read_hold(row)
        })
    }

    /// For the hold's own run, in the transaction that puts this state in the ledger.
    pub fn close_hold(&self, id: &HoldId, state: HoldState, status: Option<u16>) -> Result<()> {
        self.execute(sql!("close_hold"), params![id, state.as_str(), status])
    }

    pub fn set_client_present(&self, id: &HoldId, present: bool) -> Result<()> {
        self.execute(sql!("set_client_present"), params![id, present])
    }

    pub(super) fn read_hold(&self, row: &Row<'_>) -> Result<Hold> {
        let (run, due) = (row.get("run")?, time(row, "due")?);
        let late = Timestamp::now() >= due;
        let stored: HoldState = row.get_ref("state")?.as_str()?.parse()?;
        let state = stored.in_effect(self.is_alive(&run)?, late && row.get("aborts")?);
        let (id, card): (_, Card) = (
            row.get("id")?,
            serde_json::from_str(row.get_ref("card")?.as_str()?)?,
        );
        Ok(Hold {
            notes: self.notes_of_hold(&id)?,
            id,
            state,
            expired: state == HoldState::Pending
                && card
                    .expires
                    .as_ref()
                    .is_some_and(|expiry| expiry.at <= Timestamp::now()),
            card,
            run,
            open: row.get("open")?,
            created: time(row, "created")?,
            due,
            overdue: late && state == HoldState::Pending,
            client_present: row.get("client_present")?,
            repeats: row.get("repeats")?,
            decided_by: row.get("decided_by")?,
            decided_at: optional_time(row, "decided_at")?,
            reason: row.get("reason")?,
            status: row.get("status")?,
        })
    }
}
