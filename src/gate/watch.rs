//! Watches the store, while this run has holds, for what approvers want of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use super::reveal;
use crate::model::{HoldId, RunId};
use crate::store::{Pool, Store};
use crate::upstream::Subject;

const RETRY: Duration = Duration::from_millis(500);
/// Memory for all held requests together.
pub(super) const HELD_MIB: usize = 128;

pub(super) struct Watch {
    run: RunId,
    holds: Mutex<HashMap<HoldId, (Arc<Notify>, Subject)>>,
    grew: Notify,
    pub room: Arc<Semaphore>,
}

impl Watch {
    pub fn start(store: Pool, run: RunId) -> Arc<Self> {
        let watch = Arc::new(Self {
            run,
            holds: Mutex::default(),
            grew: Notify::new(),
            room: Arc::new(Semaphore::new(HELD_MIB << 20)),
        });
        tokio::spawn(Arc::clone(&watch).poll(store));
        watch
    }

    /// Returns what is notified when the store has a decision for the hold.
    pub fn add(&self, id: HoldId, subject: Subject) -> Arc<Notify> {
        let decided = Arc::default();
        self.holds
            .lock()
            .insert(id, (Arc::clone(&decided), subject));
        self.grew.notify_one();
        decided
    }

    pub fn remove(&self, id: &HoldId) {
        self.holds.lock().remove(id);
    }

    async fn poll(self: Arc<Self>, store: Pool) {
        let mut decision_signal = None;
        loop {
            while self.holds.lock().is_empty() {
                self.grew.notified().await;
            }
            // A gate that never holds anything needs no connection for it.
            decision_signal
                .get_or_insert_with(|| store.decision_signal(&self.run))
                .wait()
                .await;
            let watch = Arc::clone(&self);
            if let Err(error) = store.call(move |store| watch.look(store)).await {
                tracing::warn!("cannot read decisions from the store: {error:#}");
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    fn look(&self, store: &Store) -> anyhow::Result<()> {
        let waiting = store.waiting_holds(&self.run)?;
        for (id, (decided, _)) in self.holds.lock().iter() {
            // One that is newer than the answer only looks for itself and goes on waiting.
            if !waiting.contains(id) {
                decided.notify_one();
            }
        }
        for question in store.open_reveals(&self.run)? {
            let held = self
                .holds
                .lock()
                .get(&question.hold)
                .map(|(_, subject)| subject.clone());
            // An empty answer tells the asker that it failed, and ends the question.
            store.answer_reveal(
                question.id,
                &reveal::answer(&question, held.as_ref()).unwrap_or_default(),
            )?;
        }
        Ok(())
    }
}
