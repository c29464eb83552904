//! One transaction of a run: its entries are chained as they come, and the last is signed.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;

use anyhow::Result;
use jiff::Timestamp;

use super::{PreparedEntry, Signer};
use crate::model::{ChainHead, Claim, HoldId, Record, RunId, Task, TaskId};
use crate::store::{NewEntry, Store};

/// So that the backlog of an outage is not in memory twice.
const ENTRIES_AT_ONCE: usize = 500;

/// Puts right what was committed for a caller who heard that it was not.
pub(super) type Amend = Box<dyn Fn(&mut Batch<'_>) -> Result<()> + Send>;

pub(crate) struct Batch<'a> {
    pub store: &'a Store,
    pub run: &'a RunId,
    pub now: Timestamp,
    signer: &'a Signer,
    head: ChainHead,
    unwritten: Vec<NewEntry>,
    last_request: Option<Timestamp>,
    pub(super) amends: Vec<Amend>,
    appended: Vec<Record>,
    /// Past the lease, others have seen the run as dead, so the commit counts as failed.
    pub needs_lease: bool,
    standings: HashMap<TaskId, Standing>,
    standings_as_of: u64,
}

/// A batch that is ready to commit.
pub(super) struct Sealed {
    pub head: ChainHead,
    pub amends: Vec<Amend>,
    /// For the metrics, which must not count what is rolled back.
    pub appended: Vec<Record>,
    pub needs_lease: bool,
}

/// What decides whether a task may write.
pub(crate) struct Standing {
    pub task: Task,
    pub pending_hold: Option<HoldId>,
}

impl<'a> Batch<'a> {
    pub(super) fn after(
        head: ChainHead,
        store: &'a Store,
        run: &'a RunId,
        signer: &'a Signer,
    ) -> Self {
        Self {
            store,
            run,
            now: Timestamp::now(),
            signer,
            head,
            unwritten: Vec::new(),
            last_request: None,
            amends: Vec::new(),
            appended: Vec::new(),
            needs_lease: false,
            standings: HashMap::new(),
            standings_as_of: store.changes(),
        }
    }

    pub fn append(&mut self, record: Record) -> Result<()> {
        self.add(&PreparedEntry::of(&record, self.now)?)?;
        self.appended.push(record);
        Ok(())
    }

    pub fn add(&mut self, draft: &PreparedEntry) -> Result<()> {
        if self.unwritten.len() >= ENTRIES_AT_ONCE {
            self.store.add_entries(&self.unwritten)?;
            self.unwritten.clear();
        }
        if draft.labels.host.is_some() {
            self.last_request = Some(draft.ts);
        }
        let body = draft.body(self.run, self.head.seq + 1)?;
        self.head = self.head.after(&body);
        self.unwritten.push(NewEntry {
            id: None,
            run: self.run.clone(),
            head: self.head,
            body,
            signature: None,
            labels: draft.labels.clone(),
        });
        Ok(())
    }

    /// A commit can reach the store while its answer is lost. Then `amend` opens the next one.
    pub fn on_unconfirmed_commit(
        &mut self,
        amend: impl Fn(&mut Batch<'_>) -> Result<()> + Send + 'static,
    ) {
        self.amends.push(Box::new(amend));
    }

    /// Asked once for all of a task's writes in the batch, unless the batch itself changes it.
    pub fn standing(&mut self, task: &TaskId) -> Result<&Standing> {
        if self.standings_as_of != self.store.changes() {
            self.standings_as_of = self.store.changes();
            self.standings.clear();
        }
        Ok(match self.standings.entry(task.clone()) {
            Slot::Occupied(known) => known.into_mut(),
            Slot::Vacant(slot) => slot.insert(Standing {
                task: self.store.task(task)?,
                pending_hold: self.store.a_pending_hold(task)?,
            }),
        })
    }

    /// Runs `work` under a savepoint, so that its failure undoes only its own changes and entries.
    /// The outer error is the store's, and ends the batch.
    pub(super) fn isolate(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Result<()>> {
        self.write()?;
        let head = self.head;
        let amends = self.amends.len();
        let appended = self.appended.len();
        let needs_lease = self.needs_lease;
        let store = self.store;
        let done = store.savepoint(|| work(self).and_then(|()| self.write()))?;
        if done.is_err() {
            self.head = head;
            self.amends.truncate(amends);
            self.appended.truncate(appended);
            self.needs_lease = needs_lease;
            self.unwritten.clear();
            self.last_request = None;
            self.standings.clear();
        }
        Ok(done)
    }

    /// Signs the entries so far and gives them to the store. Signing each commit is small beside
    /// its sync, and leaves no run with an unsigned tail.
    pub(super) fn write(&mut self) -> Result<()> {
        if let Some(last) = self.unwritten.last_mut() {
            last.signature = Some(self.signer.sign(&Claim::Checkpoint(self.run, self.head)));
            let position = self.store.add_entries(&self.unwritten)?;
            self.store
                .set_head(self.run, self.head, position, self.last_request)?;
            self.unwritten.clear();
        }
        Ok(())
    }

    pub(super) fn seal(mut self) -> Result<Sealed> {
        self.write()?;
        Ok(Sealed {
            head: self.head,
            amends: self.amends,
            appended: self.appended,
            needs_lease: self.needs_lease,
        })
    }
}
