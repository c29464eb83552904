//! `multipart/mixed` batches of HTTP requests, as Google and OData take them.
//!
//! Google's own Python client ends lines with a bare LF, which form parsers refuse. A boundary that
//! any server might honour must count, so the parts are cut here.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use mime::Mime;

use super::batch::{self, ENVELOPE, Inner, malformed};
use crate::inspect::limits::Budget;
use crate::inspect::{Fault, body, encoding};
use crate::model::{Body, Operation, Request, Uninspectable};

/// An OData change set is a batch within the batch.
const MOST_LEVELS: usize = 2;
const MOST_HEADERS: usize = 100;

pub(super) fn operations(
    envelope: &Operation,
    request: Request,
    budget: &mut Budget,
) -> Result<Option<Vec<Operation>>, Uninspectable> {
    let Some(boundary) = batch::is_endpoint(envelope)
        .then(|| boundary(request.headers))
        .flatten()
    else {
        return Ok(None);
    };
    let data = match encoding::decoded(request).and_then(body::whole) {
        Ok(data) => data,
        Err(Fault::Unreadable(_)) => return Ok(None),
        Err(Fault::Refused(refusal)) => return Err(refusal),
    };
    let mut operations = vec![Operation {
        body: Body::Empty,
        ..envelope.named(ENVELOPE.into(), budget)?
    }];
    read(envelope, &data, &boundary, 1, &mut operations, budget)?;
    Ok(Some(operations).filter(|operations| operations.len() > 1))
}

fn boundary(headers: &HeaderMap) -> Option<String> {
    let mut types = headers.get_all(CONTENT_TYPE).iter();
    let mime: Mime = types
        .next()
        .filter(|_| types.next().is_none())?
        .to_str()
        .ok()?
        .parse()
        .ok()?;
    let mut boundaries = mime.params().filter(|(name, _)| *name == mime::BOUNDARY);
    let (_, boundary) = boundaries
        .next()
        .filter(|_| boundaries.next().is_none() && mime.essence_str() == "multipart/mixed")?;
    Some(boundary.as_str().to_owned()).filter(|boundary| !boundary.is_empty())
}

fn read(
    envelope: &Operation,
    data: &[u8],
    boundary: &str,
    level: usize,
    operations: &mut Vec<Operation>,
    budget: &mut Budget,
) -> Result<(), Uninspectable> {
    let delimiter = format!("--{boundary}");
    let mut starts = memchr::memmem::find_iter(data, &delimiter).peekable();
    while let Some(start) = starts.next() {
        let part = &data[start + delimiter.len()..starts.peek().copied().unwrap_or(data.len())];
        let (after_delimiter, part) = line(part);
        if after_delimiter.starts_with(b"--") && part.trim_ascii().is_empty() {
            continue;
        }
        let (headers, content) = head(part)?;
        let is_plain = |coding: &HeaderValue| {
            ["binary", "8bit", "7bit"]
                .iter()
                .any(|plain| coding.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
        };
        if !after_delimiter.trim_ascii().is_empty()
            || !headers
                .get_all("content-transfer-encoding")
                .iter()
                .all(is_plain)
        {
            return Err(malformed(
                "is framed or encoded in a way that the gate does not read",
            ));
        }
        match self::boundary(&headers) {
            Some(_) if level == MOST_LEVELS => {
                return Err(malformed(&format!(
                    "nests more than {MOST_LEVELS} levels deep"
                )));
            }
            Some(boundary) => read(envelope, content, &boundary, level + 1, operations, budget)?,
            None => {
                for operation in batch::inner(envelope, request(content)?, budget)? {
                    operations.extend(super::of_batched(operation, budget)?);
                }
            }
        }
    }
    Ok(())
}

fn request(content: &[u8]) -> Result<Inner<'_>, Uninspectable> {
    let (first, rest) = line(content.trim_ascii_start());
    let words: Vec<_> = str::from_utf8(first)
        .unwrap_or_default()
        .split_ascii_whitespace()
        .take(4)
        .collect();
    let ([method, url] | [method, url, "HTTP/1.1" | "HTTP/1.0"]) = words[..] else {
        return Err(malformed("has no request line"));
    };
    let (headers, body) = head(rest)?;
    Ok(Inner {
        method,
        url,
        headers,
        body: Bytes::copy_from_slice(body.trim_ascii_end()),
    })
}

fn line(data: &[u8]) -> (&[u8], &[u8]) {
    data.split_at(memchr::memchr(b'\n', data).map_or(data.len(), |end| end + 1))
}

/// The headers, and what follows them. A part may end with its last header.
fn head(data: &[u8]) -> Result<(HeaderMap, &[u8]), Uninspectable> {
    let padded = [data, b"\r\n\r\n"].concat();
    let mut slots = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let Ok(httparse::Status::Complete((length, headers))) =
        httparse::parse_headers(&padded, &mut slots)
    else {
        return Err(malformed("has a bad header"));
    };
    let parse = |header: &httparse::Header| {
        HeaderName::try_from(header.name)
            .ok()
            .zip(HeaderValue::from_bytes(header.value).ok())
    };
    let headers = headers
        .iter()
        .map(parse)
        .collect::<Option<_>>()
        .ok_or_else(|| malformed("has a bad header"))?;
    Ok((headers, data.get(length..).unwrap_or_default()))
}
