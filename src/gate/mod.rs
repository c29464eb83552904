//! Passes, holds or refuses.

mod admit;
mod answer;
mod asker;
mod describe;
mod desk;
mod digest;
mod ending;
mod held;
mod judge;
mod messages;
mod queue;
mod record;
mod refusal;
mod seats;
mod waiting;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use asker::Asker;
pub(crate) use record::{Permit, Route};
pub(crate) use refusal::Refusal;

use crate::hold::Hold;
use crate::ledger::Ledger;
use crate::policy::{GateSettings, Policy};
use crate::store::Pool;
use crate::upstream::Upstream;

/// How long a stopping gate waits for sites to answer what has already left.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Gate {
    judge: Arc<judge::Judge>,
    settings: GateSettings,
    ledger: Ledger,
    upstream: Upstream,
    queue: Arc<queue::Queue>,
    desk: Mutex<desk::Desk<Arc<held::Held>>>,
    seats: seats::Seats,
    notices: broadcast::Sender<Notice>,
    stopping: CancellationToken,
    in_flight: TaskTracker,
}

/// What the people around a gate want to hear of.
#[derive(Clone, Debug)]
pub(crate) enum Notice {
    Held(Arc<Hold>),
    Overdue(Arc<Hold>),
    Ended(Arc<Hold>),
}

pub(crate) struct Setup {
    pub policy: Policy,
    pub settings: GateSettings,
    pub read_only: bool,
    pub ledger: Ledger,
    pub store: Pool,
    pub upstream: Upstream,
}

impl Gate {
    pub async fn start(setup: Setup) -> anyhow::Result<Arc<Self>> {
        setup.ledger.commit(queue::end_holds_of_dead_runs).await?;
        Ok(Arc::new(Self {
            judge: Arc::new(judge::Judge::new(setup.policy, setup.read_only)),
            settings: setup.settings,
            queue: queue::Queue::watch(setup.store, setup.ledger.run().clone()),
            ledger: setup.ledger,
            upstream: setup.upstream,
            desk: Mutex::default(),
            seats: seats::Seats::default(),
            notices: broadcast::Sender::new(4096),
            stopping: CancellationToken::new(),
            in_flight: TaskTracker::new(),
        }))
    }

    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.notices.subscribe()
    }

    /// Refuses what comes next, interrupts the holds, and closes the run's chain.
    pub async fn stop(&self) -> anyhow::Result<()> {
        self.stopping.cancel();
        self.in_flight.close();
        tokio::time::timeout(GRACE, self.in_flight.wait())
            .await
            .ok();
        Ok(self.ledger.close().await?)
    }
}
