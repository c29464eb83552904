//! What follows from a site's answers: snapshots around a write, the limit on failures, and the
//! call for a person when a login runs out.

mod failures;
mod logins;
mod snapshots;
mod tee;

use std::sync::Arc;
use std::time::Duration;

use http::header::{CONTENT_TYPE, LOCATION};
use http::{HeaderMap, Response, StatusCode};
use hyper::body::Body as _;
use parking_lot::Mutex;

pub(super) use snapshots::Planned;

use super::record::Receipt;
use super::{Gate, Permit, Refusal};
use crate::inspect;
use crate::model::{Outcome, RequestFacts, TaskChange, TaskEvent, TaskId, Tier, headers};
use crate::policy::{Meaning, SiteResponse};
use crate::system::body::Body;
use crate::upstream::{Outbound, Reply};
use logins::{Reaction, Sign};

/// How long a page has to renew its token by itself before a person is called.
const RENEWAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct ResponseChecks {
    logins: Mutex<logins::Logins>,
    failures: Mutex<failures::Failures>,
}

impl Gate {
    /// Sends anything but a plain read, between its snapshots if it has any.
    pub(super) async fn send_watched(
        self: &Arc<Self>,
        (permit, receipt): (Permit<Arc<Outbound>>, Receipt),
        request: &Arc<Outbound>,
        facts: &Arc<RequestFacts>,
        snapshot: Option<&Planned>,
    ) -> (Reply, Outcome, Option<u16>) {
        let before = self.take_snapshot(snapshot, request).await;
        let mut reply = self.upstream.send(permit).await;
        let (outcome, status) = receipt.settle(&reply);
        if let Some((before, after)) = before.zip(self.take_snapshot(snapshot, request).await) {
            self.ledger.append_retained(
                TaskEvent::Change {
                    request: facts.request,
                    before,
                    after,
                }
                .into_record(&facts.task),
            );
        }
        reply.response = reply
            .response
            .map(|response| self.watch_answer(response, request, facts));
        (reply, outcome, status)
    }

    /// Why this write must not be tried, going by what its site has answered so far.
    pub(super) async fn check_trail(
        self: &Arc<Self>,
        request: &Arc<Outbound>,
        facts: &RequestFacts,
    ) -> Result<(), Refusal> {
        if facts.tier == Tier::Support {
            self.responses.logins.lock().signing_in(request);
        }
        if facts.tier < Tier::Write {
            return Ok(());
        }
        self.raise_alarm(&facts.task).await?;
        let most = self.judge.rules.policy().max_failures();
        if self.responses.failures.lock().knows(facts) {
            let fingerprint = self.judge.fingerprint(request).await?;
            if self.responses.failures.lock().count(facts, &fingerprint) >= most {
                return Err(Refusal::blocked(format!(
                    "The site has failed this same request {most} times, so it is not sent again. Find the cause, or ask a person."
                )));
            }
        }
        Ok(())
    }

    /// Passes the answer on unchanged, and learns from it before its last byte reaches the client.
    pub(super) fn watch_answer(
        self: &Arc<Self>,
        response: Response<Body>,
        request: &Arc<Outbound>,
        facts: &Arc<RequestFacts>,
    ) -> Response<Body> {
        let (status, kind) = (
            response.status(),
            headers::text(response.headers(), CONTENT_TYPE)
                .unwrap_or_default()
                .to_ascii_lowercase(),
        );
        let is_page = facts.navigation
            && headers::text(&request.headers, headers::SEC_FETCH_DEST)
                .is_none_or(|place| place == "document" || place == "empty");
        // Many sites send the JSON answer to a write as plain text or as HTML.
        let has_words = kind.contains("json")
            || (is_page && kind.contains("html"))
            || (facts.tier >= Tier::Write && (kind.contains("html") || kind.contains("plain")));
        let matters = is_page
            || facts.tier > Tier::Read
            || (!is_subresource(&request.headers)
                && (!status.is_success()
                    || (has_words && logins::has_credentials(&request.headers))));
        if !matters || status == StatusCode::SWITCHING_PROTOCOLS {
            return response;
        }
        let (gate, request, facts, headers) = (
            Arc::clone(self),
            Arc::clone(request),
            Arc::clone(facts),
            response.headers().clone(),
        );
        let learn =
            move |start: &[u8]| gate.learn(&request, &facts, is_page, status, &headers, start);
        if !has_words
            || response.headers().contains_key(LOCATION)
            || response.body().is_end_stream()
        {
            learn(&[]);
            return response;
        }
        response.map(|body| tee::tee(body, learn))
    }

