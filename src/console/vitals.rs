//! Whether the store answers and the ledger can be written.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::gate::Gate;
use crate::model::{HoldState, RunId};
use crate::store::{Pool, Store};

const PATIENCE: Duration = Duration::from_secs(2);
/// Anyone may ask, so a reading is shared for this long.
const FRESH: Duration = Duration::from_secs(1);

pub(super) struct Health {
    store: Pool,
    gate: Option<Arc<Gate>>,
    last: Mutex<Option<(Instant, Reading)>>,
}

#[derive(Clone, Copy)]
pub(super) struct Reading {
    /// None if the store does not answer.
    pub queue: Option<Queue>,
    /// None for a console alone.
    pub ledger_up: Option<bool>,
    pub stopping: bool,
}

/// A gate's own pending holds, or all in the store for a console alone.
#[derive(Clone, Copy)]
pub(super) struct Queue {
    pub pending: usize,
    pub oldest: Option<Timestamp>,
}

impl Health {
    pub fn new(store: Pool, gate: Option<Arc<Gate>>) -> Self {
        let last = Mutex::default();
        Self { store, gate, last }
    }

    pub async fn read(&self) -> Reading {
        let mut last = self.last.lock().await;
        let reading = match *last {
            Some((taken, reading)) if taken.elapsed() < FRESH => reading,
            _ => {
                let reading = self.take().await;
                *last = Some((Instant::now(), reading));
                reading
            }
        };
        Reading {
            stopping: self.gate.as_deref().is_some_and(Gate::is_stopping),
            ..reading
        }
    }

    async fn take(&self) -> Reading {
        let run = self.gate.as_ref().map(|gate| gate.run().clone());
        let queue = timeout(PATIENCE, self.store.call(move |store| queue(store, run)));
        let ledger_up = async {
            let flushed = timeout(PATIENCE, self.gate.as_ref()?.flush()).await;
            Some(matches!(flushed, Ok(Ok(()))))
        };
        let (queue, ledger_up) = tokio::join!(queue, ledger_up);
        Reading {
            queue: queue.ok().and_then(Result::ok),
            ledger_up,
            stopping: false,
        }
    }
}

fn queue(store: &Store, run: Option<RunId>) -> anyhow::Result<Queue> {
    let mut holds = match run {
        Some(run) => store.open_holds(&run)?,
        None => store.pending_holds()?,
    };
    holds.retain(|hold| hold.state == HoldState::Pending);
    Ok(Queue {
        pending: holds.len(),
        oldest: holds.iter().map(|hold| hold.created).min(),
    })
}

impl Reading {
    /// In fixed words, since the store's own error may name its host or its path.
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
