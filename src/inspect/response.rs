//! Reads a site's response into the form that rules match.

use std::io::Read;

use bytes::Bytes;
use encoding_rs::UTF_8;
use http::HeaderMap;

use super::body::{encoding, json};
use super::fields::Fields;
use super::limits::Budget;
use super::operation;
use crate::model::{Body, Operation, Request};

const MAX_TEXT_BYTES: u64 = 256 << 10;

/// Returns the request's method and URL with the response's headers and fields, and the response's
/// text. `start` may be only the beginning of the body, so errors in it are ignored.
pub(crate) fn response(request: Request, headers: &HeaderMap, start: &[u8]) -> (Operation, String) {
    let response = Request {
        headers,
        body: &Bytes::copy_from_slice(start),
        ..request
    };
    let data = response_body(response, MAX_TEXT_BYTES);
    let mut budget = Budget::default();
    let mut fields = Fields::new(&mut budget);
    // The items of a list are data, and say nothing of how the request went.
    if data.trim_ascii_start().starts_with(b"{") {
        json::read(&data, &mut fields).ok();
    }
    let mut exchange = operation::without_fields(response);
    exchange.body = Body::Fields(fields.finish());
    (exchange, UTF_8.decode_without_bom_handling(&data).0.into())
}

/// Decompresses a body as far as it can be read, up to `limit` bytes.
pub(crate) fn response_body(response: Request, limit: u64) -> Vec<u8> {
    let mut data = Vec::new();
    if let Ok(decoded) = encoding::decoded(response) {
        decoded.take(limit).read_to_end(&mut data).ok();
    }
    data
}
