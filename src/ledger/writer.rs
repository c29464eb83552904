//! Group commit: one thread writes all that is waiting in one transaction.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::backlog::Backlog;
use super::batch::Correction;
use super::chain_writer::ChainWriter;
use super::job::{Call, Job};
use super::spill::{Spill, Tail, recover};
use super::{Batch, Signer, UnchainedEntry};
use crate::model::{Record, RunId, Start};
use crate::store::Store;
use crate::system::StateDir;
use crate::system::metrics::COUNTS;

/// How long an entry waits for others to share its commit.
const LINGER: Duration = Duration::from_millis(10);
/// The same, after a commit of at least `MANY`: fewer and larger commits cost less.
const LINGER_WHEN_BUSY: Duration = Duration::from_millis(50);
const MANY: usize = 32;
const RETRY: Duration = Duration::from_millis(250);
/// Reads and refusals kept in memory while the store is out of reach. The rest are counted.
const MOST_QUEUED: usize = 50_000;

#[derive(Clone, Debug, thiserror::Error)]
#[error("the ledger cannot be written: {0}")]
pub(crate) struct LedgerDown(pub(super) Arc<str>);

impl From<anyhow::Error> for LedgerDown {
    fn from(error: anyhow::Error) -> Self {
        Self(error.to_string().into())
    }
}

/// A run's handle for writing to the ledger.
#[derive(Clone)]
pub(crate) struct Ledger(Arc<Shared>);

struct Shared {
    run: RunId,
    queue: Mutex<Queue>,
    wake: Condvar,
}

#[derive(Default)]
struct Queue {
    abandoned: Vec<Correction>,
    entries: Vec<UnchainedEntry>,
    /// Entries that the writer has taken and not yet committed.
    taken: usize,
    lost: u64,
    jobs: Vec<Box<dyn Job>>,
    closed: bool,
}

impl Ledger {
    pub fn start(store: Store, state: &StateDir, signer: Signer, start: Start) -> Result<Self> {
        // Past a limit on file size a commit should fail, as on a full disk, and not end the gate.
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
        recover(&store, state)?;
        let chain_writer = ChainWriter::start(store, signer, start)?;
        let spill = Spill::new(state, chain_writer.run.clone());
        let shared = Arc::new(Shared {
            run: chain_writer.run.clone(),
            queue: Mutex::default(),
            wake: Condvar::new(),
        });
        let ledger = Self(Arc::clone(&shared));
        std::thread::Builder::new()
            .name("ledger".into())
            .spawn(move || write_until_closed(chain_writer, spill, &shared))?;
        Ok(ledger)
    }

    pub fn run(&self) -> &RunId {
        &self.0.run
    }

    /// Queues an entry. If the store stays unreachable, the entry may be counted as lost.
    pub fn append_lossy(&self, record: Record) {
        self.enqueue(record, MOST_QUEUED);
    }

    /// Queues an entry that is kept until it is stored. This is for the outcomes of committed
    /// requests, which are few, since no more are committed while the store is unreachable.
    pub fn append_retained(&self, record: Record) {
        self.enqueue(record, usize::MAX);
    }

    /// Runs `correction` in the next commit, ahead of every entry, including the refusal that it
    /// explains.
    pub(super) fn correct_first(&self, correction: Correction) {
        self.0.queue.lock().abandoned.push(correction);
        self.0.wake.notify_one();
    }

    fn enqueue(&self, record: Record, most: usize) {
        COUNTS.saw(&record);
        let entry = UnchainedEntry::now(record);
        let mut queue = self.0.queue.lock();
        if queue.entries.len() + queue.taken < most {
            queue.entries.push(entry);
        } else {
            queue.lost += 1;
            COUNTS.entries_lost.inc();
        }
        if queue.entries.len() == 1 {
            self.0.wake.notify_one();
        }
    }

    /// Runs `work` in a transaction, and returns only once that is on disk. If other work in the
    /// transaction fails, `work` is rolled back and run again, so it must change only the batch.
    pub async fn commit<T: Send + 'static>(
        &self,
        work: impl FnMut(&mut Batch<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T, LedgerDown> {
        self.submit(work, false).await
    }

    /// Ends the run's chain. Nothing is recorded afterwards. If the store is out of reach, the
    /// entries are left in the state folder, and the error says so.
    pub async fn close(&self) -> Result<(), LedgerDown> {
        let end = |batch: &mut Batch<'_>| {
            batch.append(Record::Close)?;
            batch.store.end_run(batch.run, batch.now)
        };
        self.submit(end, true).await
    }

