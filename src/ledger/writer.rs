//! Group commit: one thread writes all that is waiting in one transaction.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::batch::Amend;
use super::chain_writer::ChainWriter;
use super::job::{Commit, Job};
use super::spill::{Spill, Tail, recover};
use super::{Batch, PreparedEntry, Signer};
use crate::model::{Record, RunId, Start};
use crate::store::Store;
use crate::system::StateDir;
use crate::system::metrics::COUNTS;

/// How long a note waits for others to share its commit.
const LINGER: Duration = Duration::from_millis(10);
/// The same, after a commit of at least `MANY`: fewer and larger commits cost less.
const LINGER_WHEN_BUSY: Duration = Duration::from_millis(50);
const MANY: usize = 32;
const RETRY: Duration = Duration::from_millis(250);
/// Reads and refusals kept in memory while the store is out of reach. The rest are counted.
const MOST_NOTES: usize = 50_000;

#[derive(Clone, Debug, thiserror::Error)]
#[error("the ledger cannot be written: {0}")]
pub(crate) struct LedgerDown(pub(super) Arc<str>);

impl From<anyhow::Error> for LedgerDown {
    fn from(error: anyhow::Error) -> Self {
        Self(error.to_string().into())
    }
}

/// A run's end of the ledger.
#[derive(Clone)]
pub(crate) struct Ledger(Arc<Shared>);

struct Shared {
    run: RunId,
    queue: Mutex<Queue>,
    wake: Condvar,
}

#[derive(Default)]
struct Queue {
    abandoned: Vec<Amend>,
    notes: Vec<PreparedEntry>,
    /// Notes that the writer has taken and not yet committed.
    taken: usize,
    lost: u64,
    commits: Vec<Box<dyn Commit>>,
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

    /// Records soon. If the store stays out of reach, the note may be counted as lost.
    pub fn append_lossy(&self, record: Record) {
        self.push_note(record, MOST_NOTES);
    }

    /// Records soon, and is kept however long that takes. For the outcomes of committed requests,
    /// which are few, since nothing more is committed while the store is out of reach.
    pub fn append_retained(&self, record: Record) {
        self.push_note(record, usize::MAX);
    }

    /// Runs `amend` in the next commit, ahead of every note, such as that of the refusal it explains.
    pub(super) fn amend_first(&self, amend: Amend) {
        self.0.queue.lock().abandoned.push(amend);
        self.0.wake.notify_one();
    }

    fn push_note(&self, record: Record, most: usize) {
        COUNTS.saw(&record);
        let draft = PreparedEntry::of(&record, jiff::Timestamp::now());
        let mut queue = self.0.queue.lock();
        match draft {
            Ok(draft) if queue.notes.len() + queue.taken < most => queue.notes.push(draft),
            _ => {
                queue.lost += 1;
                COUNTS.entries_lost.inc();
            }
        }
        if queue.notes.len() == 1 {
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
    /// notes are left in the state folder, and the error says so.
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
        let job = Box::new(Job {
            work,
            result: None,
            reply,
        });
        {
            let mut queue = self.0.queue.lock();
            if queue.closed {
                drop(job);
            } else {
                queue.commits.push(job);
                queue.closed = last;
                self.0.wake.notify_one();
            }
        }
        answer
            .await
            .unwrap_or_else(|_| Err(LedgerDown("the gate is stopping".into())))
    }
}

fn write_until_closed(mut chain_writer: ChainWriter, mut spill: Spill, shared: &Shared) {
    let (mut is_down, mut linger) = (false, LINGER);
    loop {
        let (mut commits, closed) = {
            let mut queue = shared.queue.lock();
            queue.taken = chain_writer.backlog.notes.len();
            let is_idle = |queue: &mut Queue| {
                queue.commits.is_empty() && queue.notes.is_empty() && queue.abandoned.is_empty()
            };
            match chain_writer.renew_every() {
                _ if is_down => {}
                Some(pause) => drop(shared.wake.wait_while_for(&mut queue, is_idle, pause)),
                None => shared.wake.wait_while(&mut queue, is_idle),
            }
            let pause = if is_down { RETRY } else { linger };
            shared
                .wake
                .wait_while_for(&mut queue, |queue| queue.commits.is_empty(), pause);
            chain_writer.backlog.abandoned.append(&mut queue.abandoned);
            chain_writer.backlog.notes.append(&mut queue.notes);
            chain_writer.backlog.lost += std::mem::take(&mut queue.lost);
            queue.taken = chain_writer.backlog.notes.len();
            linger = if queue.taken < MANY {
                LINGER
            } else {
                LINGER_WHEN_BUSY
            };
            (std::mem::take(&mut queue.commits), queue.closed)
        };
        if closed {
            chain_writer.witness_next_commit();
        }
        let mut committed = chain_writer.commit(&mut commits).map_err(LedgerDown::from);
        match &committed {
            Ok(()) if is_down => tracing::warn!("the ledger can be written again"),
            Err(error) if !is_down => {
                tracing::error!("{error}; only plain reads pass until it can")
            }
            _ => {}
        }
        is_down = committed.is_err();
        let tails = chain_writer.tails();
        if closed {
            committed = committed.map_err(|error| leave_behind(&mut spill, &tails, error));
        } else {
            // Each retry tries this again, and the outage has been reported.
            spill.set_counts(&tails).ok();
        }
        let finish = || {
            commits
                .into_iter()
                .for_each(|commit| commit.finish(committed.clone()))
        };
        if closed {
            // The process may exit as soon as it hears, so tidy up first.
            if !is_down {
                spill.set_counts(&[]).ok();
            }
            drop((chain_writer, spill));
            return finish();
        }
        finish();
    }
}

/// Saves what a stopping gate could not record, and adds to the error what became of it.
fn leave_behind(spill: &mut Spill, tails: &[Tail<'_>], error: LedgerDown) -> LedgerDown {
    let Some(count) = tails.first().map(Tail::count) else {
        return error;
    };
    let folder = spill.folder.display().to_string();
    let later = "for the next gate, `log`, `export` or `verify` to add";
    let fate = match spill.set_counts(tails).map(|()| spill.write_entries(tails)) {
        Ok(Ok(())) => format!("they are kept in {folder} {later}"),
        Ok(Err(why)) => format!("only their number is kept in {folder} {later} ({why})"),
        Err(why) => format!("they are lost, since {folder} cannot be written either ({why:#})"),
    };
    LedgerDown(format!("{}; {count} entries are not in it, and {fate}", error.0).into())
}
