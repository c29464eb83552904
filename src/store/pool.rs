//! Connections to the store for async code.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Notify;

use super::{Location, Store, postgres};
use crate::model::RunId;

const CONNECTIONS: usize = 4;
/// SQLite has no notifications, so it is polled often.
const POLL_FILE: Duration = Duration::from_millis(50);
/// The longest delay after a missed notification.
const POLL_SERVER: Duration = Duration::from_secs(2);

/// Tells a run when to look for decisions.
pub(crate) struct DecisionSignal {
    notified: Arc<Notify>,
    poll: Duration,
}

impl DecisionSignal {
    pub async fn wait(&self) {
        tokio::time::timeout(self.poll, self.notified.notified())
            .await
            .ok();
    }
}

#[derive(Clone)]
pub(crate) struct Pool {
    location: Location,
    /// Each slot connects on first use, so that its caller gets the error if that fails.
    slots: deadpool::unmanaged::Pool<Option<Store>>,
}

impl Pool {
    /// Opens further connections to the same store, as they are needed.
    pub fn for_store(store: &Store) -> Self {
        Self {
            location: store.location.clone(),
            slots: [const { None }; CONNECTIONS].into(),
        }
    }

    pub fn decision_signal(&self, run: &RunId) -> DecisionSignal {
        let notified = Arc::default();
        let poll = match &self.location {
            Location::File(_) => POLL_FILE,
            Location::Server(address) => {
                let address = Arc::clone(address);
                tokio::spawn(postgres::listen(
                    address,
                    run.clone(),
                    Arc::clone(&notified),
                ));
                POLL_SERVER
            }
        };
        DecisionSignal { notified, poll }
    }

    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut slot = self.slots.get().await?;
        let location = self.location.clone();
        tokio::task::spawn_blocking(move || {
            let store = slot.take().map_or_else(|| Store::connect(location), Ok)?;
            let result = work(&store);
            *slot = Some(store);
            result
        })
        .await?
    }
}
