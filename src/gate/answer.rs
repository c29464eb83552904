//! The gate's own answers: a page for a navigation, and problem details for anything else.

use askama::Template;
use http::header::{self, HeaderName, HeaderValue};
use http::{HeaderMap, Response, StatusCode};

use super::{Refusal, ReplyFormat};
use crate::model::{Decision, FALLBACK, HoldId, RequestFacts, random_hex};
use crate::system::body::{self, Body};
use crate::upstream::SendError;

const DECISION: HeaderName = HeaderName::from_static("writegate-decision");
const HOLD: HeaderName = HeaderName::from_static("writegate-hold");
const OUTCOME: HeaderName = HeaderName::from_static("writegate-outcome");

#[derive(Template)]
#[template(path = "gate/page.html")]
pub(super) struct Page<'a> {
    pub title: &'a str,
    pub detail: &'a str,
    /// What the reader can do now.
    pub next_step: Option<String>,
    pub request: Option<&'a RequestFacts>,
    pub hold: Option<&'a HoldId>,
    /// A held request's own URL at the gate. It replaces the request in the browser's history.
    pub ticket: Option<&'a str>,
    /// Whether the page watches its ticket for the result.
    pub is_waiting: bool,
    pub nonce: String,
}

impl<'a> Page<'a> {
    pub fn new(title: &'a str, detail: &'a str) -> Self {
        Self {
            title,
            detail,
            next_step: None,
            request: None,
            hold: None,
            ticket: None,
            is_waiting: false,
            nonce: random_hex::<16>(),
        }
    }

    pub fn answer(
        &self,
        status: StatusCode,
        decision: Option<Decision>,
        format: &ReplyFormat,
    ) -> Response<Body> {
        let mut response = if status == StatusCode::NO_CONTENT {
            Response::new(Body::default())
        } else if format.navigation {
            self.html()
        } else {
            let rule = self.request.and_then(|request| request.rule.as_deref());
            let problem = serde_json::json!({
                "title": self.title, "status": status.as_u16(), "detail": self.detail,
                "decision": decision, "rule": rule, "hold": self.hold,
            });
            own_answer("application/problem+json", format!("{problem}\n"))
        };
        *response.status_mut() = status;
        let headers = response.headers_mut();
        set_header(headers, DECISION, decision.map(Decision::as_str));
        set_header(headers, HOLD, self.hold.map(HoldId::as_str));
        add_cors_headers(headers, format);
        response
    }

    /// It is served on the site's own origin, so it may run nothing but its own script.
    fn html(&self) -> Response<Body> {
        let mut response = own_answer("text/html; charset=utf-8", self.to_string());
        let policy = format!(
            "default-src 'none'; style-src 'nonce-{0}'; script-src 'nonce-{0}'; connect-src 'self'; img-src data:; base-uri 'none'",
            self.nonce
        );
        let headers = response.headers_mut();
        set_header(headers, header::CONTENT_SECURITY_POLICY, Some(policy));
        response
    }
}

pub(super) fn own_answer(content_type: &'static str, body: String) -> Response<Body> {
    let mut response = Response::new(body::full(body));
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    response
}

fn set_header(headers: &mut HeaderMap, name: HeaderName, value: Option<impl TryInto<HeaderValue>>) {
    if let Some(Ok(value)) = value.map(TryInto::try_into) {
        headers.insert(name, value);
    }
}

/// Lets a page on another origin read the answer. `*` would not do for a request with credentials.
fn add_cors_headers(headers: &mut HeaderMap, format: &ReplyFormat) {
    if format.origin.is_none() {
        return;
    }
    let exposed = "writegate-decision, writegate-hold, writegate-outcome";
    let mut set = |name, value| set_header(headers, name, value);
    set(header::ACCESS_CONTROL_ALLOW_ORIGIN, format.origin.clone());
    set(
        header::ACCESS_CONTROL_ALLOW_CREDENTIALS,
        Some(HeaderValue::from_static("true")),
    );
    set(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        Some(HeaderValue::from_static(exposed)),
    );
    set(
        header::ACCESS_CONTROL_ALLOW_METHODS,
        format.preflight_method.clone(),
    );
    set(
        header::ACCESS_CONTROL_ALLOW_HEADERS,
        format.preflight_headers.clone(),
    );
}

/// What a page says of the request that it answers.
#[derive(Clone, Copy, Default)]
pub(super) struct About<'a> {
    pub request: Option<&'a RequestFacts>,
    pub ticket: Option<&'a str>,
}

impl<'a> About<'a> {
    pub fn request(request: &'a RequestFacts) -> Self {
        Self {
            request: Some(request),
            ticket: None,
        }
    }

    pub fn page(self, title: &'a str, detail: &'a str) -> Page<'a> {
        Page {
            request: self.request,
            ticket: self.ticket,
            ..Page::new(title, detail)
        }
    }
}

impl Refusal {
    pub fn answer(&self, request: Option<&RequestFacts>, format: &ReplyFormat) -> Response<Body> {
        let about = request.map(About::request).unwrap_or_default();
        self.answer_about(about, format)
    }

    pub(super) fn answer_about(&self, about: About<'_>, format: &ReplyFormat) -> Response<Body> {
        Page {
            next_step: self.next_step(about.request, format),
            hold: self.hold.as_ref(),
            ..about.page(self.title(), &self.reason)
        }
        .answer(self.status, Some(self.decision), format)
    }

    pub(super) fn title(&self) -> &'static str {
        match self.decision {
            Decision::Pending => "Waiting for a person",
            Decision::Paused => "The task is paused",
            Decision::Denied => "Denied",
            Decision::Cancelled => "The task is cancelled",
            Decision::Aborted => "Not approved",
            _ => "Blocked by writegate",
        }
    }

    fn next_step(&self, request: Option<&RequestFacts>, format: &ReplyFormat) -> Option<String> {
        let console = format.console();
        let is_unknown = request.is_some_and(|it| it.source.as_deref() == Some(FALLBACK));
        Some(match self.decision {
            Decision::Blocked if self.status != StatusCode::FORBIDDEN => return None,
            Decision::Blocked if is_unknown => format!(
                "Nothing was sent to the site. A person can teach the gate what this request is, under Blocked in {console}. It can then be tried again."
            ),
            Decision::Blocked => "Nothing was sent to the site. If it should go through, ask the person who runs the gate to change its rules or flags.".into(),
            Decision::Pending => format!("This request was not sent. A person decides in {console}."),
            Decision::Paused => format!("A person resumes the task in {console}."),
            Decision::Denied => "If it should be done after all, talk to the person who denied it.".into(),
            Decision::Aborted => "To ask for approval again, go back and repeat the action.".into(),
            _ => return None,
        })
    }
}

/// The site's answer, or why there is none.
pub(super) fn from_site(
    response: Result<Response<Body>, SendError>,
    about: About<'_>,
    format: &ReplyFormat,
) -> Response<Body> {
    response.unwrap_or_else(|error| {
        let detail = error.to_string();
        if let SendError::OwnAddress = error {
            return Refusal::blocked(detail).answer_about(about, format);
        }
        let page = about.page("The site did not answer", &detail);
        let mut answer = page.answer(StatusCode::BAD_GATEWAY, None, format);
        let outcome = HeaderValue::from_static(error.outcome().as_str());
        answer.headers_mut().insert(OUTCOME, outcome);
        answer
    })
}
