//! Passes, holds or refuses.

mod admit;
mod answer;
mod connection_budget;
mod describe;
mod digest;
mod ending;
mod expiry;
mod held;
mod hold_registry;
mod judge;
mod messages;
mod plans;
mod queue;
mod record;
mod refusal;
mod reply_format;
mod responses;
pub(crate) mod reveal;
mod rules;
mod waiting;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::broadcast;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use plans::{Observation, StepError};
pub(crate) use record::{Permit, Route};
pub(crate) use refusal::Refusal;
pub(crate) use reply_format::ReplyFormat;

use crate::ledger::{Ledger, LedgerDown};
use crate::model::{
    GateSettings, Hold, Record, RunId, Task, TaskChange, TaskId, TaskState, WhilePending,
};
use crate::rules::LiveRules;
use crate::store::{Pool, TaskCommand};
use crate::upstream::Upstream;

/// How long a stopping gate waits for sites to answer what has already left.
const GRACE: Duration = Duration::from_secs(5);
/// How long it then waits for the outcomes of the rest to be noted.
const RECORDING: Duration = Duration::from_secs(1);
/// How long waiting pages then have to load their outcomes. One without scripts asks every 2 s.
const LAST_PAGES: Duration = Duration::from_secs(3);

pub(crate) struct Gate {
    judge: Arc<judge::Judge>,
    while_pending: Option<WhilePending>,
    ledger: Ledger,
    upstream: Upstream,
    queue: Arc<watch::Watch>,
    registry: Mutex<hold_registry::HoldRegistry<Arc<held::Held>>>,
    connection_budget: connection_budget::ConnectionBudget,
    responses: responses::ResponseChecks,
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
    NeedsHuman(Arc<Task>),
    /// The rules were reloaded, or could not be.
    Rules(String),
}

pub(crate) struct Setup {
    pub rules: LiveRules,
    /// In place of what the rules say.
    pub while_pending: Option<WhilePending>,
    pub read_only: bool,
    pub ledger: Ledger,
    pub store: Pool,
    pub upstream: Upstream,
}

impl Gate {
    pub async fn start(setup: Setup) -> anyhow::Result<Arc<Self>> {
        setup.ledger.commit(queue::end_holds_of_dead_runs).await?;
        let notices = broadcast::Sender::new(4096);
        let gate = Arc::new(Self {
            judge: Arc::new(judge::Judge::new(
                setup.rules,
                plans::Plans::new(setup.ledger.clone()),
                setup.read_only,
                notices.clone(),
            )),
            while_pending: setup.while_pending,
            queue: watch::Watch::start(setup.store, setup.ledger.run().clone()),
            ledger: setup.ledger,
            upstream: setup.upstream,
            registry: Mutex::default(),
            connection_budget: connection_budget::ConnectionBudget::default(),
            responses: responses::ResponseChecks::default(),
            notices,
            stopping: CancellationToken::new(),
            in_flight: TaskTracker::new(),
        });
        gate.watch_rules()?;
        Ok(gate)
    }

    fn settings(&self) -> GateSettings {
        let settings = self.judge.rules.policy().settings();
        GateSettings {
            while_pending: self.while_pending.unwrap_or(settings.while_pending),
            ..settings
        }
    }

    /// Pauses an active task's writes until a person resumes it, and tells the approvers.
    pub async fn call_person(&self, task: TaskId, reason: String) -> anyhow::Result<Task> {
        Ok(self.stop_task(task, TaskChange::CallPerson, reason).await?)
    }

    async fn stop_task(
        &self,
        task: TaskId,
        change: TaskChange,
        reason: String,
    ) -> Result<Task, LedgerDown> {
        let order = TaskCommand {
            change,
            by: None,
            reason: Some(reason),
        };
        let call = self.ledger.commit_in_time(move |batch| {
            let before = batch.store.task(&task)?;
            let mut actions = Vec::new();
            let after = batch
                .store
                .apply_command(&task, &order, &mut actions)?
                .unwrap_or_else(|refused| refused.task);
            for action in actions {
                batch.append(Record::Action(action))?;
            }
            Ok((before.state == TaskState::Active, after))
        });
        let (is_news, task) = call.await?;
        if is_news {
            self.notices
                .send(Notice::NeedsHuman(Arc::new(task.clone())))
                .ok();
        }
        Ok(task)
    }

    pub fn run(&self) -> &RunId {
        self.ledger.run()
    }

    /// Returns once all that has been noted is on disk.
    pub async fn flush(&self) -> Result<(), LedgerDown> {
        self.ledger.commit_in_time(|_| Ok(())).await
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.notices.subscribe()
    }

    /// Refuses what comes next, interrupts the holds, tells each client whose site has not answered
    /// that the outcome is unknown, and closes the run's chain.
    pub async fn stop(&self) -> anyhow::Result<()> {
        self.stopping.cancel();
        self.in_flight.close();
        timeout(GRACE, self.in_flight.wait()).await.ok();
        self.upstream.give_up();
        timeout(RECORDING, self.in_flight.wait()).await.ok();
        let (closed, _) = tokio::join!(self.ledger.close(), timeout(LAST_PAGES, self.pages_told()));
        Ok(closed?)
    }
}
