//! Takes a waiting request to its end: it has its turn, is held if need be, and is sent or refused.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::HeldRequests;
use super::held::{HeldRequest, Stage};
use super::question_queue::QueuePosition;
use super::registry::KEEP_RESULT_FOR;
use super::result::HoldResult;
use super::sign_in::Approval;
use crate::gate::judge::{Action, Judgement, OnSend};
use crate::gate::sender::{SendResult, outcome_and_status};
use crate::gate::{Refusal, confirmations, follow_ups};
use crate::ledger::{MayPass, MustHold, Permit, Receipt};
use crate::model::{Card, Decision, SLOW_READ};
use crate::upstream::Outbound;

/// A turn that comes sooner than this needs no waiting page.
const SHORT_WAIT: Duration = Duration::from_millis(500);

type Request = Arc<Outbound>;

/// How a request came to wait.
pub(super) enum Waiting {
    Held(NewHold),
    BehindQuestion(QueuePosition),
}

pub(in crate::gate) struct NewHold {
    pub request: MustHold<Request>,
    pub card: Box<Card>,
    pub on_send: OnSend,
}

impl HeldRequests {
    pub(super) async fn run(
        self: Arc<Self>,
        held: Arc<HeldRequest>,
        request: Request,
        waiting: Waiting,
    ) {
        let id = held.id.clone();
        // A stopping gate waits until a refusal is recorded and the clients have their answer.
        let in_flight = self.recorder.in_flight.token();
        let result = match waiting {
            Waiting::Held(new_hold) => self.hold_and_send(&held, new_hold, None).await,
            Waiting::BehindQuestion(position) => self.take_turn(&held, &request, position).await,
        };
        drop(request);
        let result = match result {
            Ok(result) => result,
            Err(refusal) => {
                if matches!(*held.stage.borrow(), Stage::Recording) {
                    // No waiting page was shown, so none will come back.
                    self.registry.lock().forget(&id);
                }
                self.recorder.refuse(&held.facts(), &refusal).await;
                HoldResult::Refused(refusal)
            }
        };
        let takes_copies = match &result {
            // Someone who left the waiting page and sends the form again must see the denial.
            HoldResult::Refused(refusal) => {
                refusal.decision == Decision::Denied && held.has_waiting_page()
            }
            // If a rule passed it, a repeat is sent again, as it would be had it never waited.
            _ => held.facts().tier.stops(),
        };
        if !takes_copies {
            self.registry.lock().close(&id);
        }
        held.stage.send_replace(Stage::Ended(Arc::new(result)));
        drop((held, in_flight));
        if self.registry.lock().get(&id).is_some() {
            sleep(KEEP_RESULT_FOR).await;
            self.registry.lock().forget(&id);
        }
    }

    /// The caller must record a refusal that this returns as an error.
    async fn take_turn(
        &self,
        held: &HeldRequest,
        request: &Request,
        position: QueuePosition,
    ) -> Result<HoldResult, Refusal> {
        // From here on, its body counts against the limit on held requests.
        request.memory.release();
        {
            let mut turn = pin!(position.wait_for_turn());
            if timeout(SHORT_WAIT, &mut turn).await.is_err() {
                held.stage.send_replace(Stage::BehindQuestion);
                turn.await;
            }
        }
        let Judgement {
            facts,
            action,
            on_send,
        } = self.screening.screen(Arc::clone(request)).await;
        held.set_facts(facts);
        match action {
            Action::Pass(request) => self.pass(held, request, on_send, position).await,
            Action::Hold(request, card) => {
                let new_hold = NewHold {
                    request,
                    card,
                    on_send,
                };
                self.hold_and_send(held, new_hold, Some(position)).await
            }
            Action::Refuse(refusal) => Err(refusal),
        }
    }

    /// Sends a request that a rule passes, now that its turn has come.
    async fn pass(
        &self,
        held: &HeldRequest,
        may_pass: MayPass<Request>,
        on_send: OnSend,
        position: QueuePosition,
    ) -> Result<HoldResult, Refusal> {
        let _in_flight = self.recorder.begin_request()?;
        let request = Arc::clone(may_pass.request());
        held.stage.send_replace(Stage::Passing);
        let sent = if may_pass.facts().is_plain_read() {
            position.leave_after(self.sender.read(may_pass)).await?
        } else {
            let while_pending = position.while_pending().await;
            let permitted = self.recorder.ledger.permit(may_pass, while_pending).await?;
            let sending = self.sender.send(permitted, on_send);
            position.leave_after(sending).await
        };
        Ok(self.result_of(held, &request, sent, false).await)
    }

