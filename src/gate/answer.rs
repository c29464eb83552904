//! The gate's own answers: a page for a navigation, and problem details for anything else.

use askama::Template;
use http::header::{self, HeaderName, HeaderValue};
use http::{Response, StatusCode};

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
        reply_format: &ReplyFormat,
    ) -> Response<Body> {
        let mut response = if status == StatusCode::NO_CONTENT {
            Response::new(Body::default())
        } else if reply_format.navigation {
            self.html()
        } else {
            let problem = serde_json::json!({
                "title": self.title, "status": status.as_u16(), "detail": self.detail,
                "decision": decision, "rule": self.rule, "hold": self.hold,
            });
            own_answer("application/problem+json", format!("{problem}\n"))
        };
        *response.status_mut() = status;
        let named = [
            (DECISION, decision.map(Decision::as_str)),
            (HOLD, self.hold.map(HoldId::as_str)),
        ];
        for (name, value) in named {
            response
                .headers_mut()
                .extend(value.and_then(|value| Some((name, value.parse::<HeaderValue>().ok()?))));
        }
        allow_reading(&mut response, reply_format);
        response
    }

    /// It is served on the site's own origin, so it may run nothing but its own script.
    fn html(&self) -> Response<Body> {
        let mut response = own_answer("text/html; charset=utf-8", self.to_string());
        let policy = format!(
            "default-src 'none'; style-src 'nonce-{0}'; script-src 'nonce-{0}'; connect-src 'self'; img-src data:; base-uri 'none'",
            self.nonce
        );
        response.headers_mut().extend(
            policy
                .parse::<HeaderValue>()
                .ok()
                .map(|policy| (header::CONTENT_SECURITY_POLICY, policy)),
        );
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

/// Lets a page on another origin read why. `*` would not do for a request with credentials.
fn allow_reading(response: &mut Response<Body>, reply_format: &ReplyFormat) {
    let Some(origin) = &reply_format.origin else {
        return;
    };
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
    headers.insert(
        header::ACCESS_CONTROL_ALLOW_CREDENTIALS,
        HeaderValue::from_static("true"),
    );
    headers.insert(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static("writegate-decision, writegate-hold, writegate-outcome"),
    );
    headers.extend(
        reply_format
            .preflight_method
            .clone()
            .map(|method| (header::ACCESS_CONTROL_ALLOW_METHODS, method)),
    );
    headers.extend(
        reply_format
            .preflight_headers
            .clone()
            .map(|names| (header::ACCESS_CONTROL_ALLOW_HEADERS, names)),
    );
}

impl Refusal {
    pub fn answer(&self, rule: Option<&str>, reply_format: &ReplyFormat) -> Response<Body> {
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
        .answer(self.status, Some(self.decision), reply_format)
    }
}

/// The site's answer, or why there is none.
pub(super) fn from_site(
    response: Result<Response<Body>, SendError>,
    reply_format: &ReplyFormat,
) -> Response<Body> {
    response.unwrap_or_else(|error| {
        if let SendError::OwnAddress = error {
            return Refusal::blocked(error.to_string()).answer(None, reply_format);
        }
        let mut answer = Page::new("The site did not answer", &error.to_string()).answer(
            StatusCode::BAD_GATEWAY,
            None,
            reply_format,
        );
        answer
            .headers_mut()
            .insert(OUTCOME, HeaderValue::from_static(error.outcome().as_str()));
        answer
    })
}
