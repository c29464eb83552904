//! The path of an HTTP request, and of a client's WebSocket message, through the gate.

use std::sync::Arc;

use http::{Response, Version};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use super::answer::About;
use super::holds::{Client, NewHold, QueuePosition};
use super::judge::{Action, Judgement};
use super::{Gate, Refusal, ReplyFormat, answer, follow_ups};
use crate::ledger::{Permit, Receipt};
use crate::model::{HoldId, Outcome, RequestFacts};
use crate::system::body::Body;
use crate::upstream::{Outbound, OutboundMessage, Sendable, SiteSocket};

type Answered = Result<Response<Body>, Refusal>;

impl Gate {
    pub async fn admit(&self, request: Arc<Outbound>, version: Version) -> Response<Body> {
        let mut format = ReplyFormat::of(&request.headers);
        format.console_url = format.navigation.then(|| Arc::clone(&self.console_url));
        let format = &format;
        if let Some(response) = self.held.answer_ticket_holder(&request, format).await {
            return response;
        }
        let request = self.held.restore_challenged_body(request);
        let client = Client { version, format };
        let follow_ups = &self.judge.asking.follow_ups;
        let Some(restored) = follow_ups.restore(&request) else {
            return self.judge_and_answer(request, &client).await;
        };
        let mut answer = Box::pin(self.judge_and_answer(Arc::clone(&restored), &client)).await;
        follow_ups::forbid_caching(&mut answer);
        follow_ups.answered_as_get(restored, &answer);
        answer
    }

    async fn judge_and_answer(
        &self,
        request: Arc<Outbound>,
        client: &Client<'_>,
    ) -> Response<Body> {
        let judgement = self.screening.screen(Arc::clone(&request)).await;
        let facts = Arc::clone(&judgement.facts);
        match self.act(request, judgement, client).await {
            Ok(response) => response,
            Err(refusal) => {
                self.recorder.refuse(&facts, &refusal).await;
                refusal.answer(Some(&facts), client.format)
            }
        }
    }

    async fn act(
        &self,
        request: Arc<Outbound>,
        judgement: Judgement<Arc<Outbound>>,
        client: &Client<'_>,
    ) -> Answered {
        let must_queue = self.questions.must_queue(&judgement);
        let Judgement {
            facts,
            action,
            on_send,
        } = judgement;
        if must_queue {
            drop(action);
            return Box::pin(self.wait_behind_question(request, &facts, client)).await;
        }
        let from_site =
            |response| answer::from_site(response, About::request(&facts), client.format);
        match action {
            Action::Pass(read) if facts.is_plain_read() => {
                self.sender.read(read).await.map(from_site)
            }
            Action::Pass(may_pass) => match self.sender.pass(may_pass, on_send).await {
                Err(refusal) if self.questions.must_queue_refused(&facts.task, &refusal) => {
                    Box::pin(self.wait_behind_question(request, &facts, client)).await
                }
                sent => sent.map(from_site),
            },
            Action::Hold(must_hold, card) => {
                drop(request);
                let new_hold = NewHold {
                    request: must_hold,
                    card,
                    on_send,
                };
                Box::pin(self.held.hold(new_hold, client)).await
            }
            Action::Refuse(refusal) => Err(refusal),
        }
    }

    async fn wait_behind_question(
        &self,
        request: Arc<Outbound>,
        facts: &Arc<RequestFacts>,
        client: &Client<'_>,
    ) -> Answered {
        let position = self.questions.join(&request.subject())?;
        self.held
            .wait_behind_question(request, facts, position, client)
            .await
    }

    /// Returns once the message is sent or refused. The client hears of neither, since anything
    /// that the gate wrote into the socket would pass for the site's.
    pub async fn admit_message(
        &self,
        socket: &Arc<Outbound>,
        message: Message,
        site: &SiteSocket,
        closed: &CancellationToken,
    ) {
        let message = OutboundMessage::new(socket, message);
        let mut judgement = self.screening.screen(message.clone()).await;
        // A stopping gate waits until a refusal is recorded.
        let _in_flight = self.recorder.in_flight.token();
        let mut position = None;
        if self.questions.must_queue(&judgement) {
            match self.wait_for_turn(&message, closed).await {
                Ok(first) => {
                    position = Some(first);
                    judgement = self.screening.screen(message).await;
                }
                Err(refusal) => judgement.action = Action::Refuse(refusal),
            }
        }
        let acted = self.act_on_message(judgement.action, position, site, closed);
        if let Err(refusal) = acted.await {
            self.recorder.refuse(&judgement.facts, &refusal).await;
        }
    }

    async fn wait_for_turn(
        &self,
        message: &OutboundMessage,
        closed: &CancellationToken,
    ) -> Result<QueuePosition, Refusal> {
        let position = self.questions.join(&message.subject())?;
        tokio::select! {
            biased;
            () = position.wait_for_turn() => {}
            () = closed.cancelled() => {
                return Err(Refusal::blocked("Its WebSocket closed while it waited behind a question."));
            }
        }
        Ok(position)
    }

    /// A message keeps its `position` in the queue until it is sent or refused.
    async fn act_on_message(
        &self,
        action: Action<OutboundMessage>,
        position: Option<QueuePosition>,
        site: &SiteSocket,
        closed: &CancellationToken,
    ) -> Result<(), Refusal> {
        match action {
            Action::Pass(message) => {
                let _in_flight = self.recorder.begin_request()?;
                let while_pending = match &position {
                    Some(position) => position.while_pending().await,
                    None => self.recorder.settings().while_pending,
                };
                let permitted = self.recorder.ledger.permit(message, while_pending).await?;
                send_message(site, permitted).await;
            }
            Action::Hold(message, card) => {
                let (queued, pending) = self.queue.add(HoldId::random(), message, *card).await?;
                // The queue has already recorded a hold that ended unsent.
                if let Ok(permitted) = queued.wait_for_decision(pending, closed).await {
                    let outcome = send_message(site, permitted).await;
                    queued.finish(outcome, None).await;
                }
            }
            Action::Refuse(refusal) => return Err(refusal),
        }
        Ok(())
    }

    /// Records a message that cannot be sent, whatever the rules say of it.
    pub async fn refuse_message(&self, socket: &Arc<Outbound>, message: Message, reason: &str) {
        let message = OutboundMessage::new(socket, message);
        let facts = self.judge.judge(message).await.facts;
        let refusal = Refusal::blocked(reason);
        self.recorder.refuse(&facts, &refusal).await;
    }

    /// Records what the proxy refused before it became a request.
    pub async fn refuse_unjudged(
        &self,
        facts: RequestFacts,
        refusal: &Refusal,
    ) -> Arc<RequestFacts> {
        let facts = Arc::new(facts);
        self.recorder.refuse(&facts, refusal).await;
        facts
    }
}

/// A message has no response, so it counts as sent once the socket has taken it.
async fn send_message(
    site: &SiteSocket,
    (permit, mut receipt): (Permit<OutboundMessage>, Receipt),
) -> Outcome {
    if site.send(permit).await.is_ok() {
        receipt.event.outcome = Outcome::Sent;
    }
    receipt.event.outcome
}
