//! What the store needs of a database. The SQL in `sql/` is common to all; the rest is here.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::Labels;
use super::packing::pack;
use super::value::{Row, ToValue, Value};
use crate::model::{ChainHead, Decision, HoldId, RunId};

/// The longest wait for a lock after `shorten_lock_waits`.
pub(crate) const SHORT_LOCK_WAIT: Duration = Duration::from_millis(50);
pub(super) const ENTRY_COLUMNS: usize = 12;

pub(super) trait Database: Send {
    /// Returns how many rows it changed. Parameters are written `?1`.
    fn execute(&self, sql: &str, values: &[Value<'_>]) -> Result<u64>;
    /// `each` may run other statements.
    fn query(
        &self,
        sql: &str,
        values: &[Value<'_>],
        each: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()>;

    fn begin(&self, access: Access) -> Result<()>;
    /// Returns once the transaction is on disk. After an error it may be, or not.
    fn commit(&self) -> Result<()>;
    fn roll_back(&self);
    /// Undoes all since `SAVEPOINT part`. The transaction goes on, even after a failed statement.
    fn roll_back_to_savepoint(&self) -> Result<()> {
        self.execute("ROLLBACK TO part", &[]).map(drop)
    }
    /// Lasts for the rest of the transaction. SQLite needs none, since it locks the whole store.
    fn shorten_lock_waits(&self) -> Result<()> {
        Ok(())
    }
    fn is_connected(&self) -> bool {
        true
    }
    /// Holds the lock until the transaction ends.
    fn lock(&self, lock: Lock<'_>) -> Result<()>;

    /// Returns the position of the last entry.
    fn add_entries(&self, entries: &[NewEntry]) -> Result<i64>;
    /// No entry can still appear at or before this position.
    fn settled(&self) -> Result<i64>;

    /// The run counts as alive while the lease is kept and renewed.
    fn lease(&self, run: &RunId) -> Result<Lease>;
    /// Called first in each of a run's transactions. If the lease had lapsed, interrupts its holds.
    fn renew(&self, run: &RunId) -> Result<()>;
    fn is_alive(&self, run: &RunId) -> Result<bool>;
    /// Returns a set that includes every live run among `runs`, and no dead one.
    fn live_among(&self, runs: &mut dyn Iterator<Item = &RunId>) -> Result<HashSet<RunId>> {
        let alive = |run: &RunId| Ok(self.is_alive(run)?.then(|| run.clone()));
        runs.map(alive).filter_map(Result::transpose).collect()
    }
    /// Whether this transaction may clean up after a run that was seen dead. Only one may.
    fn claim_dead(&self, run: &RunId) -> Result<bool>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Write,
    /// Reads see the store as it was at the first of them.
    Snapshot,
}

#[derive(Clone, Copy)]
pub(super) enum Lock<'a> {
    /// The list of runs, each of which names the one before it.
    Runs,
    Tasks,
    Hold(&'a HoldId),
}

pub(crate) struct Lease {
    /// How long after a renewal it ends, unless it lasts as long as the process.
    pub lasts: Option<Duration>,
    pub(super) _guard: Box<dyn Send>,
}

pub(crate) struct NewEntry {
    /// The next free position, if none.
    pub id: Option<i64>,
    pub run: RunId,
    /// The head of the chain once this entry is added.
    pub head: ChainHead,
    pub body: String,
    pub signature: Option<Vec<u8>>,
    pub labels: Labels,
}

impl NewEntry {
    /// Requests that passed are nearly all of a ledger. The rest stay plain, for SQL to look into.
    pub(super) fn packed_body(&self) -> Option<String> {
        let labels = &self.labels;
        let names = [
            self.run.as_str(),
            labels.task.as_ref()?.as_str(),
            labels.host.as_ref()?,
        ];
        (labels.decision == Some(Decision::Passed.as_str())).then(|| pack(&self.body, names))
    }

    /// In the order of both databases' INSERT statements.
    pub(super) fn columns<'a>(&'a self, body: &'a str) -> [Value<'a>; ENTRY_COLUMNS] {
        let labels = &self.labels;
        [
            self.id.to_value(),
            self.run.to_value(),
            self.head.seq.to_value(),
            Value::Text(body),
            self.head.hash.to_value(),
            self.signature.to_value(),
            labels.request.to_value(),
            labels.task.to_value(),
            labels.host.to_value(),
            labels.tier.to_value(),
            labels.decision.to_value(),
            labels.outcome.to_value(),
        ]
    }
}
