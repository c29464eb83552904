//! Keeps an HTTP request that waits for a decision or for its turn, and answers its clients
//! meanwhile. Each runs in a task of its own, so it goes on waiting if its client disconnects.

mod connection_budget;
mod held;
mod lifecycle;
mod question_queue;
mod queue;
mod registry;
mod result;
mod sign_in;
mod store_watcher;
mod tickets;
mod waiting_page;

use std::sync::Arc;

use http::{Response, Version};
use parking_lot::Mutex;

pub(super) use lifecycle::NewHold;
pub(super) use question_queue::{QuestionQueues, QueuePosition};
pub(super) use queue::HoldQueue;

use super::answer::About;
use super::follow_ups::FollowUps;
use super::recorder::Recorder;
use super::screening::Screening;
use super::sender::Sender;
use super::{Refusal, ReplyFormat};
use crate::model::{Decision, RequestFacts};
use crate::store::Pool;
use crate::system::body::Body;
use crate::upstream::Outbound;
use connection_budget::ConnectionBudget;
use held::{HeldRequest, Stage};
use lifecycle::Waiting;
use registry::HoldRegistry;
use result::HoldResult;
use sign_in::SignIns;

pub(super) struct HeldRequests {
    store: Pool,
    screening: Arc<Screening>,
    recorder: Arc<Recorder>,
    sender: Arc<Sender>,
    queue: Arc<HoldQueue>,
    registry: Mutex<HoldRegistry<Arc<HeldRequest>>>,
    connection_budget: ConnectionBudget,
    sign_ins: SignIns,
}

/// How a request's client is answered.
pub(super) struct Client<'a> {
    pub version: Version,
    pub format: &'a ReplyFormat,
}

impl HeldRequests {
    pub fn new(
        store: Pool,
        screening: &Arc<Screening>,
        recorder: &Arc<Recorder>,
        sender: &Arc<Sender>,
        queue: &Arc<HoldQueue>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            screening: Arc::clone(screening),
            recorder: Arc::clone(recorder),
            sender: Arc::clone(sender),
            queue: Arc::clone(queue),
            registry: Mutex::default(),
            connection_budget: ConnectionBudget::default(),
            sign_ins: SignIns::default(),
        })
    }

    pub fn restore_challenged_body(&self, request: Arc<Outbound>) -> Arc<Outbound> {
        self.sign_ins.restore_body(request)
    }

    pub async fn hold(
        self: &Arc<Self>,
        new_hold: NewHold,
        client: &Client<'_>,
    ) -> Result<Response<Body>, Refusal> {
        let request = Arc::clone(new_hold.request.request());
        let facts = Arc::clone(&new_hold.card.facts);
        self.keep(request, &facts, Waiting::Held(new_hold), client)
            .await
    }

    /// `facts` describe the request until it is judged again in its turn.
    pub async fn wait_behind_question(
        self: &Arc<Self>,
        request: Arc<Outbound>,
        facts: &Arc<RequestFacts>,
        position: QueuePosition,
        client: &Client<'_>,
    ) -> Result<Response<Body>, Refusal> {
        self.keep(request, facts, Waiting::BehindQuestion(position), client)
            .await
    }

    /// Keeps the request, or joins an identical one that already waits. Returns its result, or an
    /// interim answer to a client that cannot be kept waiting.
    async fn keep(
        self: &Arc<Self>,
        request: Arc<Outbound>,
        facts: &Arc<RequestFacts>,
        waiting: Waiting,
        client: &Client<'_>,
    ) -> Result<Response<Body>, Refusal> {
        let format = client.format;
        let fingerprint = self.screening.judge.fingerprint(&request).await?;
        let new = Arc::new(HeldRequest::new(facts, request.url()));
        let held = self.registry.lock().join_or_add(
            fingerprint,
            format.navigation,
            new.id.clone(),
            Arc::clone(&new),
        );
        let _connected = held.count_connection();
        let slot = match format.navigation {
            true => None,
            false => self.connection_budget.take(&request, client.version),
        };
        if Arc::ptr_eq(&held, &new) {
            tokio::spawn(Arc::clone(self).run(new, request, waiting));
        } else {
            // A duplicate must not keep a second body in memory, or a second position in the queue.
            drop((new, request, waiting));
            self.record_repeat_if_denied(&held, facts).await;
        }
        let stage = held.wait_for(|stage| match stage {
            Stage::Recording | Stage::Passing => false,
            Stage::BehindQuestion | Stage::Pending => slot.is_none(),
            // It is too late to tell a script that nothing was sent.
            Stage::Sending => format.navigation,
            Stage::Ended(_) => true,
        });
        Ok(match stage.await {
            Stage::Ended(result) => self.deliver(&held, &result, format),
            _ if format.navigation => held.waiting_page(format),
            Stage::BehindQuestion => Refusal::behind_question().answer(None, format),
            _ => Refusal::held(&held.id).answer(Some(&held.facts()), format),
        })
    }

    /// A repeat that is given an earlier denial gets no hold, so nothing else would record it.
    async fn record_repeat_if_denied(&self, held: &HeldRequest, repeat: &Arc<RequestFacts>) {
        let Stage::Ended(result) = held.stage.borrow().clone() else {
            return;
        };
        if let HoldResult::Refused(denial) = &*result
            && denial.decision == Decision::Denied
        {
            let reason = format!("It repeats hold {}. {}", held.id, denial.reason);
            let refusal = Refusal::blocked(reason);
            self.recorder.refuse(repeat, &refusal).await;
        }
    }

    fn deliver(
        &self,
        held: &HeldRequest,
        result: &HoldResult,
        format: &ReplyFormat,
    ) -> Response<Body> {
        self.registry.lock().close(&held.id);
        let about = About {
            request: Some(&held.facts()),
            ticket: Some(&held.ticket_path()),
        };
        result.answer(about, format)
    }

    fn follow_ups(&self) -> &Arc<FollowUps> {
        &self.screening.judge.asking.follow_ups
    }
}
