//! Requests and WebSocket messages: inspected, judged and redacted.

use std::io::{self, Read};
use std::sync::LazyLock;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};

use super::{DEFAULT, split_once, stopping};
use crate::inspect;
use crate::model::{Body, Content, Inspection, Origin, Request, Tier};
use crate::policy::{Policy, SiteResponse};
use crate::redact;
use crate::rules::sample::Sample;

const SECRET: &str = "zebra-crossing";

static PUBLISHED: LazyLock<Policy> =
    LazyLock::new(|| stopping("fields = { status = 'published' }").expect("valid rules"));

/// `METHOD URL`, a header a line, an empty line and the body.
pub fn requests(data: &[u8]) {
    let (head, body) = split_once(data, b"\n\n");
    let Some((sample, headers)) = parse_head(head) else {
        return;
    };
    let request = Request {
        method: &sample.method,
        origin: &sample.origin,
        target: &sample.target,
        headers: &headers,
        body: &Bytes::copy_from_slice(body),
    };
    let inspection = inspect::request(request);
    judge_and_redact(&inspection);
    if says_published(&headers, body) {
        assert!(PUBLISHED.judge(&inspection).tier.stops(), "{inspection:?}");
    }

    let chunked = &ChunkedBody(body);
    let spooled = inspect::request(Request {
        body: chunked,
        ..request
    });
    assert_eq!(format!("{inspection:?}"), format!("{spooled:?}"));

    redact::headers(&headers);
    a_password_in_the_query_is_masked(&sample.target);
    let (exchange, text) = inspect::response(request, &headers, body);
    DEFAULT.meaning(&SiteResponse {
        status: StatusCode::OK,
        navigation: true,
        exchange: &exchange,
        text: &text,
    });
}

/// `t` for text or any other byte for binary, and then the message.
pub fn messages(data: &[u8]) {
    let Some((kind, message)) = data.split_first() else {
        return;
    };
    let text = *kind == b't' && str::from_utf8(message).is_ok();
    let socket = Request {
        method: "GET",
        origin: &Origin::parse(true, "site.test").expect("a valid host"),
        target: "/socket",
        headers: &HeaderMap::new(),
        body: &Bytes::new(),
    };
    let inspection = inspect::message(socket, message, text);
    judge_and_redact(&inspection);
    if json_says_published(message) {
        assert!(PUBLISHED.judge(&inspection).tier.stops(), "{inspection:?}");
    }
    inspect::is_heartbeat(|| inspection, message.len());
}

/// None for what the HTTP server would not have let in.
fn parse_head(head: &[u8]) -> Option<(Sample, HeaderMap)> {
    let mut lines = head.split(|byte| *byte == b'\n');
    let (method, url) = str::from_utf8(lines.next()?).ok()?.split_once(' ')?;
    let sample = Sample::new(method, url).ok()?;
    sample.target.parse::<PathAndQuery>().ok()?;
    let header = |line| {
        let (name, value) = split_once(line, b": ");
        let name = HeaderName::from_bytes(name).ok();
        name.zip(HeaderValue::from_bytes(value).ok())
    };
    let headers = lines.take(100).filter_map(header).collect();
    (sample.method != Method::CONNECT.as_str()).then_some((sample, headers))
}

fn judge_and_redact(inspection: &Inspection) {
    let verdict = DEFAULT.judge(inspection);
    let operations = inspection.as_deref().unwrap_or_default();
    assert_eq!(verdict.operations.len(), operations.len());
    assert_eq!(verdict.tier.stops(), verdict.reason.is_some());
    let strictest = verdict.operations.iter().map(|each| each.tier).max();
    assert!(verdict.tier >= strictest.unwrap_or(Tier::Block));
    for operation in operations.iter().take(100) {
        redact::path(&operation.path);
        operation.name.as_deref().map(redact::text);
        let body = match &operation.body {
            Body::Fields(fields) => &fields[..],
            _ => &[],
        };
        for fields in [&operation.query, body] {
            for shown in redact::fields(fields, 400, 2000).0 {
                let trivial = ["", "true", "false", "null", "[]", "{}", redact::MASK];
                let is_password = inspect::field_key(&shown.name) == "password";
                assert!(!is_password || trivial.contains(&&*shown.value));
            }
        }
    }
}

/// Reads the body with parsers that share no code with `inspect`.
fn says_published(headers: &HeaderMap, body: &[u8]) -> bool {
    match headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes) {
        _ if headers.contains_key(CONTENT_ENCODING) => false,
        Some(b"application/x-www-form-urlencoded") => form_urlencoded::parse(body)
            .any(|(name, value)| name == "status" && value == "published"),
        _ => json_says_published(body),
    }
}

fn json_says_published(data: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(data).is_ok_and(|it| it["status"] == "published")
}

fn a_password_in_the_query_is_masked(target: &str) {
    let separator = if target.contains('?') { '&' } else { '?' };
    let with_password = format!("{target}{separator}password={SECRET}");
    let shown = redact::target(&with_password);
    assert!(
        target.contains(SECRET) || !shown.contains(SECRET),
        "{shown}"
    );
}

/// A body that comes a few bytes at a time, as a spooled one does at the end of each chunk.
struct ChunkedBody<'a>(&'a [u8]);

impl Content for ChunkedBody<'_> {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn reader(&self) -> Box<dyn Read + Send + '_> {
        Box::new(Self(self.0))
    }
}

impl Read for ChunkedBody<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(7);
        self.0.read(&mut buffer[..most])
    }
}
