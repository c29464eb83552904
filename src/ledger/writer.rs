//! Group commit: one thread writes all that is waiting in one transaction.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::{Claim, Entry, Head, Previous, Record, Signer, Start};
use crate::id::RunId;
use crate::metrics::COUNTS;
use crate::store::{Lease, Store};

/// How long a note waits for others to share its commit.
const LINGER: Duration = Duration::from_millis(10);
const RETRY: Duration = Duration::from_millis(250);
/// Reads and refusals kept in memory while the store is out of reach. The rest are counted.
const MOST_NOTES: usize = 50_000;

#[derive(Clone, Debug, thiserror::Error)]
#[error("the ledger cannot be written: {0}")]
pub(crate) struct LedgerDown(Arc<str>);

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
    notes: Vec<(Timestamp, Record)>,
    /// Notes that the writer has taken and not yet committed.
    taken: usize,
    lost: u64,
    commits: Vec<Box<dyn Commit>>,
    closed: bool,
}

impl Ledger {
    pub fn start(store: Store, signer: Signer, mut start: Start) -> Result<Self> {
        // Past a limit on file size a commit should fail, as on a full disk, and not end the gate.
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
        let run = RunId::random();
        let lease = store.lease(&run)?;
        let mut writer = Writer {
            store,
            signer,
            run: run.clone(),
            head: Head::default(),
            in_doubt: false,
            _lease: lease,
        };
        writer.transact(|batch| {
            start.previous = batch
                .store
                .last_run()?
                .map(|(run, hash)| Previous { run, hash });
            batch.store.add_run(&run, &start, batch.now)?;
            batch.append(Record::Start(start))
        })?;
        let shared = Arc::new(Shared {
            run,
            queue: Mutex::default(),
            wake: Condvar::new(),
        });
        let ledger = Self(Arc::clone(&shared));
        std::thread::Builder::new()
            .name("ledger".into())
            .spawn(move || writer.serve(&shared))?;
        Ok(ledger)
    }

    pub fn run(&self) -> &RunId {
        &self.0.run
    }

    /// Records soon. If the store stays out of reach, the note may be counted as lost.
    pub fn note(&self, record: Record) {
        self.push_note(record, MOST_NOTES);
    }

    /// Records soon, and is kept however long that takes. For the outcomes of committed requests,
    /// which are few, since nothing more is committed while the store is out of reach.
    pub fn note_surely(&self, record: Record) {
        self.push_note(record, usize::MAX);
    }

    fn push_note(&self, record: Record, most: usize) {
        COUNTS.saw(&record);
        let mut queue = self.0.queue.lock();
        if queue.notes.len() + queue.taken >= most {
            queue.lost += 1;
            COUNTS.entries_lost.inc();
            return;
        }
        queue.notes.push((Timestamp::now(), record));
        if queue.notes.len() == 1 {
            self.0.wake.notify_one();
        }
    }

    /// Runs `work` in a transaction, and returns only once that is on disk.
    pub async fn commit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Batch<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T, LedgerDown> {
        self.submit(work, false).await
    }

