//! A site's answer, in the form that rules match.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;

use super::fields::Fields;
use super::limits::Budget;
use super::{encoding, json, split_target};
use crate::model::{Body, Operation, Request};

const LONGEST_TEXT: u64 = 256 << 10;

/// The request's method and URL with the answer's headers and fields, and the answer's text.
/// `start` may be cut short, so whatever can be read of it counts.
pub(crate) fn response(request: Request, headers: &HeaderMap, start: &[u8]) -> (Operation, String) {
    let mut data = Vec::new();
    if let Ok(decoded) = encoding::decoded(Request {
        headers,
        body: &Bytes::copy_from_slice(start),
        ..request
    }) {
        decoded.take(LONGEST_TEXT).read_to_end(&mut data).ok();
    }
    let mut budget = Budget::default();
    let mut fields = Fields::new(&mut budget);
    // The items of a list are data, and say nothing of how the request went.
    if data.trim_ascii_start().starts_with(b"{") {
        json::read(&data, &mut fields).ok();
    }
    let exchange = Operation {
        method: request.method.to_owned(),
        other_methods: Vec::new(),
        origin: request.origin.clone(),
        path: split_target(request.target).0.to_owned(),
        other_paths: Vec::new(),
        query: Arc::default(),
        headers: Arc::new(headers.clone()),
        body: Body::Fields(fields.finish()),
        patch: None,
        name: None,
    };
    (exchange, String::from_utf8_lossy(&data).into_owned())
}