    async fn hold_and_send(
        &self,
        held: &HeldRequest,
        new_hold: NewHold,
        position: Option<QueuePosition>,
    ) -> Result<HoldResult, Refusal> {
        let request = Arc::clone(new_hold.request.request());
        if let Some(approval) = self.sign_ins.take(&request, &new_hold.card.facts) {
            let in_flight = self.recorder.begin_request()?;
            let ledger = &self.recorder.ledger;
            let carried = ledger.carry_approval(&new_hold.request, &approval.hold);
            if let Some(permitted) = carried.await? {
                held.stage.send_replace(Stage::Passing);
                let sending =
                    self.send_approved(approval, permitted, new_hold.on_send, position, in_flight);
                return Ok(self.result_of(held, &request, sending.await, false).await);
            }
        }
        let confirmations = &self.screening.confirmations;
        let unproven = confirmations.watch(&held.id, &new_hold.card);
        let is_confirmation = unproven.is_some();
        let result = self
            .send_if_approved(held, new_hold, position, is_confirmation)
            .await;
        if let Some(unproven) = unproven {
            let page = match &result {
                Ok(HoldResult::Buffered(response)) if confirmations::is_page(response) => {
                    Some(response)
                }
                _ => None,
            };
            confirmations.settle(unproven, &request, page).await;
        }
        result
    }

    async fn send_if_approved(
        &self,
        held: &HeldRequest,
        new_hold: NewHold,
        position: Option<QueuePosition>,
        is_confirmation: bool,
    ) -> Result<HoldResult, Refusal> {
        let NewHold {
            request: must_hold,
            mut card,
            on_send,
        } = new_hold;
        let request = Arc::clone(must_hold.request());
        let snapshot = on_send.snapshot.as_ref();
        card.current = self.sender.take_snapshot(snapshot, &request).await;
        let (queued, pending) = self.queue.add(held.id.clone(), must_hold, *card).await?;
        // From here on, its body counts against the queue's limit on memory.
        request.memory.release();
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
        let approval = Approval {
            hold: held.id.clone(),
            steps: 0,
        };
        let sending = self.send_approved(approval, permitted, on_send, position, queued);
        let sent = sending.await;
        let needs_body = is_confirmation && sent.as_ref().is_ok_and(confirmations::is_page);
        Ok(self.result_of(held, &request, sent, needs_body).await)
    }

    /// `in_flight` is kept until the outcome is stored, so that a stopping gate waits for that.
    async fn send_approved(
        &self,
        approval: Approval,
        (permit, receipt): (Permit<Request>, Receipt),
        on_send: OnSend,
        position: Option<QueuePosition>,
        in_flight: impl Send + 'static,
    ) -> SendResult {
        let request = Arc::clone(permit.request());
        let facts = Arc::clone(receipt.facts());
        let sending = self.sender.send((permit, receipt), on_send);
        let sent = match position {
            Some(position) => position.leave_after(sending).await,
            None => sending.await,
        };
        // The client learns the outcome after approvers do, unless the store is slow or down.
        let (outcome, status) = outcome_and_status(&sent);
        let queue = Arc::clone(&self.queue);
        let hold = approval.hold.clone();
        let finished = tokio::spawn(async move {
            queue.finish(&hold, outcome, status).await;
            drop(in_flight);
        });
        timeout(SLOW_READ, finished).await.ok();
        if let Ok(response) = &sent {
            self.follow_ups().after_approval(&request, response);
            self.sign_ins
                .after_answer(approval, &request, facts, response);
        }
        sent
    }

    async fn result_of(
        &self,
        held: &HeldRequest,
        request: &Request,
        sent: SendResult,
        needs_body: bool,
    ) -> HoldResult {
        let response = match sent {
            Ok(response) => response,
            Err(error) => return HoldResult::Failed(error),
        };
        if follow_ups::redirect(request, &response).is_some() {
            *held.redirected.lock() = Some(Arc::clone(request));
        }
        if held.has_single_client() && !needs_body {
            return HoldResult::streaming(response);
        }
        HoldResult::buffer(response, &self.sender.upstream).await
    }
}