    fn learn(
        self: &Arc<Self>,
        request: &Arc<Outbound>,
        facts: &Arc<RequestFacts>,
        is_page: bool,
        status: StatusCode,
        headers: &HeaderMap,
        start: &[u8],
    ) {
        let policy = self.judge.rules.policy();
        let (exchange, text) = inspect::response(request.view(), headers, start);
        let text = if is_page {
            text.to_lowercase()
        } else {
            text.to_ascii_lowercase()
        };
        let rule = policy.meaning(&SiteResponse {
            status,
            navigation: is_page,
            exchange: &exchange,
            text: &text,
        });
        let is_error = status.is_client_error() || status.is_server_error();
        let means = rule.map_or(
            if is_error {
                Meaning::Failed
            } else {
                Meaning::Fine
            },
            |rule| rule.means,
        );
        let reason = || match rule {
            Some(rule) => format!(
                "{} ({})",
                rule.reason
                    .as_deref()
                    .unwrap_or("A rule matched the site's answer"),
                rule.id
            ),
            None => format!("The site answered {status}"),
        };
        if facts.tier >= Tier::Write {
            if means != Meaning::Fine {
                self.ledger.append_retained(
                    TaskEvent::Failure {
                        request: facts.request,
                        reason: reason(),
                    }
                    .into_record(&facts.task),
                );
            }
            self.count_failure(request, facts, means != Meaning::Fine);
        }
        let sign = Sign {
            means,
            tier: facts.tier,
            is_page,
            succeeded: status.is_success(),
            request,
        };
        let reaction = self.responses.logins.lock().see(&sign, || {
            format!("{}, at {} {}", reason(), facts.method, facts.url)
        });
        let wait = match reaction {
            Reaction::Nothing => return,
            Reaction::CallNow => Duration::ZERO,
            Reaction::CallUnlessRenewed => RENEWAL,
        };
        let (gate, task) = (Arc::clone(self), facts.task.clone());
        tokio::spawn(async move {
            tokio::time::sleep(wait).await;
            gate.raise_alarm(&task).await.ok();
        });
    }

    /// The alarm stays set until the task's state is on disk, so no write gets in between.
    async fn raise_alarm(&self, task: &TaskId) -> Result<(), Refusal> {
        let alarm = self.responses.logins.lock().alarm(task);
        if let Some(reason) = alarm {
            self.stop_task(task.clone(), TaskChange::CallPerson, reason)
                .await?;
            self.responses.logins.lock().clear_alarm(task);
        }
        Ok(())
    }

    fn count_failure(
        self: &Arc<Self>,
        request: &Arc<Outbound>,
        facts: &Arc<RequestFacts>,
        failed: bool,
    ) {
        if !failed && !self.responses.failures.lock().knows(facts) {
            return;
        }
        let (gate, request, facts) = (Arc::clone(self), Arc::clone(request), Arc::clone(facts));
        let mut count = Box::pin(async move {
            if let Ok(fingerprint) = gate.judge.fingerprint(&request).await {
                gate.responses
                    .failures
                    .lock()
                    .record(&facts, fingerprint, failed);
            }
        });
        // For all but a large body this is done at once, before the client can try again.
        if futures_util::FutureExt::now_or_never(&mut count).is_none() {
            tokio::spawn(count);
        }
    }
}

fn is_subresource(request: &HeaderMap) -> bool {
    match headers::text(request, headers::SEC_FETCH_DEST) {
        Some(place) => place != "empty",
        None => headers::text(request, http::header::ACCEPT)
            .is_some_and(|accept| accept.starts_with("image/") || accept.starts_with("text/css")),
    }
}
