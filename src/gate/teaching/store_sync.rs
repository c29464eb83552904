//! Keeps a gate's copy of the rules that are taught in the store up to date.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::rules::LiveRules;
use crate::store::Store;
use crate::system::StateDir;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// If the store takes longer to answer, a request is judged by the cached rules.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const CLOSE_WAIT: Duration = Duration::from_millis(200);

/// The rules as they were last read from the store.
#[derive(Default)]
struct CachedRules {
    /// None once the gate has stopped.
    store: Mutex<Option<Store>>,
    text: Mutex<Arc<str>>,
    /// The store has not answered, so no request waits for it until it does.
    is_overdue: AtomicBool,
}

/// Dropping it tells the request that waits for it to go on.
type Waiter = Sender<()>;

/// Dropping it closes the connection. SQLite moves its log into the ledger's file only when the
/// last one closes, and a thread that outlives the gate would never close its own.
pub(crate) struct StoreSync(Arc<CachedRules>);

impl Drop for StoreSync {
    fn drop(&mut self) {
        if let Some(mut store) = self.0.store.try_lock_for(CLOSE_WAIT) {
            *store = None;
        }
    }
}

/// Puts the store's rules in force, now and whenever they change.
pub(crate) fn follow_store(
    rules: &LiveRules,
    store: &Store,
    state: &StateDir,
) -> Result<StoreSync> {
    let is_shared = store.is_shared(state);
    let store = store.connect_again()?;
    let cached = Arc::new(CachedRules::default());
    let version = cached.update(&store, 0)?;
    *cached.store.lock() = Some(store);
    let store_sync = StoreSync(Arc::clone(&cached));
    let (waiters, queue) = mpsc::channel();
    let polled = Arc::clone(&cached);
    let thread = std::thread::Builder::new().name("taught".into());
    thread.spawn(move || polled.poll(version, &queue))?;
    let text = move || {
        // With the state folder's own store, rules are taught in the file, so polling is enough.
        if is_shared {
            cached.catch_up(&waiters);
        }
        Arc::clone(&cached.text.lock())
    };
    let loaded = rules.follow_store(Box::new(text));
    loaded.context("the rules that are taught in the store do not load")?;
    Ok(store_sync)
}

impl CachedRules {
    /// Returns once a query that began after this call has ended.
    fn catch_up(&self, waiters: &Sender<Waiter>) {
        let (waiter, done) = mpsc::channel();
        if self.is_overdue.load(Ordering::Relaxed) || waiters.send(waiter).is_err() {
            return;
        }
        let waited = tokio::task::block_in_place(|| done.recv_timeout(LONGEST_WAIT));
        if waited == Err(RecvTimeoutError::Timeout) {
            self.is_overdue.store(true, Ordering::Relaxed);
        }
    }

    /// One query serves all the requests that are waiting. Ends when the gate has stopped.
    fn poll(&self, mut version: i64, queue: &Receiver<Waiter>) {
        loop {
            let first = match queue.recv_timeout(POLL_INTERVAL) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            let waiting: Vec<_> = first.into_iter().chain(queue.try_iter()).collect();
            let updated = match &*self.store.lock() {
                Some(store) => self.update(store, version),
                None => return,
            };
            self.is_overdue.store(updated.is_err(), Ordering::Relaxed);
            match updated {
                Ok(newest) => version = newest,
                Err(error) => tracing::debug!("cannot read the taught rules: {error:#}"),
            }
            drop(waiting);
        }
    }

    /// Returns the version that it now has.
    fn update(&self, store: &Store, version: i64) -> Result<i64> {
        let Some((newest, text)) = store.taught_unless_at(version)? else {
            return Ok(version);
        };
        *self.text.lock() = text.into();
        Ok(newest)
    }
}
