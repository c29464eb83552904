//! Checks each response: counts failed writes, and calls a person when a login expires.

pub(super) mod challenge;
mod failures;
mod logins;
mod message;
mod prefix;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, Response, StatusCode};
use hyper::body::Body as _;
use parking_lot::Mutex;

use super::Refusal;
use super::judge::Judge;
use super::tasks::Tasks;
use crate::inspect;
use crate::ledger::Ledger;
use crate::model::{RequestFacts, TaskChange, TaskEvent, TaskId, Tier, headers};
use crate::policy::{Meaning, SiteResponse};
use crate::system::body::Body;
use crate::upstream::Outbound;
use failures::Failures;
use logins::{Logins, Observed};

pub(super) struct ResponseChecks {
    ledger: Ledger,
    tasks: Tasks,
    judge: Arc<Judge>,
    logins: Mutex<Logins>,
    failures: Mutex<Failures>,
}

/// A request and the head of its response.
struct Exchange {
    request: Arc<Outbound>,
    facts: Arc<RequestFacts>,
    /// It is a top-level page, and not a frame.
    is_page: bool,
    status: StatusCode,
    headers: HeaderMap,
}

impl ResponseChecks {
    pub fn new(ledger: &Ledger, tasks: &Tasks, judge: &Arc<Judge>) -> Arc<Self> {
        Arc::new(Self {
            ledger: ledger.clone(),
            tasks: tasks.clone(),
            judge: Arc::clone(judge),
            logins: Mutex::default(),
            failures: Mutex::default(),
        })
    }

    /// Refuses a write that has failed too often, and first pauses a task whose login has expired.
    pub async fn before_send(
        &self,
        request: &Arc<Outbound>,
        facts: &RequestFacts,
    ) -> Result<(), Refusal> {
        if facts.tier == Tier::Support {
            self.logins.lock().cancel_alarm_if_renewing(request);
        }
        if facts.tier < Tier::Write {
            return Ok(());
        }
        self.raise_alarm(&facts.task).await?;
        if !self.failures.lock().has_any(&facts.url) {
            return Ok(());
        }
        let limit = self.judge.policy().max_failures();
        let fingerprint = self.judge.fingerprint(request).await?;
        if self.failures.lock().count(&facts.url, &fingerprint) >= limit {
            return Err(Refusal::blocked(format!(
                "The site has failed this same request {limit} times, so it is not sent again. Find the cause, or ask a person."
            )));
        }
        Ok(())
    }

    /// Passes the response on unchanged, and checks it before its last byte reaches the client.
    pub fn watch(
        self: &Arc<Self>,
        response: Response<Body>,
        request: &Arc<Outbound>,
        facts: &Arc<RequestFacts>,
    ) -> Response<Body> {
        if challenge::asks_to_sign_in(&request.headers, &response) {
            self.logins.lock().record_challenge(request);
            return response;
        }
        let status = response.status();
        let content_type = headers::text(response.headers(), CONTENT_TYPE)
            .unwrap_or_default()
            .to_ascii_lowercase();
        let is_html = content_type.contains("html");
        let is_page = facts.navigation
            && headers::text(&request.headers, headers::SEC_FETCH_DEST)
                .is_none_or(|destination| destination == "document" || destination == "empty");
        // Many sites send the JSON response to a write as plain text or as HTML.
        let has_text = content_type.contains("json")
            || (is_page && is_html)
            || (facts.tier >= Tier::Write && (is_html || content_type.contains("plain")));
        let may_concern_login =
            !status.is_success() || (has_text && logins::has_credentials(&request.headers));
        let matters = is_page
            || facts.tier > Tier::Read
            || (may_concern_login && !is_subresource(&request.headers));
        if !matters || status == StatusCode::SWITCHING_PROTOCOLS {
            return response;
        }
        let exchange = Exchange {
            request: Arc::clone(request),
            facts: Arc::clone(facts),
            is_page,
            status,
            headers: response.headers().clone(),
        };
        if !has_text || exchange.headers.contains_key(LOCATION) || response.body().is_end_stream() {
            self.check(&exchange, &[]);
            return response;
        }
        let checks = Arc::clone(self);
        response.map(|body| prefix::on_prefix(body, move |prefix| checks.check(&exchange, prefix)))
    }

