//! The store, for async code.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::Store;

const CONNECTIONS: usize = 4;

#[derive(Clone)]
pub(crate) struct Pool(Arc<Shared>);

struct Shared {
    path: PathBuf,
    idle: Mutex<Vec<Store>>,
    turns: Arc<Semaphore>,
}

impl Pool {
    pub fn beside(store: &Store) -> Self {
        Self(Arc::new(Shared {
            path: store.path.clone(),
            idle: Mutex::default(),
            turns: Arc::new(Semaphore::new(CONNECTIONS)),
        }))
    }

    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = Arc::clone(&self.0);
        let turn = Arc::clone(&shared.turns).acquire_owned().await?;
        tokio::task::spawn_blocking(move || {
            let idle = shared.idle.lock().pop();
            let store = idle.map_or_else(|| Store::at(&shared.path), Ok)?;
            let result = work(&store);
            shared.idle.lock().push(store);
            drop(turn);
            result
        })
        .await?
    }
}
