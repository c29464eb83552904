//! Sends a permitted HTTP request, records its outcome, and has its response checked.

use std::pin::pin;
use std::sync::Arc;

use http::Response;
use http::header::LOCATION;

use super::Refusal;
use super::judge::{Judge, OnSend, truncate};
use super::recorder::Recorder;
use super::responses::ResponseChecks;
use super::snapshots::{self, PlannedSnapshot};
use crate::ledger::{MayPass, Permit, Receipt};
use crate::model::{
    Decision, Field, Outcome, RequestFacts, SLOW_READ, SnapshotValues, TaskEvent, headers,
};
use crate::redact;
use crate::system::body::Body;
use crate::upstream::{Outbound, Reply, SendError, Upstream};

pub(super) type SendResult = Result<Response<Body>, SendError>;

pub(super) struct Sender {
    pub upstream: Upstream,
    judge: Arc<Judge>,
    recorder: Arc<Recorder>,
    responses: Arc<ResponseChecks>,
}

impl Sender {
    pub fn new(
        upstream: Upstream,
        judge: &Arc<Judge>,
        recorder: &Arc<Recorder>,
        responses: &Arc<ResponseChecks>,
    ) -> Arc<Self> {
        Arc::new(Self {
            upstream,
            judge: Arc::clone(judge),
            recorder: Arc::clone(recorder),
            responses: Arc::clone(responses),
        })
    }

    /// Sends a plain read.
    pub async fn read(&self, read: MayPass<Arc<Outbound>>) -> Result<SendResult, Refusal> {
        let in_flight = self.recorder.begin_request()?;
        let request = Arc::clone(read.request());
        let facts = Arc::clone(read.facts());
        let (permit, receipt) = self.recorder.permit(read).await?;
        let mut sending = pin!(self.upstream.send(permit));
        let reply = if let Ok(reply) = tokio::time::timeout(SLOW_READ, &mut sending).await {
            reply
        } else {
            receipt.record_sending();
            // A long poll need not keep a stopping gate waiting.
            drop(in_flight);
            self.upstream.with_answer_timeout(sending).await
        };
        let result = record_reply(receipt, reply);
        Ok(result.map(|response| self.watch(response, &request, &facts, None)))
    }

    /// Sends anything else that needs no approval. It runs in a task of its own, so that a request
    /// that is recorded is sent even if its client disconnects.
    pub async fn pass(
        self: &Arc<Self>,
        request: MayPass<Arc<Outbound>>,
        on_send: OnSend,
    ) -> Result<SendResult, Refusal> {
        let sender = Arc::clone(self);
        let task = tokio::spawn(async move {
            let _in_flight = sender.recorder.begin_request()?;
            let permitted = sender.recorder.permit(request).await?;
            Ok(sender.send(permitted, on_send).await)
        });
        task.await.unwrap_or_else(|_| Err(Refusal::stopping()))
    }

    /// Takes the snapshot, if there is one, before and after sending.
    pub async fn send(
        &self,
        (permit, receipt): (Permit<Arc<Outbound>>, Receipt),
        on_send: OnSend,
    ) -> SendResult {
        let snapshot = on_send.snapshot.as_ref();
        let request = Arc::clone(permit.request());
        let facts = Arc::clone(receipt.facts());
        let before = self.take_snapshot(snapshot, &request).await;
        let result = record_reply(receipt, self.upstream.send(permit).await);
        let has_pages = self.judge.pages.has_any(&request.task);
        let written = on_send.written.filter(|_| has_pages);
        if let Some(written) = &written {
            self.judge.pages.note_write(&request, written);
        }
        let after = self.take_snapshot(snapshot, &request).await;
        if let Some((before, after)) = before.zip(after) {
            let change = TaskEvent::Change {
                request: facts.request,
                before,
                after,
            };
            let ledger = &self.recorder.ledger;
            ledger.append_retained(change.into_record(&facts.task));
        }
        result.map(|response| self.watch(response, &request, &facts, written))
    }

    fn watch(
        &self,
        response: Response<Body>,
        request: &Arc<Outbound>,
        facts: &Arc<RequestFacts>,
        written: Option<Arc<[Field]>>,
    ) -> Response<Body> {
        let response = self.judge.pages.watch(response, request, facts, written);
        self.responses.watch(response, request, facts)
    }

    pub async fn take_snapshot(
        &self,
        planned: Option<&PlannedSnapshot>,
        write: &Outbound,
    ) -> Option<SnapshotValues> {
        let taking = snapshots::take(planned?, write, &self.judge, &self.recorder, &self.upstream);
        Some(Box::pin(taking).await)
    }
}

pub(super) fn outcome_and_status(result: &SendResult) -> (Outcome, Option<u16>) {
    match result {
        Ok(response) => (Outcome::Sent, Some(response.status().as_u16())),
        Err(error) => (error.outcome(), None),
    }
}

pub(super) fn record_reply(mut receipt: Receipt, reply: Reply) -> SendResult {
    let event = &mut receipt.event;
    event.attempt = reply.attempts;
    (event.outcome, event.status) = outcome_and_status(&reply.response);
    match &reply.response {
        Ok(response) if response.status().is_redirection() => {
            let location = headers::text(response.headers(), LOCATION);
            event.location = location.map(redact::url).map(truncate);
        }
        Ok(_) => {}
        Err(error) => {
            event.reason = Some(error.to_string());
            if matches!(error, SendError::OwnAddress) && event.decision == Decision::Passed {
                event.decision = Decision::Blocked;
            }
        }
    }
    reply.response
}
