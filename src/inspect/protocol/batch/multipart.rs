//! `multipart/mixed` batches of HTTP requests, as Google and OData take them.
//!
//! Google's own Python client ends lines with a bare LF, which form parsers refuse. A boundary that
//! any server might honour must count, so this file splits the parts itself.

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use mime::Mime;

use super::{ENVELOPE, Item, add_header, is_endpoint, malformed};
use crate::inspect::body;
use crate::inspect::fields::is_among;
use crate::inspect::limits::Budget;
use crate::inspect::protocol::Contents;
use crate::model::{Body, Inspection, Operation, Request, Uninspectable};

/// An OData change set is a batch within the batch.
const MAX_LEVELS: usize = 2;
const MAX_HEADERS: usize = 100;

pub(in crate::inspect::protocol) fn unpack(
    envelope: &Operation,
    request: Request,
    budget: &mut Budget,
) -> Result<Option<Contents>, Uninspectable> {
    if !is_endpoint(envelope) {
        return Ok(None);
    }
    let Some(boundary) = boundary_of(request.headers) else {
        return Ok(None);
    };
    let data = match body::decoded(request) {
        Ok(data) => data,
        Err(error) => return error.reason().map(|_| None),
    };
    let mut named = envelope.named(ENVELOPE.into(), budget)?;
    named.body = Body::Empty;
    let contents = Contents {
        operations: vec![named],
        requests: read_parts(envelope, &data, &boundary, 1, budget)?,
    };
    Ok((!contents.requests.is_empty()).then_some(contents))
}

/// None unless the headers give `multipart/mixed` once, with exactly one boundary.
fn boundary_of(headers: &HeaderMap) -> Option<String> {
    let mime: Mime = sole(headers.get_all(CONTENT_TYPE).iter())?
        .to_str()
        .ok()?
        .parse()
        .ok()?;
    let (_, boundary) = sole(mime.params().filter(|(name, _)| *name == mime::BOUNDARY))?;
    let is_valid = mime.essence_str() == "multipart/mixed" && !boundary.as_str().is_empty();
    is_valid.then(|| boundary.as_str().to_owned())
}

fn sole<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn read_parts(
    envelope: &Operation,
    data: &[u8],
    boundary: &str,
    level: usize,
    budget: &mut Budget,
) -> Inspection {
    let mut requests = Vec::new();
    let delimiter = format!("--{boundary}");
    let mut starts = memchr::memmem::find_iter(data, &delimiter).peekable();
    while let Some(start) = starts.next() {
        let end = starts.peek().copied().unwrap_or(data.len());
        let (after_delimiter, part) = split_line(&data[start + delimiter.len()..end]);
        if after_delimiter.starts_with(b"--") && part.trim_ascii().is_empty() {
            continue;
        }
        let (headers, content) = split_headers(part)?;
        let mut codings = headers.get_all("content-transfer-encoding").iter();
        let is_encoded = codings.any(|coding| !is_among(coding, &["binary", "8bit", "7bit"]));
        if is_encoded || !after_delimiter.trim_ascii().is_empty() {
            return Err(malformed(
                "is framed or encoded in a way that the gate does not read",
            ));
        }
        requests.extend(match boundary_of(&headers) {
            Some(_) if level == MAX_LEVELS => {
                let what = format!("nests more than {MAX_LEVELS} levels deep");
                return Err(malformed(&what));
            }
            Some(boundary) => read_parts(envelope, content, &boundary, level + 1, budget)?,
            None => parse(content)?.read(envelope, budget)?,
        });
    }
    Ok(requests)
}

fn parse(content: &[u8]) -> Result<Item<'_>, Uninspectable> {
    let (request_line, rest) = split_line(content.trim_ascii_start());
    let request_line = str::from_utf8(request_line).unwrap_or_default();
    let words: Vec<_> = request_line.split_ascii_whitespace().take(4).collect();
    let ([method, url] | [method, url, "HTTP/1.1" | "HTTP/1.0"]) = words[..] else {
        return Err(malformed("has no request line"));
    };
    let (headers, body) = split_headers(rest)?;
    Ok(Item {
        method,
        url,
        headers,
        body: Bytes::copy_from_slice(body.trim_ascii_end()),
        fields: Default::default(),
    })
}

fn split_line(data: &[u8]) -> (&[u8], &[u8]) {
    data.split_at(memchr::memchr(b'\n', data).map_or(data.len(), |end| end + 1))
}

/// The headers, and what follows them. A part may end with its last header.
fn split_headers(data: &[u8]) -> Result<(HeaderMap, &[u8]), Uninspectable> {
    let padded = [data, b"\r\n\r\n"].concat();
    let mut slots = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let parsed = httparse::parse_headers(&padded, &mut slots);
    let Ok(httparse::Status::Complete((length, lines))) = parsed else {
        return Err(malformed("has a bad header"));
    };
    let mut headers = HeaderMap::new();
    for line in lines {
        add_header(&mut headers, line.name, line.value)?;
    }
    Ok((headers, data.get(length..).unwrap_or_default()))
}