    fn check(self: &Arc<Self>, exchange: &Exchange, body_prefix: &[u8]) {
        let Exchange { facts, status, .. } = exchange;
        let policy = self.judge.policy();
        let (operation, text) =
            inspect::response(exchange.request.view(), &exchange.headers, body_prefix);
        let text = match exchange.is_page {
            true => text.to_lowercase(),
            false => text.to_ascii_lowercase(),
        };
        let rule = policy.meaning(&SiteResponse {
            status: *status,
            navigation: exchange.is_page,
            exchange: &operation,
            text: &text,
        });
        let meaning = match rule {
            Some(rule) => rule.means,
            None if status.is_client_error() || status.is_server_error() => Meaning::Failed,
            None => Meaning::Fine,
        };
        let reason = || match rule {
            Some(rule) => {
                let default = "A rule matched the site's answer";
                let reason = rule.reason.as_deref().unwrap_or(default);
                format!("{reason} ({})", rule.id)
            }
            None => format!("The site answered {status}"),
        };
        let has_failed = meaning != Meaning::Fine;
        let is_write = facts.tier >= Tier::Write;
        // A step's report needs to know of a sign-in page or an error that the status hides.
        let is_read_of_step = facts.tier == Tier::Read && facts.step.is_some();
        if has_failed && (is_write || (is_read_of_step && status.as_u16() < 400)) {
            let reason = match message::of(&operation, facts, &exchange.request.headers) {
                Some(message) => format!("{}. The site said: {message}", reason()),
                None => reason(),
            };
            let event = TaskEvent::Failure {
                request: facts.request,
                reason,
            };
            self.ledger.append_retained(event.into_record(&facts.task));
        }
        if is_write {
            self.count_write(exchange, has_failed);
        }
        let observed = Observed { exchange, meaning };
        let reason = || format!("{}, at {} {}", reason(), facts.method, facts.url);
        if let Some(delay) = self.logins.lock().observe(&observed, reason) {
            self.raise_alarm_after(delay, facts.task.clone());
        }
    }

    /// Counts a failed write, or resets the count after a success.
    fn count_write(self: &Arc<Self>, exchange: &Exchange, failed: bool) {
        let facts = Arc::clone(&exchange.facts);
        if !failed && !self.failures.lock().has_any(&facts.url) {
            return;
        }
        let checks = Arc::clone(self);
        let request = Arc::clone(&exchange.request);
        let mut count = Box::pin(async move {
            if let Ok(write) = checks.judge.fingerprint(&request).await {
                checks.failures.lock().record(&facts.url, write, failed);
            }
        });
        // For all but a large body this is done at once, before the client can try again.
        if (&mut count).now_or_never().is_none() {
            tokio::spawn(count);
        }
    }

    fn raise_alarm_after(self: &Arc<Self>, delay: Duration, task: TaskId) {
        let checks = Arc::clone(self);
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            checks.raise_alarm(&task).await.ok();
        });
    }

    /// Calls a person if the task has an alarm. The alarm stays set until the task's state is on
    /// disk, so that no write gets in between.
    async fn raise_alarm(&self, task: &TaskId) -> Result<(), Refusal> {
        let Some(reason) = self.logins.lock().alarm(task) else {
            return Ok(());
        };
        let change = TaskChange::CallPerson;
        self.tasks.stop(task.clone(), change, reason).await?;
        self.logins.lock().clear_alarm(task);
        Ok(())
    }
}

pub(super) fn is_subresource(request: &HeaderMap) -> bool {
    match headers::text(request, headers::SEC_FETCH_DEST) {
        Some(destination) => destination != "empty",
        None => headers::text(request, ACCEPT)
            .is_some_and(|accept| accept.starts_with("image/") || accept.starts_with("text/css")),
    }
}
