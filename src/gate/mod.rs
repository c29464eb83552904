//! Judges each request, then passes, holds or refuses it.
//!
//! `admit.rs` is a request's path through the parts. Each part uses only those above it:
//!
//! | part | job |
//! |---|---|
//! | `tasks` | Pauses a task and tells the approvers. |
//! | `plans` | Keeps each task's plan and current step. |
//! | `follow_ups` | Remembers the request that should follow an approved one, such as after a redirect. |
//! | `asking` | Says when a request that no rule names is held instead of blocked. |
//! | `pages` | Keeps each task's recent HTML and JSON in memory. |
//! | `judge` | Gives a request its verdict, its ledger facts and its card. |
//! | `recorder` | Records passes and refusals, and counts the requests in flight. |
//! | `responses` | Checks each response: counts failures and detects an expired login. |
//! | `confirmations` | Withdraws a rule that was taught for a confirmation page, if none follows. |
//! | `screening` | Judges a request, and then lets `responses` and `confirmations` refuse it. |
//! | `sender` | Sends a permitted request, between its snapshots. |
//! | `holds` | Keeps a request until a person decides or its turn comes, and answers its clients meanwhile. |

mod admit;
mod answer;
mod asking;
#[cfg(compile_fail)]
mod compile_fail;
mod confirmations;
mod follow_ups;
mod holds;
mod judge;
mod pages;
mod plans;
mod recorder;
mod refusal;
mod reply_format;
mod responses;
pub(crate) mod reveal;
mod screening;
mod sender;
mod snapshots;
mod tasks;
pub(crate) mod teaching;
mod tee;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::broadcast;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub(crate) use plans::{Observation, StepError};
pub(crate) use refusal::Refusal;
pub(crate) use reply_format::ReplyFormat;

use crate::ledger::{Ledger, LedgerDown};
use crate::model::{Hold, Origin, RunId, Task, TaskId, WhilePending};
use crate::policy::HostPattern;
use crate::rules::LiveRules;
use crate::store::Pool;
use crate::system::StateDir;
use crate::upstream::Upstream;
use asking::Asking;
use confirmations::Confirmations;
use holds::{HeldRequests, HoldQueue, QuestionQueues};
use judge::Judge;
use plans::Plans;
use recorder::Recorder;
use responses::ResponseChecks;
use screening::Screening;
use sender::Sender;
use tasks::Tasks;

/// How long a stopping gate waits for sites to answer what was already sent.
const WAIT_FOR_SITES: Duration = Duration::from_secs(5);
/// How long it then waits for the outcomes of the rest to be recorded.
const WAIT_FOR_OUTCOMES: Duration = Duration::from_secs(1);
/// How long waiting pages then have to load their results. One without scripts polls every 2 s.
const WAIT_FOR_PAGES: Duration = Duration::from_secs(3);

pub(crate) struct Gate {
    pub tasks: Tasks,
    pub plans: Arc<Plans>,
    pub judge: Arc<Judge>,
    recorder: Arc<Recorder>,
    screening: Arc<Screening>,
    sender: Arc<Sender>,
    queue: Arc<HoldQueue>,
    questions: Arc<QuestionQueues>,
    held: Arc<HeldRequests>,
    only_hosts: Vec<HostPattern>,
    console_url: Arc<str>,
    notices: broadcast::Sender<Notice>,
    stopping: CancellationToken,
}

/// News for the terminal, webhooks and command hooks.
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
    /// Overrides the rules' setting.
    pub while_pending: Option<WhilePending>,
    pub read_only: bool,
    /// Empty for any host.
    pub only_hosts: Vec<HostPattern>,
    /// Holds what no rule names, unless the gate is read-only.
    pub ask: bool,
    pub ledger: Ledger,
    pub store: Pool,
    pub state: StateDir,
    pub upstream: Upstream,
    pub console_url: String,
}

impl Gate {
    pub async fn start(setup: Setup) -> anyhow::Result<Arc<Self>> {
        let ledger = setup.ledger;
        ledger.end_holds_of_dead_runs().await?;
        let notices = broadcast::Sender::new(4096);
        let stopping = CancellationToken::new();
        let tasks = Tasks::new(&ledger, &notices);
        let plans = Plans::new(&ledger, &tasks);
        let asking = Asking {
            is_on: setup.ask && !setup.read_only,
            follow_ups: Arc::default(),
        };
        let judge = Judge::new(setup.rules, setup.read_only, asking, &plans, &notices);
        judge.watch_rules(stopping.clone())?;
        let recorder = Recorder::new(&ledger, &judge, setup.while_pending);
        let responses = ResponseChecks::new(&ledger, &tasks, &judge);
        let sender = Sender::new(setup.upstream, &judge, &recorder, &responses);
        let queue = HoldQueue::start(setup.store.clone(), &plans, &recorder, &notices, &stopping);
        let screening = Arc::new(Screening {
            judge: Arc::clone(&judge),
            responses,
            confirmations: Confirmations::new(setup.store.clone(), setup.state),
        });
        let held = HeldRequests::new(setup.store.clone(), &screening, &recorder, &sender, &queue);
        let questions = QuestionQueues::new(judge.asking.is_on, setup.store, &recorder, &queue);
        Ok(Arc::new(Self {
            tasks,
            plans,
            judge,
            recorder,
            screening,
            sender,
            queue,
            questions,
            held,
            only_hosts: setup.only_hosts,
            console_url: setup.console_url.into(),
            notices,
            stopping,
        }))
    }

    /// Whether a request of the task was sent, and its waiting page has yet to show the result.
    pub fn has_page_awaiting_result(&self, task: &TaskId) -> bool {
        self.held.has_page_awaiting_result(task)
    }

    /// Whether `--only-host` allows the site.
    pub fn serves(&self, site: &Origin) -> bool {
        self.only_hosts.is_empty() || self.only_hosts.iter().any(|host| host.matches(site))
    }

    pub fn run(&self) -> &RunId {
        self.recorder.ledger.run()
    }

    /// Returns once all that has been appended to the ledger is on disk.
    pub async fn flush(&self) -> Result<(), LedgerDown> {
        recorder::flush(&self.recorder.ledger).await
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    pub fn is_http1_only(&self, site: &Origin) -> bool {
        self.sender.upstream.is_http1_only(site)
    }

    pub fn is_idle(&self) -> bool {
        self.recorder.in_flight.is_empty()
    }

    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.notices.subscribe()
    }

    /// Refuses what comes next, interrupts the holds, tells each client whose site has not answered
    /// that the outcome is unknown, and closes the run's chain.
    pub async fn stop(&self) -> anyhow::Result<()> {
        let in_flight = &self.recorder.in_flight;
        self.stopping.cancel();
        in_flight.close();
        timeout(WAIT_FOR_SITES, in_flight.wait()).await.ok();
        self.sender.upstream.give_up();
        timeout(WAIT_FOR_OUTCOMES, in_flight.wait()).await.ok();
        let pages = timeout(WAIT_FOR_PAGES, self.held.wait_for_pages());
        let (closed, _) = tokio::join!(self.recorder.ledger.close(), pages);
        Ok(closed?)
    }
}
