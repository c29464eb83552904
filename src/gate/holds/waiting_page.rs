//! The waiting page. A pending navigation freezes browser automation, so a held one is answered at
//! once with a page that watches a reserved URL. When the hold ends, the page loads the held URL,
//! and the gate answers that load with the hold's result: the address bar, relative links and cookie
//! paths are then as the site meant them.

use std::time::{Duration, Instant};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, REFERRER_POLICY, REFRESH};
use http::{HeaderValue, Method, Response, StatusCode};
use serde_json::json;

use super::HeldRequests;
use super::held::{HeldRequest, Stage};
use super::result::HoldResult;
use crate::gate::answer::{Page, own_answer};
use crate::gate::{ReplyFormat, follow_ups};
use crate::model::{Decision, RequestFacts};
use crate::system::body::Body;
use crate::upstream::{Outbound, SendError};

/// The gate answers this path on every origin. Nothing below it reaches a site.
const RESERVED: &str = "/.well-known/writegate/";

impl Stage {
    /// The page stays in view when the answer is a download or a 204, so these
    /// words must still be true then.
    fn title_and_detail(&self, facts: &RequestFacts) -> (&'static str, &'static str) {
        // A request that waited behind a question may pass by a rule, with no approval.
        let (sent, unanswered) = if facts.tier.stops() {
            ("Approved and sent", "Approved, but the site did not answer")
        } else {
            ("Sent", "The site did not answer")
        };
        match self {
            Self::BehindQuestion => (
                "Waiting for a person to answer",
                "Nothing was sent to the site. A person is being asked about an earlier request, and this one waits its turn. \
                If you are an agent: do not retry, reload or go back, and do not try another way to do it. \
                Tell your user that an answer is needed, and wait here. This page gives way to the result by itself.",
            ),
            Self::Recording | Self::Pending if facts.rule.is_none() => (
                "Waiting for a person to approve",
                "Nothing was sent to the site. No rule names this request, so it waits until a person approves it. \
                If you are an agent: do not retry, reload or go back, and do not try another way to do it. \
                Tell your user that approval is needed, and wait here. This page gives way to the result by itself.",
            ),
            Self::Passing => (
                "Waiting for the site",
                "A rule passes this request, and it is being sent once. Do not send it again. \
                This page gives way to the site's answer by itself.",
            ),
            Self::Recording | Self::Pending => (
                "Waiting for a person to approve",
                "Nothing was sent to the site. This action cannot be taken back, so it waits until a person approves it. \
                If you are an agent: do not retry, reload or go back, and do not try another way to do it. \
                Tell your user that approval is needed, and wait here. This page gives way to the result by itself.",
            ),
            Self::Sending => (
                "Approved, and waiting for the site",
                "A person approved this request, and it is being sent once. Do not send it again. \
                This page gives way to the site's answer by itself.",
            ),
            Self::Ended(result) => match **result {
                HoldResult::Refused(_) => ("Not approved", "Nothing was sent to the site."),
                HoldResult::Failed(SendError::Unanswered(_)) => (
                    unanswered,
                    "The outcome is unknown: the site may have acted on it. Do not send it again.",
                ),
                HoldResult::Failed(_) => (unanswered, "Do not send it again."),
                HoldResult::Buffered(_) | HoldResult::Streaming(_) => (
                    sent,
                    "The site has answered. If this page stays, the answer was a download or had no content. Do not send it again.",
                ),
            },
        }
    }
}

impl HeldRequest {
    pub(super) fn waiting_page(&self, format: &ReplyFormat) -> Response<Body> {
        self.page_polled();
        let facts = self.facts();
        let stage = self.stage.borrow().clone();
        let (title, detail) = stage.title_and_detail(&facts);
        let is_hold = facts.tier.stops() && !matches!(stage, Stage::BehindQuestion);
        let page = Page {
            request: Some(&format!("{} {}", facts.method, facts.url)),
            rule: facts.rule.as_deref(),
            hold: is_hold.then_some(&self.id),
            ticket: Some(&format!("{RESERVED}{}/{}", self.id, self.ticket)),
            ..Page::new(title, detail)
        };
        page.answer(StatusCode::ACCEPTED, Some(Decision::Pending), format)
    }
}

impl HeldRequests {
    /// Returns once each waiting page whose request was sent has loaded the result, or has closed.
    pub async fn wait_for_pages(&self) {
        while self
            .registry
            .lock()
            .holds()
            .any(|held| held.page_awaits_result())
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// The answer to a request that a waiting page made, if this is one.
    pub fn answer_waiting_page(
        &self,
        request: &Outbound,
        format: &ReplyFormat,
    ) -> Option<Response<Body>> {
        if let Some(ticket) = request.target.path().strip_prefix(RESERVED) {
            return Some(self.answer_ticket(request, ticket, format).unwrap_or_else(|| {
                let detail = "The gate no longer knows this hold. Ask a person what became of it, and do not send it again.";
                Page::new("Unknown hold", detail).answer(StatusCode::GONE, None, format)
            }));
        }
        if !format.navigation || request.method != Method::GET {
            return None;
        }
        let held = self.registry.lock().take_reserved(
            request.task.clone(),
            request.url(),
            Instant::now(),
        )?;
        let Stage::Ended(result) = held.stage.borrow().clone() else {
            return None;
        };
        held.page_got_result();
        let mut answer = self.deliver(&held, &result, format);
        follow_ups::forbid_caching(&mut answer);
        if let Some(redirected) = held.redirected.lock().take() {
            self.follow_ups().answered_as_get(redirected, &answer);
        }
        Some(answer)
    }

    fn answer_ticket(
        &self,
        request: &Outbound,
        ticket: &str,
        format: &ReplyFormat,
    ) -> Option<Response<Body>> {
        let (id, ticket) = ticket.split_once('/')?;
        let held = self.registry.lock().get(&id.into())?;
        verify_slices_are_equal(held.ticket.as_bytes(), ticket.as_bytes()).ok()?;
        let facts = held.facts();
        if facts.task != request.task {
            return None;
        }
        let stage = held.stage.borrow().clone();
        let reserved = matches!(stage, Stage::Ended(_))
            && self.registry.lock().reserve_url(
                request.task.clone(),
                held.url.clone(),
                held.id.clone(),
                Instant::now(),
            );
        if format.navigation && !reserved {
            return Some(held.waiting_page(format));
        }
        held.page_polled();
        let (title, detail) = stage.title_and_detail(&facts);
        // With scripts off, the page polls by refreshing, so a refresh also leads to the result.
        if format.navigation {
            let mut page = Page::new(title, detail).answer(StatusCode::ACCEPTED, None, format);
            let headers = page.headers_mut();
            headers.insert(REFRESH, format!("0; url={}", held.url).parse().ok()?);
            // This page's URL holds the ticket.
            headers.insert(REFERRER_POLICY, HeaderValue::from_static("origin"));
            return Some(page);
        }
        let status =
            json!({ "title": title, "detail": detail, "url": reserved.then_some(&held.url) });
        let mut answer = own_answer("application/json", status.to_string());
        // A page in a sandboxed frame has no origin of its own. The ticket is what guards this.
        answer
            .headers_mut()
            .insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        Some(answer)
    }
}
