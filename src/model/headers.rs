//! Header handling that both sides of the proxy share.

use http::header::{self, AsHeaderName};
use http::{HeaderMap, HeaderName};

pub(crate) const SEC_FETCH_DEST: HeaderName = HeaderName::from_static("sec-fetch-dest");
pub(crate) const SEC_FETCH_MODE: HeaderName = HeaderName::from_static("sec-fetch-mode");
/// Names the test that sent a request. It is meant for the gate, and no site gets it.
pub(crate) const TEST_LABEL: HeaderName = HeaderName::from_static("writegate-test");

pub(crate) fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// The client's own claim, so it may change only the form of an answer.
pub(crate) fn is_from_browser(headers: &HeaderMap) -> bool {
    text(headers, header::USER_AGENT).is_some_and(|agent| agent.starts_with("Mozilla/"))
}

/// The items of a comma-separated header, over all its lines.
pub(crate) fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(name).into_iter();
    lines
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b','))
        .map(<[u8]>::trim_ascii)
}

pub(crate) fn lists(headers: &HeaderMap, name: HeaderName, item: &str) -> bool {
    items(headers, name).any(|listed| listed.eq_ignore_ascii_case(item.as_bytes()))
}

/// Removes what concerns one connection only (RFC 9110, section 7.6.1).
pub(crate) fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let named =
        items(headers, header::CONNECTION).filter_map(|name| HeaderName::from_bytes(name).ok());
    let standard = headers.keys().filter(|name| {
        matches!(
            name.as_str(),
            "connection"
                | "keep-alive"
                | "proxy-connection"
                | "proxy-authorization"
                | "proxy-authenticate"
                | "te"
                | "transfer-encoding"
                | "upgrade"
        )
    });
    for name in named.chain(standard.cloned()).collect::<Vec<_>>() {
        headers.remove(name);
    }
}
