//! Answers the requests that a waiting page causes. None of them reaches the site.
//!
//! Each held navigation has a *ticket*, a URL on the site's origin that the gate answers. The waiting
//! page puts it in the browser's history in place of the request, and polls it. When the hold ends,
//! the page loads the held URL, and the gate answers that load with the result, so that the address
//! bar, relative links and cookie paths are as the site meant them. The browser keeps the ticket as
//! that page's referrer, which is how the gate tells a reload of the result from a new request.

use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, REFERER, REFERRER_POLICY, REFRESH, SET_COOKIE};
use http::{HeaderValue, Method, Response, StatusCode};
use serde_json::json;

use super::HeldRequests;
use super::held::{HeldRequest, Stage};
use super::result::HoldResult;
use super::waiting_page::past_hold_page;
use crate::gate::answer::{About, own_answer};
use crate::gate::judge::{redacted_url, truncate};
use crate::gate::{ReplyFormat, follow_ups};
use crate::model::{Hold, HoldId, TaskId, headers};
use crate::system::body::Body;
use crate::upstream::Outbound;

/// The gate answers this path on every origin. A ticket is `ID/SECRET` below it.
const RESERVED: &str = "/.well-known/writegate/";

impl HeldRequest {
    pub(super) fn ticket_path(&self) -> String {
        format!("{RESERVED}{}/{}", self.id, self.ticket)
    }
}

impl HeldRequests {
    /// Returns once each waiting page whose request was sent has loaded the result, or has closed.
    pub async fn wait_for_pages(&self) {
        while (self.registry.lock().holds()).any(|held| held.page_awaits_result()) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    pub fn has_page_awaiting_result(&self, task: &TaskId) -> bool {
        (self.registry.lock().holds())
            .any(|held| held.page_awaits_result() && held.facts().task == *task)
    }

    /// None if the request has nothing to do with a waiting page.
    pub async fn answer_ticket_holder(
        &self,
        request: &Outbound,
        format: &ReplyFormat,
    ) -> Option<Response<Body>> {
        if let Some(ticket) = request.target.path().strip_prefix(RESERVED) {
            return Some(match self.find(ticket, request) {
                Some(held) => self.answer_ticket(&held, format),
                None => past_hold_page(self.stored(ticket, request).await.as_ref(), format),
            });
        }
        if !format.navigation || request.method != Method::GET {
            return None;
        }
        if let Some(result) = self.first_load(request, format) {
            return Some(result);
        }
        let ticket = referring_ticket(request)?;
        if let Some(held) = self.find(ticket, request) {
            return self.later_load(&held, request, format);
        }
        // A page keeps its referrer when a script gives it another address.
        let url = truncate(redacted_url(&request.view()).into());
        match self.stored(ticket, request).await {
            Some(hold) if hold.card.facts.url != url => None,
            hold => Some(past_hold_page(hold.as_ref(), format)),
        }
    }

    fn find(&self, ticket: &str, request: &Outbound) -> Option<Arc<HeldRequest>> {
        let (id, secret) = ticket.split_once('/')?;
        let held = self.registry.lock().get(&id.into())?;
        verify_slices_are_equal(held.ticket.as_bytes(), secret.as_bytes()).ok()?;
        (held.facts().task == request.task).then_some(held)
    }

    fn answer_ticket(&self, held: &HeldRequest, format: &ReplyFormat) -> Response<Body> {
        let facts = held.facts();
        let stage = held.stage.borrow().clone();
        let is_reserved = match &stage {
            // The gate's own page needs no particular address.
            Stage::Ended(result) if format.navigation && !result.is_from_site() => {
                return self.deliver_to_page(held, result, format);
            }
            Stage::Ended(_) => self.registry.lock().reserve_url(
                facts.task.clone(),
                held.url.clone(),
                held.id.clone(),
                Instant::now(),
            ),
            _ => false,
        };
        if format.navigation && !is_reserved {
            return held.waiting_page(format);
        }
        held.page_polled();
        let (title, detail) = stage.title_and_detail(&facts);
        // With scripts off, the page polls by refreshing, so a refresh also leads to the result.
        if format.navigation {
            let page = About::request(&facts).page(title, detail);
            let mut page = page.answer(StatusCode::ACCEPTED, None, format);
            if let Ok(refresh) = format!("0; url={}", held.url).parse() {
                page.headers_mut().insert(REFRESH, refresh);
            }
            return page;
        }
        let url = is_reserved.then_some(&held.url);
        let status = json!({ "title": title, "detail": detail, "url": url });
        let mut answer = own_answer("application/json", status.to_string());
        // A page in a sandboxed frame has no origin of its own. The ticket is what guards this.
        let anyone = HeaderValue::from_static("*");
        (answer.headers_mut()).insert(ACCESS_CONTROL_ALLOW_ORIGIN, anyone);
        answer
    }

    /// The result, for a page that was just told to load the held URL. It goes by a reservation,
    /// because a sandboxed frame or a script sends no referrer.
    fn first_load(&self, request: &Outbound, format: &ReplyFormat) -> Option<Response<Body>> {
        let task = request.task.clone();
        let held = (self.registry.lock()).take_reserved(task, request.url(), Instant::now())?;
        let Stage::Ended(result) = held.stage.borrow().clone() else {
            return None;
        };
        Some(self.deliver_to_page(&held, &result, format))
    }

    /// The same result, after Reload, Back or Forward.
    fn later_load(
        &self,
        held: &HeldRequest,
        request: &Outbound,
        format: &ReplyFormat,
    ) -> Option<Response<Body>> {
        if request.url() != held.url {
            return None;
        }
        let Stage::Ended(result) = held.stage.borrow().clone() else {
            return Some(held.waiting_page(format));
        };
        let is_repeat = !held.has_waiting_page();
        let mut answer = self.deliver_to_page(held, &result, format);
        // The browser may have newer cookies by now.
        if is_repeat {
            answer.headers_mut().remove(SET_COOKIE);
        }
        Some(answer)
    }

    fn deliver_to_page(
        &self,
        held: &HeldRequest,
        result: &HoldResult,
        format: &ReplyFormat,
    ) -> Response<Body> {
        held.page_got_result();
        let mut answer = self.deliver(held, result, format);
        follow_ups::forbid_caching(&mut answer);
        if answer.status().is_redirection() {
            hide_ticket(&mut answer);
        }
        if let Some(redirected) = held.redirected.lock().take() {
            self.follow_ups().answered_as_get(redirected, &answer);
        }
        answer
    }

    /// The secret is gone by now, so this tells only what the task could also ask the gate for.
    async fn stored(&self, ticket: &str, request: &Outbound) -> Option<Hold> {
        let id = HoldId::from(ticket.split('/').next().unwrap_or_default());
        let hold = Box::pin(self.store.call(move |store| store.hold(&id))).await;
        hold.ok()?
            .filter(|hold| hold.card.facts.task == request.task)
    }
}

/// The ticket of the page that a navigation came from.
fn referring_ticket(request: &Outbound) -> Option<&str> {
    let referer = headers::text(&request.headers, REFERER)?;
    let (origin, ticket) = referer.split_once(RESERVED)?;
    (origin == request.origin.to_string()).then_some(ticket)
}

/// Keeps the ticket out of the referrer of the request that follows a redirect.
fn hide_ticket(redirect: &mut Response<Body>) {
    let headers = redirect.headers_mut();
    // The site's own policy may be stricter than `origin`.
    let policy = match headers.contains_key(REFERRER_POLICY) {
        true => "no-referrer",
        false => "origin",
    };
    headers.insert(REFERRER_POLICY, HeaderValue::from_static(policy));
}
