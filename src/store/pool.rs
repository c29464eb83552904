//! The store, for async code.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use super::{Location, Store, postgres};
use crate::model::RunId;

const CONNECTIONS: usize = 4;
/// A file tells nobody when it changes.
const POLL_FILE: Duration = Duration::from_millis(50);
/// All that a missed notification costs.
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
pub(crate) struct Pool(Arc<Shared>);

struct Shared {
    location: Location,
    idle: Mutex<Vec<Store>>,
    turns: Arc<Semaphore>,
}

impl Pool {
    pub fn beside(store: &Store) -> Self {
        Self(Arc::new(Shared {
            location: store.location.clone(),
            idle: Mutex::default(),
            turns: Arc::new(Semaphore::new(CONNECTIONS)),
        }))
    }

    pub fn decision_signal(&self, run: &RunId) -> DecisionSignal {
        let notified = Arc::default();
        let poll = match &self.0.location {
            Location::File(_) => POLL_FILE,
            Location::Server(address) => {
                tokio::spawn(postgres::listen(
                    Arc::clone(address),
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
        let shared = Arc::clone(&self.0);
        let turn = Arc::clone(&shared.turns).acquire_owned().await?;
        tokio::task::spawn_blocking(move || {
            let idle = shared.idle.lock().pop();
            let store = idle.map_or_else(|| Store::connect(shared.location.clone()), Ok)?;
            let result = work(&store);
            shared.idle.lock().push(store);
            drop(turn);
            result
        })
        .await?
    }
}
