//! The way of a client's WebSocket message through the gate.

use std::sync::Arc;

use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use super::judge::{Action, Judged};
use super::{Gate, Refusal, record};
use crate::model::HoldId;
use crate::upstream::{Outbound, SiteSocket, Subject};

impl Gate {
    /// Returns once the message is sent or refused. The client hears of neither, since anything
    /// that the gate wrote into the socket would pass for the site's.
    pub async fn admit_message(
        self: &Arc<Self>,
        socket: &Arc<Outbound>,
        message: Message,
        site: &SiteSocket,
        closed: &CancellationToken,
    ) {
        let subject = Subject::message(socket, &message);
        let Judged { facts, action, .. } = self.judge.judge(&subject).await;
        let admitted: Result<(), Refusal> = async {
            if !matches!(action, Action::Refuse(_)) {
                self.check_trail(socket, &facts).await?;
            }
            match action {
                Action::Refuse(refusal) => return Err(refusal),
                Action::Pass => {
                    let _in_flight = self.enter()?;
                    let (permit, receipt) =
                        record::pass(&self.ledger, &facts, self.settings().while_pending, message)
                            .await?;
                    receipt.settle_message(site.send(permit).await.is_ok());
                }
                Action::Hold(card) => {
                    let queued = self.enqueue(HoldId::random(), *card, subject).await?;
                    if let Ok((permit, receipt)) = queued.decision(message, closed).await {
                        let outcome = receipt.settle_message(site.send(permit).await.is_ok());
                        queued.finish(outcome, None).await;
                    }
                }
            }
            Ok(())
        }
        .await;
        if let Err(refusal) = admitted {
            self.record_refusal(&facts, &refusal).await;
        }
    }

    /// Records a message that cannot be sent, whatever the rules say of it.
    pub async fn refuse_message(&self, socket: &Arc<Outbound>, message: Message, reason: &str) {
        let judged = self.judge.judge(&Subject::message(socket, &message)).await;
        self.record_refusal(&judged.facts, &Refusal::blocked(reason))
            .await;
    }
}
