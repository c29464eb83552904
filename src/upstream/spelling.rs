//! Spells header names for an HTTP/1.1 site when the client used HTTP/2, which has only lower case.
//! Most get hyper's `Title-Case`. These are the ones for which that is known to be wrong.

use std::cell::Cell;
use std::future::ready;

use futures_util::FutureExt;
use http::{Extensions, HeaderMap, HeaderName, Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;

use crate::system::body::Body;

const IRREGULAR: [&str; 10] = [
    "Content-MD5",
    "DataServiceVersion",
    "OData-MaxVersion",
    "OData-Version",
    "RequestVerificationToken",
    "SOAPAction",
    "X-CSRFToken",
    "X-HTTP-Method",
    "X-HTTP-Method-Override",
    "X-RequestDigest",
];

fn irregular(name: &HeaderName) -> Option<&str> {
    let name = name.as_str();
    if name.contains('_') {
        return Some(name);
    }
    IRREGULAR
        .into_iter()
        .find(|spelling| spelling.eq_ignore_ascii_case(name))
}

/// The extensions that make hyper write the irregular names, if there are any. Only its parser can
/// make them, so it is given a head with those names to read.
pub(super) fn of(headers: &HeaderMap) -> Option<Extensions> {
    let lines: String = headers
        .iter()
        .filter_map(|(name, _)| irregular(name))
        .flat_map(|name| [name, ":\r\n"])
        .collect();
    if lines.is_empty() {
        return None;
    }
    let head = format!("GET / HTTP/1.1\r\n{lines}\r\n");
    let io = TokioIo::new(tokio::io::join(head.as_bytes(), Vec::new()));
    let parsed = Cell::new(None);
    let service = service_fn(|request: Request<Incoming>| {
        parsed.set(Some(request.into_parts().0.extensions));
        ready(Err::<Response<Body>, _>("no answer is needed"))
    });
    http1::Builder::new()
        .preserve_header_case(true)
        .serve_connection(io, service)
        .now_or_never();
    parsed.take()
}
