//! The path of an HTTP request, and of a client's WebSocket message, through the gate.

use std::sync::Arc;

use http::{Response, Version};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use super::judge::{Action, Judgement};
use super::{Gate, Refusal, ReplyFormat, answer};
use crate::ledger::{Permit, Receipt};
use crate::model::{HoldId, Outcome, TaskId};
use crate::system::body::Body;
use crate::upstream::{Outbound, OutboundMessage, Sendable, SiteSocket};

impl Gate {
    pub async fn admit(&self, request: Arc<Outbound>, version: Version) -> Response<Body> {
        let format = ReplyFormat::of(&request.headers);
        if let Some(response) = self.held.answer_waiting_page(&request, &format) {
            return response;
        }
        let Judgement {
            facts,
            action,
            snapshot,
        } = self.judge_and_check(request).await;
        let from_site = |response| answer::from_site(response, &format);
        let answered = match action {
            Action::Pass(read) if facts.is_plain_read() => {
                self.sender.read(read).await.map(from_site)
            }
            Action::Pass(request) => self.sender.pass(request, snapshot).await.map(from_site),
            Action::Hold(request, card) => {
                Box::pin(self.held.hold(request, *card, snapshot, version, &format)).await
            }
            Action::Refuse(refusal) => Err(refusal),
        };
        match answered {
            Ok(response) => response,
            Err(refusal) => {
                self.recorder.refuse(&facts, &refusal).await;
                refusal.answer(facts.rule.as_deref(), &format)
            }
        }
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
        let Judgement { facts, action, .. } = self.judge_and_check(message).await;
        if let Err(refusal) = self.act_on_message(action, site, closed).await {
            self.recorder.refuse(&facts, &refusal).await;
        }
    }

    async fn act_on_message(
        &self,
        action: Action<OutboundMessage>,
        site: &SiteSocket,
        closed: &CancellationToken,
    ) -> Result<(), Refusal> {
        match action {
            Action::Pass(message) => {
                let _in_flight = self.recorder.begin_request()?;
                send_message(site, self.recorder.permit(message).await?).await;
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

    /// Judges the request, and then refuses it if the site's earlier responses call for that.
    async fn judge_and_check<T: Sendable>(&self, request: T) -> Judgement<T> {
        let http = request.subject().request;
        let mut judgement = self.judge.judge(request).await;
        if !matches!(judgement.action, Action::Refuse(_))
            && let Err(refusal) = self.responses.before_send(&http, &judgement.facts).await
        {
            judgement.action = Action::Refuse(refusal);
        }
        judgement
    }

    /// Records a message that cannot be sent, whatever the rules say of it.
    pub async fn refuse_message(&self, socket: &Arc<Outbound>, message: Message, reason: &str) {
        let message = OutboundMessage::new(socket, message);
        let facts = self.judge.judge(message).await.facts;
        let refusal = Refusal::blocked(reason);
        self.recorder.refuse(&facts, &refusal).await;
    }

    /// Records what the proxy refused before it became a request. `url` is already redacted.
    pub async fn refuse_unjudged(
        &self,
        task: &TaskId,
        method: &str,
        url: String,
        host: Arc<str>,
        refusal: &Refusal,
    ) {
        let facts = Arc::new(self.judge.unjudged_facts(task, method, url, host));
        self.recorder.refuse(&facts, refusal).await;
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
