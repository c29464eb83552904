//! Commits a run's batches, and keeps what failed to commit until it has, exactly once.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::batch::Amend;
use super::job::Commit;
use super::spill::Tail;
use super::{Batch, PreparedEntry, Signer};
use crate::model::{ChainHead, Record, RunId, Start};
use crate::store::{Lease, SHORT_LOCK_WAIT, Store};
use crate::system::metrics::COUNTS;

/// How often a commit looks for a run of actions to witness.
const WITNESS_EVERY: Duration = Duration::from_secs(1);
/// A failure that took this long is taken for a wait on a lock, which a retry does not repeat.
const SLOW_FAILURE: Duration = Duration::from_secs(1);

pub(super) struct ChainWriter {
    store: Store,
    signer: Signer,
    pub run: RunId,
    head: ChainHead,
    pub backlog: Backlog,
    doubt: Option<UnconfirmedCommit>,
    lease: Lease,
    /// When the last transaction began that is known to have committed.
    renewed: Instant,
    witnessed: Option<RunId>,
    next_witness: Instant,
}

/// What the next commit starts with.
#[derive(Default)]
pub(super) struct Backlog {
    amends: Vec<Amend>,
    /// Amends for commits whose callers stopped waiting.
    pub abandoned: Vec<Amend>,
    pub notes: Vec<PreparedEntry>,
    pub lost: u64,
}

/// A commit that reported failure, and may have reached the disk all the same.
struct UnconfirmedCommit {
    head: ChainHead,
    /// How much of the backlog it held.
    notes: usize,
    abandoned: usize,
    lost: u64,
    amends: Vec<Amend>,
}

impl Backlog {
    fn clear_of(&mut self, committed: &UnconfirmedCommit) {
        self.amends.clear();
        self.abandoned.drain(..committed.abandoned);
        self.notes.drain(..committed.notes);
        self.lost -= committed.lost;
    }
}

impl ChainWriter {
    pub fn start(store: Store, signer: Signer, mut start: Start) -> Result<Self> {
        let run = RunId::random();
        let mut chain_writer = Self {
            lease: store.lease(&run)?,
            store,
            signer,
            run,
            head: ChainHead::default(),
            backlog: Backlog::default(),
            doubt: None,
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

    /// What the chain lacks, for each end that it may have in the store. The longest comes first.
    pub fn tails(&self) -> Vec<Tail<'_>> {
        let Backlog { notes, lost, .. } = &self.backlog;
        let confirmed = Tail {
            after: self.head,
            notes,
            lost: *lost,
        };
        let unconfirmed = self.doubt.as_ref().map(|doubt| Tail {
            after: doubt.head,
            notes: &notes[doubt.notes..],
            lost: lost - doubt.lost,
        });
        let tails = [confirmed].into_iter().chain(unconfirmed);
        tails.filter(|tail| tail.count() > 0).collect()
    }

    /// The backlog, and then the jobs. The usual commit sets no savepoint, which would cost a server
    /// round trips. Only if something in it fails is it made again, with each part isolated.
    pub fn commit(&mut self, jobs: &mut [Box<dyn Commit>]) -> Result<()> {
        let began = Instant::now();
        let witness = began >= self.next_witness;
        let mut failed_within = false;
        let together = self.transact(witness, |batch, notes| {
            let added = add_together(batch, notes, jobs);
            failed_within = added.is_err();
            added
        });
        if !failed_within || !self.store.is_connected() {
            return together;
        }
        let was_slow = began.elapsed() >= SLOW_FAILURE;
        let mut refused = 0;
        self.transact(false, |batch, notes| {
            if was_slow {
                batch.store.shorten_lock_waits()?;
            }
            refused = add_notes_apart(batch, notes)?;
            add_jobs_apart(batch, jobs)
        })?;
        COUNTS.entries_lost.inc_by(refused);
        Ok(())
    }

    /// `work` must add the backlog's notes, which it is given.
    fn transact(
        &mut self,
        witness: bool,
        work: impl FnOnce(&mut Batch<'_>, &[PreparedEntry]) -> Result<()>,
    ) -> Result<()> {
        let Self {
            store,
            signer,
            run,
            head,
            backlog,
            doubt,
            witnessed,
            next_witness,
            ..
        } = self;
        let began = Instant::now();
        let (needs_lease, appended) = store.transaction(|store| {
            // This waits for the run's last transaction to end, one way or the other.
            store.renew(run)?;
            if doubt.is_some() {
                let stored = store.head(run)?;
                if let Some(committed) = doubt.take().filter(|doubt| doubt.head == stored) {
                    backlog.clear_of(&committed);
                    (*head, backlog.amends) = (committed.head, committed.amends);
                }
            }
            let mut batch = Batch::after(*head, store, run, signer);
            if witness {
                *next_witness = began + WITNESS_EVERY;
                let newest = store.last_run_of_actions()?;
                if let Some(of) = newest.filter(|it| Some(&it.run) != witnessed.as_ref()) {
                    *witnessed = Some(of.run.clone());
                    backlog
                        .notes
                        .push(PreparedEntry::of(&Record::Witness { of }, batch.now)?);
                }
            }
            backlog
                .amends
                .iter()
                .chain(&backlog.abandoned)
                .try_for_each(|amend| amend(&mut batch))?;
            if backlog.lost > 0 {
                batch.append(Record::Lost {
                    count: backlog.lost,
                })?;
            }
            work(&mut batch, &backlog.notes)?;
            let sealed = batch.seal()?;
            *doubt = Some(UnconfirmedCommit {
                head: sealed.head,
                notes: backlog.notes.len(),
                abandoned: backlog.abandoned.len(),
                lost: backlog.lost,
                amends: sealed.amends,
            });
            Ok((sealed.needs_lease, sealed.appended))
        })?;
        appended.iter().for_each(|record| COUNTS.saw(record));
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

fn add_together(
    batch: &mut Batch<'_>,
    notes: &[PreparedEntry],
    jobs: &mut [Box<dyn Commit>],
) -> Result<()> {
    notes.iter().try_for_each(|note| batch.add(note))?;
    jobs.iter_mut().try_for_each(|job| job.apply(batch))?;
    batch.write()
}

/// Halves the notes until it finds those that the store refuses, which would otherwise fail every
/// later commit. Each is counted as lost, and it returns how many. A store that refuses that entry
/// too fails the commit, and all the notes are kept.
fn add_notes_apart(batch: &mut Batch<'_>, notes: &[PreparedEntry]) -> Result<u64> {
    let Err(error) = batch.isolate(|batch| notes.iter().try_for_each(|note| batch.add(note)))?
    else {
        return Ok(0);
    };
    if notes.len() > 1 {
        let (first, second) = notes.split_at(notes.len() / 2);
        return Ok(add_notes_apart(batch, first)? + add_notes_apart(batch, second)?);
    }
    batch.append(Record::Lost { count: 1 })?;
    batch.write()?;
    tracing::error!("the store refused an entry, which is counted as lost: {error}");
    Ok(1)
}

fn add_jobs_apart(batch: &mut Batch<'_>, jobs: &mut [Box<dyn Commit>]) -> Result<()> {
    let mut waited = Duration::ZERO;
    for job in jobs {
        let began = Instant::now();
        let Err(error) = batch.isolate(|batch| job.apply(batch))? else {
            continue;
        };
        // When job after job waits in vain, the store is locked, and the rest need not wait too.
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
