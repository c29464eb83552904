//! Keeps a test's label out of CORS. A browser asks a site's permission before it sends an unusual
//! header to another origin, but the site never gets this one, and would not allow it.

use http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_REQUEST_HEADERS, ACCESS_CONTROL_REQUEST_METHOD, ORIGIN,
};
use http::request::Parts;
use http::{HeaderValue, Method, Response};

use crate::model::headers::{self, TEST_LABEL};
use crate::system::body::Body;

/// A preflight that asks about the label.
pub(super) struct LabelPreflight {
    origin: HeaderValue,
    /// Without the label, the browser would have sent no preflight.
    is_only_for_label: bool,
}

impl LabelPreflight {
    /// Takes the label out of the headers that a preflight asks about.
    pub fn take(head: &mut Parts) -> Option<Self> {
        if head.method != Method::OPTIONS {
            return None;
        }
        let (labels, others): (Vec<_>, Vec<_>) =
            headers::items(&head.headers, ACCESS_CONTROL_REQUEST_HEADERS)
                .partition(|name| name.eq_ignore_ascii_case(TEST_LABEL.as_ref()));
        if labels.is_empty() {
            return None;
        }
        let origin = head.headers.get(ORIGIN)?.clone();
        let others = HeaderValue::from_bytes(&others.join(&b',')).ok()?;
        let method = headers::text(&head.headers, ACCESS_CONTROL_REQUEST_METHOD);
        let is_only_for_label =
            others.is_empty() && matches!(method, Some("GET" | "HEAD" | "POST"));
        match others.is_empty() {
            true => head.headers.remove(ACCESS_CONTROL_REQUEST_HEADERS),
            false => head.headers.insert(ACCESS_CONTROL_REQUEST_HEADERS, others),
        };
        Some(Self {
            origin,
            is_only_for_label,
        })
    }

    /// None if the site would have been asked without the label, and so must answer.
    pub fn own_answer(&self) -> Option<Response<Body>> {
        if !self.is_only_for_label {
            return None;
        }
        let mut answer = Response::new(Body::default());
        answer.headers_mut().extend([
            (ACCESS_CONTROL_ALLOW_ORIGIN, self.origin.clone()),
            (
                ACCESS_CONTROL_ALLOW_CREDENTIALS,
                HeaderValue::from_static("true"),
            ),
        ]);
        allow_label(&mut answer);
        Some(answer)
    }
}

pub(super) fn allow_label(response: &mut Response<Body>) {
    let label = HeaderValue::from_name(TEST_LABEL);
    response
        .headers_mut()
        .append(ACCESS_CONTROL_ALLOW_HEADERS, label);
}
