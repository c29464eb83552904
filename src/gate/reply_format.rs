//! The request headers that choose the form of the gate's answer. They never change a decision.

use std::sync::Arc;

use http::header::{
    ACCEPT, ACCESS_CONTROL_REQUEST_HEADERS, ACCESS_CONTROL_REQUEST_METHOD, ORIGIN,
    UPGRADE_INSECURE_REQUESTS,
};
use http::{HeaderMap, HeaderValue};

use crate::model::headers;

#[derive(Clone, Debug, Default)]
pub(crate) struct ReplyFormat {
    pub(super) navigation: bool,
    pub(super) origin: Option<HeaderValue>,
    pub(super) preflight_method: Option<HeaderValue>,
    pub(super) preflight_headers: Option<HeaderValue>,
    /// The console's URL, for a page to name. It signs nobody in.
    pub(super) console_url: Option<Arc<str>>,
}

impl ReplyFormat {
    pub fn of(headers: &HeaderMap) -> Self {
        Self {
            navigation: is_navigation(headers),
            origin: headers.get(ORIGIN).cloned(),
            preflight_method: headers.get(ACCESS_CONTROL_REQUEST_METHOD).cloned(),
            preflight_headers: headers.get(ACCESS_CONTROL_REQUEST_HEADERS).cloned(),
            console_url: None,
        }
    }

    /// Where a person decides, in words.
    pub(super) fn console(&self) -> String {
        match &self.console_url {
            Some(url) => format!("the console ({url}, in a browser that is not behind the gate)"),
            None => "the console".into(),
        }
    }
}

/// Browsers send no `Sec-Fetch-Mode` over plain HTTP, and a service worker that passes a
/// navigation on turns it into `same-origin`.
pub(super) fn is_navigation(headers: &HeaderMap) -> bool {
    match headers::text(headers, headers::SEC_FETCH_MODE) {
        Some("navigate") => true,
        None | Some("same-origin") => {
            headers.contains_key(UPGRADE_INSECURE_REQUESTS)
                && headers::lists(headers, ACCEPT, "text/html")
        }
        Some(_) => false,
    }
}
