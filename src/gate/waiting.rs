//! The waiting page. A pending navigation freezes browser automation, so a held one is answered at
//! once with a page that watches a reserved URL. When the hold ends, the page loads the held URL,
//! and the gate answers that load with the kept answer: the address bar, relative links and cookie
//! paths are then as the site meant them.

use std::time::Instant;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use http::header::{CACHE_CONTROL, LOCATION};
use http::{HeaderValue, Method, Response, StatusCode};
use hudsucker::Body;
use serde_json::json;

use super::answer::{Page, own_answer};
use super::held::{Held, Progress};
use super::{Asker, Gate};
use crate::ledger::Decision;
use crate::outbound::Outbound;

/// On every origin. Nothing below it reaches a site.
const RESERVED: &str = "/.well-known/writegate/";

impl Held {
    pub(super) fn waiting_page(&self, asker: &Asker) -> Response<Body> {
        self.page_seen();
        let detail = "Nothing was sent to the site. This action cannot be taken back, so it waits until a person approves it. \
            If you are an agent: do not retry, reload or go back, and do not try another way to do it. \
            Tell your user that approval is needed, and wait here. This page gives way to the result by itself.";
        let page = Page {
            request: Some(&format!("{} {}", self.facts.method, self.facts.url)),
            rule: self.facts.rule.as_deref(),
            hold: Some(&self.id),
            ticket: Some(&format!("{RESERVED}{}/{}", self.id, self.ticket)),
            ..Page::new("Waiting for a person to approve", detail)
        };
        page.answer(StatusCode::ACCEPTED, Some(Decision::Pending), asker)
    }
}

impl Gate {
    /// The answer to a request that a waiting page made, if this is one.
    pub(super) fn answer_waiting_page(
        &self,
        request: &Outbound,
        asker: &Asker,
    ) -> Option<Response<Body>> {
        if let Some(ticket) = request.target.path().strip_prefix(RESERVED) {
            return Some(self.answer_ticket(request, ticket, asker).unwrap_or_else(|| {
                let detail = "The gate no longer knows this hold. Ask a person what became of it, and do not send it again.";
                Page::new("Unknown hold", detail).answer(StatusCode::GONE, None, asker)
            }));
        }
        if !asker.navigation || request.method != Method::GET {
            return None;
        }
        let held =
            self.desk
                .lock()
                .answer_call(request.task.clone(), request.url(), Instant::now())?;
        let Progress::Ended(ending) = held.progress.borrow().clone() else {
            return None;
        };
        let mut answer = self.hand_over(&held, &ending, asker);
        // It answers the held request, and must not be remembered as the answer to a GET.
        answer
            .headers_mut()
            .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Some(answer)
    }

    fn answer_ticket(
        &self,
        request: &Outbound,
        ticket: &str,
        asker: &Asker,
    ) -> Option<Response<Body>> {
        let (id, ticket) = ticket.split_once('/')?;
        let held = self.desk.lock().get(&id.into())?;
        verify_slices_are_equal(held.ticket.as_bytes(), ticket.as_bytes())
            .ok()
            .filter(|()| held.facts.task == request.task)?;
        let progress = held.progress.borrow().clone();
        let state = match progress {
            Progress::Ended(_) => {
                self.desk.lock().call(
                    request.task.clone(),
                    held.url.clone(),
                    held.id.clone(),
                    Instant::now(),
                );
                json!({ "state": "ended", "url": held.url })
            }
            _ if asker.navigation => return Some(held.waiting_page(asker)),
            Progress::Sending => json!({ "state": "sending" }),
            Progress::Recording | Progress::Pending => json!({ "state": "pending" }),
        };
        held.page_seen();
        let mut answer = own_answer("application/json", state.to_string());
        // With scripts off, the page comes here by a refresh.
        if asker.navigation {
            *answer.status_mut() = StatusCode::SEE_OTHER;
            answer
                .headers_mut()
                .insert(LOCATION, held.url.parse().ok()?);
        }
        Some(answer)
    }
}
