//! Whether the store answers and the ledger can be written.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::gate::Gate;
use crate::model::{HoldState, RunId};
use crate::store::{Pool, Store};

const CHECK_TIMEOUT: Duration = Duration::from_secs(2);
/// Health needs no token, so a result is cached for this long to protect the store.
const CACHE_FOR: Duration = Duration::from_secs(1);

pub(super) struct Health {
    store: Pool,
    gate: Option<Arc<Gate>>,
    last: Mutex<Option<(Instant, HealthStatus)>>,
}

#[derive(Clone, Copy)]
pub(super) struct HealthStatus {
    /// None if the store does not answer.
    pub queue: Option<QueueStatus>,
    /// None for a console with no gate.
    pub ledger_up: Option<bool>,
    pub stopping: bool,
}

/// A gate's own pending holds, or all in the store for a console with no gate.
#[derive(Clone, Copy)]
pub(super) struct QueueStatus {
    pub pending: usize,
    pub oldest: Option<Timestamp>,
}

impl Health {
    pub fn new(store: Pool, gate: Option<Arc<Gate>>) -> Self {
        let last = Mutex::default();
        Self { store, gate, last }
    }

    pub async fn status(&self) -> HealthStatus {
        let mut last = self.last.lock().await;
        let mut status = match *last {
            Some((checked_at, status)) if checked_at.elapsed() < CACHE_FOR => status,
            _ => {
                let status = self.check().await;
                *last = Some((Instant::now(), status));
                status
            }
        };
        status.stopping = self.gate.as_deref().is_some_and(Gate::is_stopping);
        status
    }

    async fn check(&self) -> HealthStatus {
        let run = self.gate.as_ref().map(|gate| gate.run().clone());
        let queue = timeout(
            CHECK_TIMEOUT,
            self.store.call(move |store| queue(store, run)),
        );
        let ledger_up = async {
            let flushed = timeout(CHECK_TIMEOUT, self.gate.as_ref()?.flush()).await;
            Some(matches!(flushed, Ok(Ok(()))))
        };
        let (queue, ledger_up) = tokio::join!(queue, ledger_up);
        HealthStatus {
            queue: queue.ok().and_then(Result::ok),
            ledger_up,
            stopping: false,
        }
    }
}

fn queue(store: &Store, run: Option<RunId>) -> anyhow::Result<QueueStatus> {
    let mut holds = match run {
        Some(run) => store.open_holds(&run)?,
        None => store.pending_holds()?,
    };
    holds.retain(|hold| hold.state == HoldState::Pending);
    Ok(QueueStatus {
        pending: holds.len(),
        oldest: holds.iter().map(|hold| hold.created).min(),
    })
}

impl HealthStatus {
    /// The text is fixed, since the store's own error may name its host or its path.
    pub fn why_not_ready(&self) -> Option<&'static str> {
        if self.stopping {
            Some("The gate is stopping.")
        } else if self.queue.is_none() {
            Some("The store does not answer.")
        } else if self.ledger_up == Some(false) {
            Some("The ledger cannot be written.")
        } else {
            None
        }
    }
}
