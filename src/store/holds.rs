//! The approval queue.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::database::Lock;
use super::{Row, Store, Value};
use crate::model::{
    Card, Denial, GateSettings, Hold, HoldEvent, HoldId, HoldState, OnTimeout, RunId, TaskId,
};
use crate::redact;

/// Keeps `created + timeout` a valid time, whatever the rules say.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// A person's answer to a hold.
#[derive(Clone, Debug)]
pub(crate) struct HoldDecision {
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
        let due = now.checked_add(settings.timeout.min(LONGEST_TIMEOUT))?;
        let aborts = settings.on_timeout == OnTimeout::Abort;
        let card = serde_json::to_string(&Card {
            denied_before: self.last_denial(&endpoint, card)?,
            ..card.clone()
        })?;
        self.execute(
            sql!("add_hold"),
            params![id, run, facts.task, endpoint, now, due, aborts, card],
        )?;
        self.hold(id)?
            .context("a new hold is missing from the store")
    }

    /// None if the same request may have left since, which the card then warns of instead.
    fn last_denial(&self, endpoint: &str, card: &Card) -> Result<Option<Denial>> {
        let earlier = self.holds(
            "WHERE endpoint = ?1 AND task = ?2 AND state IN ('denied', 'sending', 'sent', 'unknown')
             ORDER BY created DESC LIMIT 20",
            params![endpoint, card.facts.task],
        )?;
        let same = (earlier.into_iter()).find(|hold| card.has_same_content(&hold.card));
        let denied = same.filter(|hold| hold.state == HoldState::Denied);
        Ok(denied.map(|hold| Denial {
            hold: hold.id,
            by: hold.decided_by,
            at: hold.decided_at,
            reason: hold.reason,
        }))
    }

    pub fn hold(&self, id: &HoldId) -> Result<Option<Hold>> {
        Ok(self.holds("WHERE id = ?1", params![id])?.pop())
    }

    /// Reads a hold and locks it until the transaction ends.
    pub fn locked_hold(&self, id: &HoldId) -> Result<Option<Hold>> {
        self.db.lock(Lock::Hold(id))?;
        self.hold(id)
    }

    /// Oldest first.
    pub fn pending_holds(&self) -> Result<Vec<Hold>> {
        let mut holds = self.holds(
            "WHERE open = 1 AND state = 'pending' ORDER BY created, id",
            &[],
        )?;
        holds.retain(|hold| hold.state == HoldState::Pending);
        Ok(holds)
    }

    /// A run's holds whose end is not yet in the ledger.
    pub fn open_holds(&self, run: &RunId) -> Result<Vec<Hold>> {
        self.holds("WHERE open = 1 AND run = ?1", params![run])
    }

    /// A run's holds that are still waiting, so that it need not read them in full.
    pub fn waiting_holds(&self, run: &RunId) -> Result<HashSet<HoldId>> {
        Ok(HashSet::from_iter(
            self.column(sql!("waiting_holds"), params![run])?,
        ))
    }

    /// One of the task's pending holds, on any live gate.
    pub fn any_pending_hold(&self, task: &TaskId) -> Result<Option<HoldId>> {
        let holds = self.rows(sql!("holding_runs"), params![task], |row| {
            Ok(self.is_alive(&row.get("run")?)?.then_some(row.get("id")?))
        })?;
        Ok(holds.into_iter().flatten().next())
    }

    /// Of several racing decisions, the lock lets exactly one find the hold pending.
    pub fn decide(&self, id: &HoldId, decision: &HoldDecision) -> Result<Result<Hold, NotDecided>> {
        self.transaction(|store| store.apply_decision(id, decision))
    }

    /// Like `decide`, within a transaction.
    pub fn apply_decision(
        &self,
        id: &HoldId,
        decision: &HoldDecision,
    ) -> Result<Result<Hold, NotDecided>> {
        match self.locked_hold(id)? {
            None => Ok(Err(NotDecided::Unknown(id.clone()))),
            Some(hold) if hold.state.after(HoldEvent::Decide(decision.state)) == hold.state => {
                Ok(Err(NotDecided::TooLate(Box::new(hold))))
            }
            Some(_) => {
                let now = Timestamp::now();
                let reason = decision.reason.as_deref().map(redact::text);
                self.execute(
                    sql!("decide_hold"),
                    params![id, decision.state, decision.by, now, reason],
                )?;
                Ok(self
                    .hold(id)?
                    .ok_or_else(|| NotDecided::Unknown(id.clone())))
            }
        }
    }

    /// Newest first.
    pub fn holds_of_task(&self, task: &TaskId, limit: u32) -> Result<Vec<Hold>> {
        self.holds(
            "WHERE task = ?1 ORDER BY created DESC LIMIT ?2",
            params![task, limit],
        )
    }

    /// Called by the hold's own run, in the transaction that records this state in the ledger.
    pub fn close_hold(&self, id: &HoldId, state: HoldState, status: Option<u16>) -> Result<()> {
        self.execute(sql!("close_hold"), params![id, state, status])
    }

    /// Points a hold at the retry that it covers, since a failure is found by the request's number.
    pub fn renumber_hold(&self, hold: &Hold, request: u64) -> Result<()> {
        let mut card = hold.card.clone();
        Arc::make_mut(&mut card.facts).request = request;
        let card = serde_json::to_string(&card)?;
        self.execute(sql!("set_card"), params![hold.id, card])
    }

    pub fn set_client_present(&self, id: &HoldId, present: bool) -> Result<()> {
        self.execute(sql!("set_client_present"), params![id, present])
    }

    pub(super) fn holds(&self, which: &str, values: &[Value<'_>]) -> Result<Vec<Hold>> {
        let mut alive = HashMap::<RunId, bool>::new();
        self.rows(&format!("{}{which}", sql!("holds")), values, |row| {
            let run = row.get("run")?;
            let is_alive = alive
                .get(&run)
                .map_or_else(|| self.is_alive(&run), |known| Ok(*known))?;
            alive.insert(run.clone(), is_alive);
            self.read_hold(row, run, is_alive)
        })
    }

    fn read_hold(&self, row: &Row<'_>, run: RunId, is_alive: bool) -> Result<Hold> {
        let due: Timestamp = row.get("due")?;
        let now = Timestamp::now();
        let late = now >= due;
        let stored: HoldState = row.get("state")?;
        let state = stored.in_effect(is_alive, late && row.get("aborts")?);
        let id = row.get("id")?;
        let card: Card = serde_json::from_str(row.get("card")?)?;
        let has_expired = card.expires.as_ref().is_some_and(|expiry| expiry.at <= now);
        Ok(Hold {
            notes: if row.get("noted")? {
                self.notes_of_hold(&id)?
            } else {
                Vec::new()
            },
            failure: match state {
                HoldState::Sent => self.failure_of(&run, card.facts.request)?,
                _ => None,
            },
            id,
            state,
            expired: state == HoldState::Pending && has_expired,
            card,
            run,
            open: row.get("open")?,
            created: row.get("created")?,
            due,
            overdue: late && state == HoldState::Pending,
            client_present: row.get("client_present")?,
            repeats: row.get("repeats")?,
            decided_by: row.get("decided_by")?,
            decided_at: row.get("decided_at")?,
            reason: row.get("reason")?,
            status: row.get("status")?,
        })
    }
}
