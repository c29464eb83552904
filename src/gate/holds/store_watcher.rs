//! Watches the store, while this run has holds, for decisions and for requests to reveal a value.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::gate::reveal;
use crate::model::{HoldId, RunId};
use crate::store::{Pool, Store};
use crate::upstream::Subject;

/// How long to wait before trying a store that failed.
pub(super) const RETRY: Duration = Duration::from_millis(500);

pub(super) struct StoreWatcher {
    run: RunId,
    holds: Mutex<HashMap<HoldId, (Arc<Notify>, Subject)>>,
    hold_added: Notify,
}

impl StoreWatcher {
    pub fn start(store: Pool, run: RunId) -> Arc<Self> {
        let watcher = Arc::new(Self {
            run,
            holds: Mutex::default(),
            hold_added: Notify::new(),
        });
        tokio::spawn(Arc::clone(&watcher).poll(store));
        watcher
    }

    /// Returns what is notified when the store has a decision for the hold.
    pub fn add(&self, id: HoldId, subject: Subject) -> Arc<Notify> {
        let decided = Arc::default();
        self.holds
            .lock()
            .insert(id, (Arc::clone(&decided), subject));
        self.hold_added.notify_one();
        decided
    }

    pub fn remove(&self, id: &HoldId) {
        self.holds.lock().remove(id);
    }

    async fn poll(self: Arc<Self>, store: Pool) {
        let mut decision_signal = None;
        loop {
            while self.holds.lock().is_empty() {
                self.hold_added.notified().await;
            }
            // A gate that never holds anything needs no connection for it.
            decision_signal
                .get_or_insert_with(|| store.decision_signal(&self.run))
                .wait()
                .await;
            let watcher = Arc::clone(&self);
            if let Err(error) = store.call(move |store| watcher.check(store)).await {
                tracing::warn!("cannot read decisions from the store: {error:#}");
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    fn check(&self, store: &Store) -> anyhow::Result<()> {
        let waiting = store.waiting_holds(&self.run)?;
        for (id, (decided, _)) in self.holds.lock().iter() {
            // A hold that was added after the query is woken too, and just goes on waiting.
            if !waiting.contains(id) {
                decided.notify_one();
            }
        }
        for request in store.open_reveals(&self.run)? {
            let held = self.holds.lock().get(&request.hold).cloned();
            let subject = held.as_ref().map(|(_, subject)| subject);
            // An empty answer tells the approver that it failed, and closes the request.
            let answer = reveal::answer(&request, subject).unwrap_or_default();
            store.answer_reveal(request.id, &answer)?;
        }
        Ok(())
    }
}