    /// Ends the run's chain. Nothing is recorded afterwards.
    pub async fn close(&self) -> Result<(), LedgerDown> {
        let end = |batch: &mut Batch<'_>| {
            batch.append(Record::Close)?;
            batch.store.end_run(batch.run, batch.now)
        };
        self.submit(end, true).await
    }

    async fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Batch<'_>) -> Result<T> + Send + 'static,
        last: bool,
    ) -> Result<T, LedgerDown> {
        let (reply, answer) = oneshot::channel();
        let job = Box::new(Job {
            work: Some(work),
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

/// An open transaction.
pub(crate) struct Batch<'a> {
    pub store: &'a Store,
    pub run: &'a RunId,
    pub now: Timestamp,
    head: Head,
    last_entry: i64,
    last_request: Option<Timestamp>,
}

impl Batch<'_> {
    pub fn append(&mut self, record: Record) -> Result<()> {
        COUNTS.saw(&record);
        self.append_at(self.now, record)
    }

    fn append_at(&mut self, ts: Timestamp, record: Record) -> Result<()> {
        if matches!(record, Record::Request { .. }) {
            self.last_request = Some(ts);
        }
        let entry = Entry {
            ts,
            run: self.run.clone(),
            seq: self.head.seq + 1,
            record,
        };
        let body = serde_json::to_string(&entry)?;
        self.head = self.head.after(&body);
        self.last_entry = self.store.add_entry(&entry, &body, &self.head.hash)?;
        Ok(())
    }
}

trait Commit: Send {
    fn apply(&mut self, batch: &mut Batch<'_>) -> Result<()>;
    fn finish(self: Box<Self>, committed: Result<(), LedgerDown>);
}

struct Job<F, T> {
    work: Option<F>,
    result: Option<T>,
    reply: oneshot::Sender<Result<T, LedgerDown>>,
}

impl<F: FnOnce(&mut Batch<'_>) -> Result<T> + Send, T: Send> Commit for Job<F, T> {
    fn apply(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        self.result = self.work.take().map(|work| work(batch)).transpose()?;
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<(), LedgerDown>) {
        let Self { result, reply, .. } = *self;
        if let Some(result) = committed.map(|()| result).transpose() {
            reply.send(result).ok();
        }
    }
}

struct Writer {
    store: Store,
    signer: Signer,
    run: RunId,
    head: Head,
    /// A commit that reported failure may have reached the disk all the same.
    in_doubt: bool,
    _lease: Lease,
}

impl Writer {
    fn serve(mut self, shared: &Shared) {
        let (mut notes, mut lost) = (Vec::new(), 0);
        loop {
            let (mut commits, closed) = {
                let mut queue = shared.queue.lock();
                queue.taken = notes.len();
                while queue.commits.is_empty() && queue.notes.is_empty() && notes.is_empty() {
                    shared.wake.wait(&mut queue);
                }
                if queue.commits.is_empty() {
                    shared
                        .wake
                        .wait_for(&mut queue, if self.in_doubt { RETRY } else { LINGER });
                }
                notes.append(&mut queue.notes);
                queue.taken = notes.len();
                lost += std::mem::take(&mut queue.lost);
                (std::mem::take(&mut queue.commits), queue.closed)
            };
            let was_down = self.in_doubt;
            let committed = self
                .transact(|batch| {
                    for (ts, record) in &notes {
                        batch.append_at(*ts, record.clone())?;
                    }
                    if lost > 0 {
                        batch.append(Record::Lost { count: lost })?;
                    }
                    commits
                        .iter_mut()
                        .try_for_each(|commit| commit.apply(batch))
                })
                .map_err(|error| LedgerDown(error.to_string().into()));
            match &committed {
                Ok(()) => {
                    notes.clear();
                    lost = 0;
                    if was_down {
                        tracing::warn!("the ledger can be written again");
                    }
                }
                Err(error) if !was_down => {
                    tracing::error!("{error}; only plain reads pass until it can")
                }
                Err(_) => {}
            }
            let finish = || {
                commits
                    .into_iter()
                    .for_each(|commit| commit.finish(committed.clone()))
            };
            if closed {
                // The process may exit as soon as it hears, so tidy up first.
                drop(self);
                return finish();
            }
            finish();
        }
    }

    fn transact(&mut self, work: impl FnOnce(&mut Batch<'_>) -> Result<()>) -> Result<()> {
        let head = self.store.transaction(|store| {
            let stored = if self.in_doubt {
                store.head(&self.run)?
            } else {
                self.head
            };
            let head = if stored.seq > self.head.seq {
                stored
            } else {
                self.head
            };
            let mut batch = Batch {
                store,
                run: &self.run,
                now: Timestamp::now(),
                head,
                last_entry: 0,
                last_request: None,
            };
            work(&mut batch)?;
            if batch.head != head {
                // Small beside the sync, and it leaves no run with an unsigned tail.
                store.sign_entry(
                    batch.last_entry,
                    &self.signer.sign(&Claim::Checkpoint(&self.run, batch.head)),
                )?;
                store.set_head(&self.run, batch.head, batch.last_entry, batch.last_request)?;
            }
            Ok(batch.head)
        });
        self.in_doubt = head.is_err();
        self.head = head?;
        Ok(())
    }
}
