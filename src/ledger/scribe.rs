//! Commits a run's batches, and keeps what failed to commit until it has, exactly once.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::batch::Amend;
use super::{Batch, Draft, Head, Record, Signer, Start};
use crate::id::RunId;
use crate::store::{Lease, Store};

pub(super) struct Scribe {
    store: Store,
    signer: Signer,
    pub run: RunId,
    head: Head,
    pub backlog: Backlog,
    doubt: Option<Doubt>,
    lease: Lease,
    /// When the last transaction began that is known to have committed.
    renewed: Instant,
}

/// What the next commit starts with.
#[derive(Default)]
pub(super) struct Backlog {
    amends: Vec<Amend>,
    pub notes: Vec<Draft>,
    pub lost: u64,
}

/// A commit that reported failure, and may have reached the disk all the same.
struct Doubt {
    head: Head,
    /// How much of the backlog it held.
    notes: usize,
    lost: u64,
    amends: Vec<Amend>,
}

impl Backlog {
    fn clear_of(&mut self, committed: &Doubt) {
        self.amends.clear();
        self.notes.drain(..committed.notes);
        self.lost -= committed.lost;
    }
}

impl Scribe {
    pub fn start(store: Store, signer: Signer, mut start: Start) -> Result<Self> {
        let run = RunId::random();
        let mut scribe = Self {
            lease: store.lease(&run)?,
            store,
            signer,
            run,
            head: Head::default(),
            backlog: Backlog::default(),
            doubt: None,
            renewed: Instant::now(),
        };
        scribe.commit(|batch| {
            start.previous = batch.store.last_run()?;
            batch.store.add_run(batch.run, &start, batch.now)?;
            batch.store.renew(batch.run)?;
            batch.append(Record::Start(start))
        })?;
        Ok(scribe)
    }

    /// How often it must commit, even with nothing to record, to count as alive.
    pub fn renew_every(&self) -> Option<Duration> {
        self.lease.lasts.map(|lease| lease / 6)
    }

    /// The backlog, and then `work`.
    pub fn commit(&mut self, work: impl FnOnce(&mut Batch<'_>) -> Result<()>) -> Result<()> {
        let Self {
            store,
            signer,
            run,
            head,
            backlog,
            doubt,
            ..
        } = self;
        let began = Instant::now();
        let needs_lease = store.transaction(|store| {
            // This waits for the run's last transaction to end, one way or the other.
            store.renew(run)?;
            if doubt.is_some() {
                let stored = store.head(run)?;
                if let Some(committed) = doubt.take().filter(|doubt| doubt.head == stored) {
                    backlog.clear_of(&committed);
                    (*head, backlog.amends) = (committed.head, committed.amends);
                }
            }
            let mut batch = Batch::after(*head, store, run);
            backlog
                .amends
                .iter()
                .try_for_each(|amend| amend(&mut batch))?;
            backlog
                .notes
                .iter()
                .try_for_each(|draft| batch.add(draft))?;
            if backlog.lost > 0 {
                batch.append(Record::Lost {
                    count: backlog.lost,
                })?;
            }
            work(&mut batch)?;
            let needs_lease = batch.needs_lease;
            let (head, amends) = batch.seal(signer)?;
            *doubt = Some(Doubt {
                head,
                notes: backlog.notes.len(),
                lost: backlog.lost,
                amends,
            });
            Ok(needs_lease)
        })?;
        let silence = std::mem::replace(&mut self.renewed, began).elapsed();
        ensure!(
            !needs_lease || self.lease.lasts.is_none_or(|lease| silence < lease),
            "the store took longer than the gate's lease to confirm a commit"
        );
        if let Some(committed) = doubt.take() {
            backlog.clear_of(&committed);
            *head = committed.head;
        }
        Ok(())
    }
}
