//! One transaction of a run: its entries are chained as they come, and the last is signed.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;

use anyhow::Result;
use jiff::Timestamp;

use super::{Signer, UnchainedEntry};
use crate::model::{ChainHead, HoldId, Record, RunId, Statement, Task, TaskId};
use crate::store::{Labels, NewEntry, Store};

/// Entries go to the store in chunks, so that the backlog of an outage is not in memory twice.
const ENTRIES_AT_ONCE: usize = 500;

/// Corrects the ledger after a commit succeeded although its caller was told that it failed.
pub(super) type Correction = Box<dyn Fn(&mut Batch<'_>) -> Result<()> + Send>;

pub(crate) struct Batch<'a> {
    pub store: &'a Store,
    pub run: &'a RunId,
    pub now: Timestamp,
    signer: &'a Signer,
    head: ChainHead,
    unwritten: Vec<NewEntry>,
    last_request: Option<Timestamp>,
    pub(super) corrections: Vec<Correction>,
    appended: Vec<Record>,
    /// If set, the commit fails when it outlasts the lease, since other gates then saw the run as
    /// dead.
    pub needs_lease: bool,
    task_statuses: HashMap<TaskId, TaskStatus>,
    statuses_as_of: u64,
}

/// A batch that is ready to commit.
pub(super) struct Sealed {
    pub head: ChainHead,
    pub corrections: Vec<Correction>,
    /// For the metrics, which must not count what is rolled back.
    pub appended: Vec<Record>,
    pub needs_lease: bool,
}

/// What decides whether a task may write.
pub(crate) struct TaskStatus {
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
            corrections: Vec::new(),
            appended: Vec::new(),
            needs_lease: false,
            task_statuses: HashMap::new(),
            statuses_as_of: store.change_count(),
        }
    }

    pub fn append(&mut self, record: Record) -> Result<()> {
        let ts = self.now;
        let entry = UnchainedEntry { ts, record };
        self.add(&entry)?;
        self.appended.push(entry.record);
        Ok(())
    }

    pub(super) fn add(&mut self, entry: &UnchainedEntry) -> Result<()> {
        if self.unwritten.len() >= ENTRIES_AT_ONCE {
            self.store.add_entries(&self.unwritten)?;
            self.unwritten.clear();
        }
        let labels = Labels::of(&entry.record);
        if labels.host.is_some() {
            self.last_request = Some(entry.ts);
        }
        let body = entry.body(self.run, self.head.seq + 1)?;
        self.head = self.head.after(&body);
        self.unwritten.push(NewEntry {
            id: None,
            run: self.run.clone(),
            head: self.head,
            body,
            signature: None,
            labels,
        });
        Ok(())
    }

    /// A commit can succeed while the confirmation is lost. If so, `correction` runs first in the
    /// next.
    pub fn on_unconfirmed_commit(
        &mut self,
        correction: impl Fn(&mut Batch<'_>) -> Result<()> + Send + 'static,
    ) {
        self.corrections.push(Box::new(correction));
    }

    /// Cached for the batch, and read again once the batch has changed anything but entries.
    pub fn task_status(&mut self, task: &TaskId) -> Result<&TaskStatus> {
        if self.statuses_as_of != self.store.change_count() {
            self.statuses_as_of = self.store.change_count();
            self.task_statuses.clear();
        }
        Ok(match self.task_statuses.entry(task.clone()) {
            Slot::Occupied(known) => known.into_mut(),
            Slot::Vacant(slot) => slot.insert(TaskStatus {
                task: self.store.task(task)?,
                pending_hold: self.store.any_pending_hold(task)?,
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
        let corrections = self.corrections.len();
        let appended = self.appended.len();
        let needs_lease = self.needs_lease;
        let store = self.store;
        let done = store.savepoint(|| work(self).and_then(|()| self.write()))?;
        if done.is_err() {
            self.head = head;
            self.corrections.truncate(corrections);
            self.appended.truncate(appended);
            self.needs_lease = needs_lease;
            self.unwritten.clear();
            self.last_request = None;
            self.task_statuses.clear();
        }
        Ok(done)
    }

    /// Signs the entries so far and gives them to the store. A signature costs little next to the
    /// sync of a commit, and signing each one leaves no run with an unsigned tail.
    pub(super) fn write(&mut self) -> Result<()> {
        if let Some(last) = self.unwritten.last_mut() {
            last.signature = Some(
                self.signer
                    .sign(&Statement::Checkpoint(self.run, self.head)),
            );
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
            corrections: self.corrections,
            appended: self.appended,
            needs_lease: self.needs_lease,
        })
    }
}
