//! A held HTTP request. It lives in a task of its own, so it outlives any client that waits for it.

use std::sync::Arc;
use std::time::Duration;

use http::{Response, Version};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::ending::Ending;
use super::hold_registry::KEPT;
use super::queue::Queued;
use super::responses::Planned;
use super::{Gate, Refusal, ReplyFormat};
use crate::model::{Card, HoldId, RequestFacts, random_hex};
use crate::system::body::Body;
use crate::upstream::{Outbound, Subject};

/// A waiting page that has not asked for this long has been closed.
const PAGE_SILENCE: Duration = Duration::from_secs(3);

pub(super) struct Held {
    pub id: HoldId,
    /// Shown only to the waiting page.
    pub ticket: String,
    pub facts: Arc<RequestFacts>,
    /// Not redacted.
    pub url: String,
    pub progress: watch::Sender<Progress>,
    clients: watch::Sender<Clients>,
}

#[derive(Clone)]
pub(super) enum Progress {
    Recording,
    Pending,
    Sending,
    Ended(Arc<Ending>),
}

#[derive(Clone, Copy, Default)]
struct Clients {
    connections: u32,
    page_seen: Option<Instant>,
}

/// A client on its connection.
struct Waiter<'a>(&'a Held);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0
            .clients
            .send_modify(|clients| clients.connections -= 1);
    }
}

impl Held {
    fn waiter(&self) -> Waiter<'_> {
        self.clients.send_modify(|clients| clients.connections += 1);
        Waiter(self)
    }

    pub fn page_seen(&self) {
        self.clients
            .send_modify(|clients| clients.page_seen = Some(Instant::now()));
    }

    pub fn page_answered(&self) {
        self.clients.send_modify(|clients| clients.page_seen = None);
    }

    /// Whether the request left, and a waiting page is still there to be told what came of it.
    pub fn owes_page_an_outcome(&self) -> bool {
        let has_left = match &*self.progress.borrow() {
            Progress::Recording | Progress::Pending => false,
            Progress::Sending => true,
            Progress::Ended(ending) => !matches!(**ending, Ending::Refused(_)),
        };
        let page_seen = self.clients.borrow().page_seen;
        has_left && page_seen.is_some_and(|seen| seen.elapsed() < PAGE_SILENCE)
    }

    async fn reaches(&self, far_enough: impl Fn(&Progress) -> bool) -> Progress {
        self.progress
            .subscribe()
            .wait_for(far_enough)
            .await
            .map_or(Progress::Pending, |progress| progress.clone())
    }

    /// Keeps approvers told whether anyone is still there.
    async fn report_presence(&self, queued: &Queued) -> std::convert::Infallible {
        let (mut clients, mut told) = (self.clients.subscribe(), true);
        loop {
            let Clients {
                connections,
                page_seen,
            } = *clients.borrow_and_update();
            let page_gone = page_seen
                .map(|seen| seen + PAGE_SILENCE)
                .filter(|gone| *gone > Instant::now());
            let present = connections > 0 || page_gone.is_some();
            if present != told && queued.tell_presence(present).await {
                told = present;
            }
            match page_gone.or((present != told).then(|| Instant::now() + PAGE_SILENCE)) {
                Some(deadline) => drop(tokio::time::timeout_at(deadline, clients.changed()).await),
                None => drop(clients.changed().await),
            }
        }
    }
}

