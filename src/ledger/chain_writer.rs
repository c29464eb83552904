//! Commits a run's batches, and isolates the parts of a batch that the store refuses.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::backlog::Backlog;
use super::job::Job;
use super::{Batch, Signer, UnchainedEntry};
use crate::model::{Record, RunId, Start};
use crate::store::{Lease, SHORT_LOCK_WAIT, Store};
use crate::system::metrics::COUNTS;

/// How often a commit looks for a new run of actions, to link to it with a `witness` entry.
const WITNESS_EVERY: Duration = Duration::from_secs(1);
/// A failure that took this long probably waited for a lock, so its retry waits less.
const SLOW_FAILURE: Duration = Duration::from_secs(1);

pub(super) struct ChainWriter {
    store: Store,
    signer: Signer,
    pub run: RunId,
    pub backlog: Backlog,
    lease: Lease,
    /// When the last transaction began that is known to have committed.
    renewed: Instant,
    witnessed: Option<RunId>,
    next_witness: Instant,
}

impl ChainWriter {
    pub fn start(store: Store, signer: Signer, mut start: Start) -> Result<Self> {
        let run = RunId::random();
        let mut chain_writer = Self {
            lease: store.lease(&run)?,
            store,
            signer,
            run,
            backlog: Backlog::default(),
            renewed: Instant::now(),
            witnessed: None,
            next_witness: Instant::now(),
        };
        chain_writer.transact(false, |batch, _| {
            start.previous = batch.store.last_run()?;
            batch.store.add_run(batch.run, &start, batch.now)?;
            batch.store.renew(batch.run)?;
            batch.append(Record::Start(start))
        })?;
        Ok(chain_writer)
    }

    /// How often it must commit, even with nothing to record, to count as alive.
    pub fn renew_every(&self) -> Option<Duration> {
        self.lease.lasts.map(|lease| lease / 6)
    }

    /// Makes the next commit look for a run of actions, however recently one did.
    pub fn witness_next_commit(&mut self) {
        self.next_witness = Instant::now();
    }

    /// Commits the backlog and then the jobs. The first try sets no savepoints, since each costs a
    /// round trip. If a part fails, a second try isolates each part.
    pub fn commit(&mut self, jobs: &mut [Box<dyn Job>]) -> Result<()> {
        let began = Instant::now();
        let witness = began >= self.next_witness;
        let mut failed_within = false;
        let together = self.transact(witness, |batch, entries| {
            let added = add_together(batch, entries, jobs);
            failed_within = added.is_err();
            added
        });
        if !failed_within || !self.store.is_connected() {
            return together;
        }
        let was_slow = began.elapsed() >= SLOW_FAILURE;
        let mut refused = 0;
        self.transact(false, |batch, entries| {
            if was_slow {
                batch.store.shorten_lock_waits()?;
            }
            refused = add_entries_apart(batch, entries)?;
            add_jobs_apart(batch, jobs)
        })?;
        COUNTS.entries_lost.inc_by(refused);
        Ok(())
    }

    /// `work` must add the backlog's entries, which it is given.
    fn transact(
        &mut self,
        witness: bool,
        work: impl FnOnce(&mut Batch<'_>, &[UnchainedEntry]) -> Result<()>,
    ) -> Result<()> {
        let Self {
            store,
            signer,
            run,
            backlog,
            ..
        } = self;
        let began = Instant::now();
        let (needs_lease, appended) = store.transaction(|store| {
            // This waits for the run's last transaction to commit or roll back.
            store.renew(run)?;
            backlog.resolve(|| store.head(run))?;
            let mut batch = Batch::after(backlog.head, store, run, signer);
            if witness {
                self.next_witness = began + WITNESS_EVERY;
                let newest = store.last_run_of_actions()?;
                if let Some(of) = newest.filter(|it| Some(&it.run) != self.witnessed.as_ref()) {
                    self.witnessed = Some(of.run.clone());
                    backlog
                        .entries
                        .push(UnchainedEntry::now(Record::Witness { of }));
                }
            }
            backlog.begin(&mut batch)?;
            work(&mut batch, &backlog.entries)?;
            let sealed = batch.seal()?;
            backlog.await_confirmation(sealed.head, sealed.corrections);
            Ok((sealed.needs_lease, sealed.appended))
        })?;
        appended.iter().for_each(|record| COUNTS.saw(record));
        let since_renewal = std::mem::replace(&mut self.renewed, began).elapsed();
        ensure!(
            !needs_lease || self.lease.lasts.is_none_or(|lease| since_renewal < lease),
            "the store took longer than the gate's lease to confirm a commit"
        );
        backlog.confirm();
        Ok(())
    }
}

fn add_together(
    batch: &mut Batch<'_>,
    entries: &[UnchainedEntry],
    jobs: &mut [Box<dyn Job>],
) -> Result<()> {
    entries.iter().try_for_each(|entry| batch.add(entry))?;
    jobs.iter_mut().try_for_each(|job| job.apply(batch))?;
    batch.write()
}

/// Bisects the entries to find those that the store refuses, which would otherwise fail every later
/// commit. Replaces each with a `lost` entry, and returns how many there were. If the store refuses
/// that entry too, the commit fails and the backlog is kept.
fn add_entries_apart(batch: &mut Batch<'_>, entries: &[UnchainedEntry]) -> Result<u64> {
    let Err(error) =
        batch.isolate(|batch| entries.iter().try_for_each(|entry| batch.add(entry)))?
    else {
        return Ok(0);
    };
    if entries.len() > 1 {
        let (first, second) = entries.split_at(entries.len() / 2);
        return Ok(add_entries_apart(batch, first)? + add_entries_apart(batch, second)?);
    }
    batch.append(Record::Lost { count: 1 })?;
    batch.write()?;
    tracing::error!("the store refused an entry, which is counted as lost: {error}");
    Ok(1)
}

fn add_jobs_apart(batch: &mut Batch<'_>, jobs: &mut [Box<dyn Job>]) -> Result<()> {
    let mut waited = Duration::ZERO;
    for job in jobs {
        let began = Instant::now();
        let Err(error) = batch.isolate(|batch| job.apply(batch))? else {
            continue;
        };
        // If many jobs time out on a lock, the store is locked, so fail the rest at once.
        if began.elapsed() >= SHORT_LOCK_WAIT {
            waited += SHORT_LOCK_WAIT;
        }
        if waited > SLOW_FAILURE {
            return Err(error);
        }
        tracing::error!("the store refused one part of a commit: {error}");
        job.fail(error.into());
    }
    Ok(())
}
