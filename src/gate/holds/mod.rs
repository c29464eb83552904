//! Keeps a held HTTP request until a person decides, and answers its clients meanwhile. Each runs
//! in a task of its own, so it stays pending and can still be approved if its client disconnects.

mod connection_budget;
mod held;
mod queue;
mod registry;
mod result;
mod store_watcher;
mod waiting_page;

use std::sync::Arc;

use http::{Response, Version};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub(super) use queue::HoldQueue;

use super::judge::Judge;
use super::recorder::Recorder;
use super::sender::{Sender, outcome_and_status};
use super::snapshots::PlannedSnapshot;
use super::{Refusal, ReplyFormat};
use crate::ledger::MustHold;
use crate::model::{Card, SLOW_READ};
use crate::system::body::Body;
use crate::upstream::Outbound;
use connection_budget::ConnectionBudget;
use held::{HeldRequest, Stage};
use registry::{HoldRegistry, KEEP_RESULT_FOR};
use result::HoldResult;

pub(super) struct HeldRequests {
    judge: Arc<Judge>,
    recorder: Arc<Recorder>,
    sender: Arc<Sender>,
    queue: Arc<HoldQueue>,
    registry: Mutex<HoldRegistry<Arc<HeldRequest>>>,
    connection_budget: ConnectionBudget,
}

impl HeldRequests {
    pub fn new(
        judge: &Arc<Judge>,
        recorder: &Arc<Recorder>,
        sender: &Arc<Sender>,
        queue: &Arc<HoldQueue>,
    ) -> Arc<Self> {
        Arc::new(Self {
            judge: Arc::clone(judge),
            recorder: Arc::clone(recorder),
            sender: Arc::clone(sender),
            queue: Arc::clone(queue),
            registry: Mutex::default(),
            connection_budget: ConnectionBudget::default(),
        })
    }

    /// Holds the request, or joins the hold of an identical one. Returns the hold's result, or an
    /// interim answer to a client that cannot be kept waiting.
    pub async fn hold(
        self: &Arc<Self>,
        must_hold: MustHold<Arc<Outbound>>,
        card: Card,
        snapshot: Option<PlannedSnapshot>,
        version: Version,
        format: &ReplyFormat,
    ) -> Result<Response<Body>, Refusal> {
        let request = must_hold.request();
        let fingerprint = self.judge.fingerprint(request).await?;
        let new = Arc::new(HeldRequest::new(&card.facts, request.url()));
        let held = self.registry.lock().join_or_add(
            fingerprint,
            format.navigation,
            new.id.clone(),
            Arc::clone(&new),
        );
        let _connected = held.count_connection();
        let slot = match format.navigation {
            true => None,
            false => self.connection_budget.take(request, version),
        };
        if Arc::ptr_eq(&held, &new) {
            tokio::spawn(Arc::clone(self).run(new, must_hold, card, snapshot));
        } else {
            // A duplicate must not keep a second body in memory while it waits.
            drop((new, must_hold, card));
        }
        let stage = held.wait_for(|stage| match stage {
            Stage::Recording => false,
            Stage::Pending => slot.is_none(),
            // It is too late to tell a script that nothing was sent.
            Stage::Sending => format.navigation,
            Stage::Ended(_) => true,
        });
        Ok(match stage.await {
            Stage::Ended(result) => self.deliver(&held, &result, format),
            _ if format.navigation => held.waiting_page(format),
            _ => Refusal::held(&held.id).answer(held.facts.rule.as_deref(), format),
        })
    }

    fn deliver(
        &self,
        held: &HeldRequest,
        result: &HoldResult,
        format: &ReplyFormat,
    ) -> Response<Body> {
        self.registry.lock().close(&held.id);
        result.answer(held.facts.rule.as_deref(), format)
    }

    /// The hold's own task.
    async fn run(
        self: Arc<Self>,
        held: Arc<HeldRequest>,
        must_hold: MustHold<Arc<Outbound>>,
        card: Card,
        snapshot: Option<PlannedSnapshot>,
    ) {
        let id = held.id.clone();
        let result = match self.queue_and_send(&held, must_hold, card, snapshot).await {
            Ok(result) => result,
            Err(refusal) => {
                // No waiting page was shown, so none will come back.
                self.registry.lock().forget(&id);
                self.recorder.refuse(&held.facts, &refusal).await;
                HoldResult::Refused(refusal)
            }
        };
        if let HoldResult::Refused(_) = result {
            self.registry.lock().close(&id);
        }
        held.stage.send_replace(Stage::Ended(Arc::new(result)));
        drop(held);
        if self.registry.lock().get(&id).is_some() {
            tokio::time::sleep(KEEP_RESULT_FOR).await;
            self.registry.lock().forget(&id);
        }
    }

    /// Fails if the request could not be queued.
    async fn queue_and_send(
        &self,
        held: &HeldRequest,
        must_hold: MustHold<Arc<Outbound>>,
        mut card: Card,
        snapshot: Option<PlannedSnapshot>,
    ) -> Result<HoldResult, Refusal> {
        let request = Arc::clone(must_hold.request());
        card.current = self.sender.take_snapshot(snapshot.as_ref(), &request).await;
        let (queued, pending) = self.queue.add(held.id.clone(), must_hold, card).await?;
        // From here on, its body counts against the queue's limit on memory.
        request.memory.release();
        // A stopping gate waits until the clients have their answer.
        let _in_flight = self.recorder.in_flight.token();
        held.stage.send_replace(Stage::Pending);
        let no_socket = CancellationToken::new();
        let decision = tokio::select! {
            decision = queued.wait_for_decision(pending, &no_socket) => decision,
            never = held.report_presence(&queued) => match never {},
        };
        let permitted = match decision {
            Ok(permitted) => permitted,
            Err(refusal) => return Ok(HoldResult::Refused(refusal)),
        };
        held.stage.send_replace(Stage::Sending);
        let sent = self.sender.send(permitted, snapshot.as_ref()).await;
        // The client learns the outcome after approvers do, unless the store is slow or down.
        let (outcome, status) = outcome_and_status(&sent);
        let finished = tokio::spawn(queued.finish(outcome, status));
        tokio::time::timeout(SLOW_READ, finished).await.ok();
        Ok(match sent {
            Ok(response) if held.has_single_client() => HoldResult::streaming(response),
            Ok(response) => HoldResult::buffer(response, &self.sender.upstream).await,
            Err(error) => HoldResult::Failed(error),
        })
    }
}