impl Gate {
    pub(super) async fn hold(
        self: &Arc<Self>,
        card: Card,
        snapshot: Option<Planned>,
        request: Arc<Outbound>,
        version: Version,
        reply_format: &ReplyFormat,
    ) -> Result<Response<Body>, Refusal> {
        let fingerprint = self.judge.fingerprint(&request).await?;
        let new = Arc::new(Held {
            id: HoldId::random(),
            ticket: random_hex::<16>(),
            facts: Arc::clone(&card.facts),
            url: request.url(),
            progress: watch::Sender::new(Progress::Recording),
            clients: watch::Sender::default(),
        });
        let held = self.registry.lock().arrive(
            fingerprint,
            reply_format.navigation,
            new.id.clone(),
            Arc::clone(&new),
        );
        let _waiter = held.waiter();
        let slot = if reply_format.navigation {
            None
        } else {
            self.connection_budget.take(&request, version)
        };
        if Arc::ptr_eq(&held, &new) {
            tokio::spawn(Arc::clone(self).see_through(new, card, snapshot, request));
        } else {
            // A copy must not keep a second body in memory while it waits.
            drop((new, card, request));
        }
        let progress = held.reaches(|progress| match progress {
            Progress::Recording => false,
            Progress::Pending => slot.is_none(),
            // It is too late to tell a script that nothing was sent.
            Progress::Sending => reply_format.navigation,
            Progress::Ended(_) => true,
        });
        Ok(match progress.await {
            Progress::Ended(ending) => self.hand_over(&held, &ending, reply_format),
            _ if reply_format.navigation => held.waiting_page(reply_format),
            _ => Refusal::held(&held.id).answer(held.facts.rule.as_deref(), reply_format),
        })
    }

    pub(super) fn hand_over(
        &self,
        held: &Held,
        ending: &Ending,
        reply_format: &ReplyFormat,
    ) -> Response<Body> {
        self.registry.lock().close(&held.id);
        ending.answer(held.facts.rule.as_deref(), reply_format)
    }

    async fn see_through(
        self: Arc<Self>,
        held: Arc<Held>,
        mut card: Card,
        snapshot: Option<Planned>,
        request: Arc<Outbound>,
    ) {
        card.current = self.take_snapshot(snapshot.as_ref(), &request).await;
        let ending = match self
            .enqueue(held.id.clone(), card, Subject::request(&request))
            .await
        {
            Ok(queued) => self.await_decision(&held, queued, snapshot, request).await,
            Err(refusal) => {
                drop(request);
                // No waiting page was shown, so none will come back.
                self.registry.lock().forget(&held.id);
                self.record_refusal(&held.facts, &refusal).await;
                Ending::Refused(refusal)
            }
        };
        if let Ending::Refused(_) = ending {
            self.registry.lock().close(&held.id);
        }
        held.progress
            .send_replace(Progress::Ended(Arc::new(ending)));
        let id = held.id.clone();
        drop(held);
        if self.registry.lock().get(&id).is_some() {
            tokio::time::sleep(KEPT).await;
            self.registry.lock().forget(&id);
        }
    }

    async fn await_decision(
        self: &Arc<Self>,
        held: &Held,
        queued: Queued,
        snapshot: Option<Planned>,
        request: Arc<Outbound>,
    ) -> Ending {
        // It is counted among the held requests from here on.
        request.memory.release();
        // A stopping gate waits until the clients have their answer.
        let _in_flight = self.in_flight.token();
        held.progress.send_replace(Progress::Pending);
        let never = CancellationToken::new();
        let decision = tokio::select! {
            decision = queued.decision(Arc::clone(&request), &never) => decision,
            never = held.report_presence(&queued) => match never {},
        };
        let approved = match decision {
            Ok(approved) => approved,
            Err(refusal) => return Ending::Refused(refusal),
        };
        held.progress.send_replace(Progress::Sending);
        let (reply, outcome, status) = self
            .send_watched(approved, &request, &held.facts, snapshot.as_ref())
            .await;
        // The client learns the outcome after approvers do, unless the store is slow or down.
        let finished = tokio::spawn(async move { queued.finish(outcome, status).await });
        tokio::time::timeout(crate::model::SLOW_READ, finished)
            .await
            .ok();
        let clients = *held.clients.borrow();
        Ending::keep(
            reply.response,
            clients.connections == 1 && clients.page_seen.is_none(),
            &self.upstream,
        )
        .await
    }
}
