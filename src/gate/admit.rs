//! The way of an HTTP request through the gate.

use std::pin::pin;
use std::sync::Arc;

use http::{Response, Version};

use super::judge::{Action, Judged};
use super::responses::Planned;
use super::{Gate, Refusal, ReplyFormat, answer, record};
use crate::model::{Decision, RequestFacts, SLOW_READ, TaskId};
use crate::system::body::Body;
use crate::upstream::{Outbound, Reply, Subject};

impl Gate {
    pub async fn admit(
        self: &Arc<Self>,
        request: Arc<Outbound>,
        version: Version,
    ) -> Response<Body> {
        let reply_format = ReplyFormat::of(&request.headers);
        if let Some(answer) = self.answer_waiting_page(&request, &reply_format) {
            return answer;
        }
        let Judged {
            facts,
            mut action,
            snapshot,
        } = self.judge.judge(&Subject::request(&request)).await;
        if !matches!(action, Action::Refuse(_))
            && let Err(refusal) = self.check_trail(&request, &facts).await
        {
            action = Action::Refuse(refusal);
        }
        let answered = match action {
            Action::Pass if facts.is_plain_read() => {
                self.read(&facts, request, &reply_format).await
            }
            // Once it is on disk it is seen through, even if its client leaves.
            Action::Pass => {
                let passed =
                    tokio::spawn(Arc::clone(self).pass(Arc::clone(&facts), request, snapshot))
                        .await;
                passed
                    .unwrap_or_else(|_| Err(Refusal::stopping()))
                    .map(|reply| answer::from_site(reply.response, &reply_format))
            }
            Action::Hold(card) => {
                Box::pin(self.hold(*card, snapshot, request, version, &reply_format)).await
            }
            Action::Refuse(refusal) => Err(refusal),
        };
        match answered {
            Ok(response) => response,
            Err(refusal) => {
                self.record_refusal(&facts, &refusal).await;
                refusal.answer(facts.rule.as_deref(), &reply_format)
            }
        }
    }

    async fn pass(
        self: Arc<Self>,
        facts: Arc<RequestFacts>,
        request: Arc<Outbound>,
        snapshot: Option<Planned>,
    ) -> Result<Reply, Refusal> {
        let _in_flight = self.enter()?;
        let permitted = record::pass(
            &self.ledger,
            &facts,
            self.settings().while_pending,
            Arc::clone(&request),
        )
        .await?;
        Ok(self
            .send_watched(permitted, &request, &facts, snapshot.as_ref())
            .await
            .0)
    }

    async fn read(
        self: &Arc<Self>,
        facts: &Arc<RequestFacts>,
        request: Arc<Outbound>,
        reply_format: &ReplyFormat,
    ) -> Result<Response<Body>, Refusal> {
        let in_flight = self.enter()?;
        let (permit, receipt) = record::pass(
            &self.ledger,
            facts,
            self.settings().while_pending,
            Arc::clone(&request),
        )
        .await?;
        let mut sending = pin!(self.upstream.send(permit));
        let reply = if let Ok(reply) = tokio::time::timeout(SLOW_READ, &mut sending).await {
            reply
        } else {
            receipt.note_unanswered();
            // A long poll need not keep a stopping gate waiting.
            drop(in_flight);
            self.upstream.in_time(sending).await
        };
        receipt.settle(&reply);
        Ok(answer::from_site(
            reply
                .response
                .map(|response| self.watch_answer(response, &request, facts)),
            reply_format,
        ))
    }

    /// The run's chain stays open for as long as the token lives, within the grace period.
    pub(super) fn enter(
        &self,
    ) -> Result<tokio_util::task::task_tracker::TaskTrackerToken, Refusal> {
        let token = self.in_flight.token();
        if self.in_flight.is_closed() {
            Err(Refusal::stopping())
        } else {
            Ok(token)
        }
    }

    /// Records what the proxy turned away before it became a request. `url` is already redacted.
    pub async fn turn_away(
        &self,
        task: &TaskId,
        method: &str,
        url: String,
        host: Arc<str>,
        refusal: &Refusal,
    ) {
        self.record_refusal(
            &Arc::new(self.judge.unjudged(task, method, url, host)),
            refusal,
        )
        .await;
    }

    /// Whoever reads the log after a refusal finds it there, unless the store is slow or down.
    pub(super) async fn record_refusal(&self, facts: &Arc<RequestFacts>, refusal: &Refusal) {
        tracing::debug!(method = ?facts.method, url = ?facts.url, reason = ?refusal.reason, "refused");
        self.ledger.append_lossy(refusal.event().into_record(facts));
        if refusal.decision != Decision::Dropped && !refusal.is_ledger_down {
            tokio::time::timeout(SLOW_READ, self.flush()).await.ok();
        }
    }
}
