//! What a held HTTP request shares with its clients: how far it has got, and who still waits.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::queue::QueuedHold;
use super::result::HoldResult;
use crate::model::{HoldId, RequestFacts, random_hex};
use crate::upstream::Outbound;

/// A waiting page that has not polled for this long has been closed.
const PAGE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct HeldRequest {
    pub id: HoldId,
    /// A secret that only the waiting page is given.
    pub ticket: String,
    /// From the last time that it was judged.
    facts: Mutex<Arc<RequestFacts>>,
    /// Not redacted.
    pub url: String,
    pub stage: watch::Sender<Stage>,
    /// The request, once the site has answered it with a 307 or 308.
    pub redirected: Mutex<Option<Arc<Outbound>>>,
    clients: watch::Sender<Clients>,
}

#[derive(Clone)]
pub(super) enum Stage {
    Recording,
    /// It waits behind a question, and approvers cannot see it yet.
    BehindQuestion,
    /// Its turn has come, and a rule passes it.
    Passing,
    Pending,
    Sending,
    Ended(Arc<HoldResult>),
}

#[derive(Clone, Copy, Default)]
struct Clients {
    connections: u32,
    /// When the waiting page counts as closed, unless it polls again.
    page_deadline: Option<Instant>,
}

impl Clients {
    fn open_page_deadline(self) -> Option<Instant> {
        self.page_deadline
            .filter(|deadline| *deadline > Instant::now())
    }
}

/// Counts one client as waiting on its connection, until it is dropped.
pub(super) struct ConnectionGuard<'a>(&'a watch::Sender<Clients>);

impl Drop for ConnectionGuard<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|clients| clients.connections -= 1);
    }
}

impl HeldRequest {
    pub fn new(facts: &Arc<RequestFacts>, url: String) -> Self {
        Self {
            id: HoldId::random(),
            ticket: random_hex::<16>(),
            facts: Mutex::new(Arc::clone(facts)),
            url,
            stage: watch::Sender::new(Stage::Recording),
            redirected: Mutex::default(),
            clients: watch::Sender::default(),
        }
    }

    pub fn facts(&self) -> Arc<RequestFacts> {
        Arc::clone(&self.facts.lock())
    }

    pub fn set_facts(&self, facts: Arc<RequestFacts>) {
        *self.facts.lock() = facts;
    }

    pub fn count_connection(&self) -> ConnectionGuard<'_> {
        self.clients.send_modify(|clients| clients.connections += 1);
        ConnectionGuard(&self.clients)
    }

    pub fn page_polled(&self) {
        self.clients
            .send_modify(|clients| clients.page_deadline = Some(Instant::now() + PAGE_TIMEOUT));
    }

    pub fn page_got_result(&self) {
        self.clients
            .send_modify(|clients| clients.page_deadline = None);
    }

    /// Whether a waiting page was shown, open or not, and has not had the result.
    pub fn has_waiting_page(&self) -> bool {
        self.clients.borrow().page_deadline.is_some()
    }

    /// Whether exactly one connection waits for the result, and no page.
    pub fn has_single_client(&self) -> bool {
        let clients = self.clients.borrow();
        clients.connections == 1 && clients.page_deadline.is_none()
    }

    /// Whether the request was sent, and an open waiting page has yet to load the result.
    pub fn page_awaits_result(&self) -> bool {
        let was_sent = match &*self.stage.borrow() {
            Stage::Recording | Stage::BehindQuestion | Stage::Pending => false,
            Stage::Passing | Stage::Sending => true,
            Stage::Ended(result) => !matches!(**result, HoldResult::Refused(_)),
        };
        was_sent && self.clients.borrow().open_page_deadline().is_some()
    }

    pub async fn wait_for(&self, is_reached: impl Fn(&Stage) -> bool) -> Stage {
        let mut stages = self.stage.subscribe();
        let reached = stages.wait_for(is_reached).await;
        reached.map_or(Stage::Pending, |stage| stage.clone())
    }

    /// Keeps the store up to date on whether any client still waits, for approvers to see.
    pub async fn report_presence(&self, queued: &QueuedHold) -> Infallible {
        let mut changes = self.clients.subscribe();
        let mut stored = true;
        loop {
            let clients = *changes.borrow_and_update();
            let page_deadline = clients.open_page_deadline();
            let present = clients.connections > 0 || page_deadline.is_some();
            if present != stored && queued.set_client_present(present).await.is_ok() {
                stored = present;
            }
            let retry_at = (present != stored).then(|| Instant::now() + PAGE_TIMEOUT);
            match page_deadline.or(retry_at) {
                Some(deadline) => drop(tokio::time::timeout_at(deadline, changes.changed()).await),
                None => drop(changes.changed().await),
            }
        }
    }
}