    async fn submit<T: Send + 'static>(
        &self,
        work: impl FnMut(&mut Batch<'_>) -> Result<T> + Send + 'static,
        last: bool,
    ) -> Result<T, LedgerDown> {
        let (reply, answer) = oneshot::channel();
        let job = Box::new(Call {
            work,
            result: None,
            reply,
        });
        {
            let mut queue = self.0.queue.lock();
            if queue.closed {
                drop(job);
            } else {
                queue.jobs.push(job);
                queue.closed = last;
                self.0.wake.notify_one();
            }
        }
        answer
            .await
            .unwrap_or_else(|_| Err(LedgerDown("the gate is stopping".into())))
    }
}

impl Shared {
    /// Waits until there is something to commit, or the lease needs renewing.
    fn wait_for_work(&self, writer: &ChainWriter) {
        let is_idle = |queue: &mut Queue| {
            queue.jobs.is_empty() && queue.entries.is_empty() && queue.abandoned.is_empty()
        };
        let mut queue = self.queue.lock();
        queue.taken = writer.backlog.entries.len();
        match writer.renew_every() {
            Some(pause) => drop(self.wake.wait_while_for(&mut queue, is_idle, pause)),
            None => self.wake.wait_while(&mut queue, is_idle),
        }
    }

    /// Waits up to `pause` for a job, and moves the queued entries to the backlog. Returns the
    /// jobs, and whether they are the last.
    fn take_work(&self, backlog: &mut Backlog, pause: Duration) -> (Vec<Box<dyn Job>>, bool) {
        let mut queue = self.queue.lock();
        queue.taken = backlog.entries.len();
        self.wake
            .wait_while_for(&mut queue, |queue| queue.jobs.is_empty(), pause);
        backlog.abandoned.append(&mut queue.abandoned);
        backlog.entries.append(&mut queue.entries);
        backlog.lost += std::mem::take(&mut queue.lost);
        queue.taken = backlog.entries.len();
        (std::mem::take(&mut queue.jobs), queue.closed)
    }
}

fn write_until_closed(mut writer: ChainWriter, mut spill: Spill, shared: &Shared) {
    let mut is_down = false;
    let mut pause = LINGER;
    loop {
        if !is_down {
            shared.wait_for_work(&writer);
        }
        let (mut jobs, is_last) = shared.take_work(&mut writer.backlog, pause);
        let is_busy = writer.backlog.entries.len() >= MANY;
        if is_last {
            writer.witness_next_commit();
        }
        let committed = writer.commit(&mut jobs).map_err(LedgerDown::from);
        match &committed {
            Ok(()) if is_down => tracing::warn!("the ledger can be written again"),
            Err(error) if !is_down => {
                tracing::error!("{error}; only plain reads pass until it can")
            }
            _ => {}
        }
        is_down = committed.is_err();
        pause = match committed {
            Err(_) => RETRY,
            Ok(()) if is_busy => LINGER_WHEN_BUSY,
            Ok(()) => LINGER,
        };
        if is_last {
            // The process may exit as soon as it has the answer, so clean up first.
            return finish(jobs, shut_down(spill, writer, committed));
        }
        // An error is ignored: each retry tries this again, and the outage has been reported.
        spill.set_counts(&writer.backlog.tails()).ok();
        finish(jobs, committed);
    }
}

fn finish(jobs: Vec<Box<dyn Job>>, committed: Result<(), LedgerDown>) {
    for job in jobs {
        job.finish(committed.clone());
    }
}

/// Releases the lease and the spill files, after saving what the last commit could not record.
fn shut_down(
    mut spill: Spill,
    writer: ChainWriter,
    committed: Result<(), LedgerDown>,
) -> Result<(), LedgerDown> {
    committed.map_err(|error| spill_backlog(&mut spill, &writer.backlog.tails(), error))?;
    spill.set_counts(&[]).ok();
    Ok(())
}

/// Saves what a stopping gate could not record, and adds to the error what became of it.
fn spill_backlog(spill: &mut Spill, tails: &[Tail<'_>], error: LedgerDown) -> LedgerDown {
    let Some(count) = tails.first().map(Tail::count) else {
        return error;
    };
    let folder = spill.folder.display().to_string();
    let later = "for the next gate, `log`, `export` or `verify` to add";
    let result = match spill.set_counts(tails).map(|()| spill.write_entries(tails)) {
        Ok(Ok(())) => format!("they are kept in {folder} {later}"),
        Ok(Err(why)) => format!("only their number is kept in {folder} {later} ({why})"),
        Err(why) => format!("they are lost, since {folder} cannot be written either ({why:#})"),
    };
    LedgerDown(format!("{}; {count} entries are not in it, and {result}", error.0).into())
}
