//! The gate's own answers: a page for a navigation, and problem details for anything else.

use askama::Template;
use http::header::{self, HeaderName, HeaderValue};
use http::{HeaderMap, Response, StatusCode};

use super::{Refusal, ReplyFormat};
use crate::model::{Decision, HoldId, random_hex};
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
    pub request: Option<&'a str>,
    pub rule: Option<&'a str>,
    pub hold: Option<&'a HoldId>,
    /// The URL that a waiting page watches.
    pub ticket: Option<&'a str>,
    pub nonce: String,
}

impl<'a> Page<'a> {
    pub fn new(title: &'a str, detail: &'a str) -> Self {
        Self {
            title,
            detail,
            request: None,
            rule: None,
            hold: None,
            ticket: None,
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
            let problem = serde_json::json!({
                "title": self.title, "status": status.as_u16(), "detail": self.detail,
                "decision": decision, "rule": self.rule, "hold": self.hold,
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

impl Refusal {
    pub fn answer(&self, rule: Option<&str>, format: &ReplyFormat) -> Response<Body> {
        let title = match self.decision {
            Decision::Pending => "Waiting for a person",
            Decision::Paused => "The task is paused",
            Decision::Denied => "Denied",
            Decision::Cancelled => "The task is cancelled",
            Decision::Aborted => "Not approved",
            _ => "Blocked by writegate",
        };
        Page {
            rule,
            hold: self.hold.as_ref(),
            ..Page::new(title, &self.reason)
        }
        .answer(self.status, Some(self.decision), format)
    }
}

/// The site's answer, or why there is none.
pub(super) fn from_site(
    response: Result<Response<Body>, SendError>,
    format: &ReplyFormat,
) -> Response<Body> {
    response.unwrap_or_else(|error| {
        if let SendError::OwnAddress = error {
            return Refusal::blocked(error.to_string()).answer(None, format);
        }
        let mut answer = Page::new("The site did not answer", &error.to_string()).answer(
            StatusCode::BAD_GATEWAY,
            None,
            format,
        );
        answer
            .headers_mut()
            .insert(OUTCOME, HeaderValue::from_static(error.outcome().as_str()));
        answer
    })
}
