//! One line of an access log. No error quotes it, since it may hold a secret.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use regex::{Regex, bytes};
use serde_json::Value;

#[derive(Debug, PartialEq)]
pub(super) struct Request {
    pub method: String,
    /// The path and query, as they came.
    pub target: String,
    pub ts: Option<Timestamp>,
}

/// What precedes the time varies, but it has no bare quote, since servers escape those.
static COMMON: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\[([^\[\]"]+)\]\s+"((?:[^"\\]|\\.)*)"\s+([0-9]{3})"#).expect("a valid pattern")
});
static ESCAPE: LazyLock<bytes::Regex> = LazyLock::new(|| {
    bytes::Regex::new(r#"\\(?:x([0-9a-fA-F]{2})|(["\\]))"#).expect("a valid pattern")
});

const METHODS: &[&str] = &["request_method", "RequestMethod", "method"];
const TARGETS: &[&str] = &["request_uri", "RequestPath", "uri", "url", "path"];
const QUERIES: &[&str] = &["args", "query_string", "query"];
const STATUSES: &[&str] = &["status", "DownstreamStatus"];
const TIMES: &[&str] = &[
    "StartUTC",
    "msec",
    "time_iso8601",
    "time_local",
    "ts",
    "time",
    "timestamp",
    "@timestamp",
];

/// None if the line is about input that the server refused as not being HTTP.
pub(super) fn parse(line: &str) -> Result<Option<Request>> {
    let (request, status, ts) = match line.starts_with('{') {
        true => json(line)?,
        false => common(line)?,
    };
    let was_refused = status.and_then(|status| status.parse::<u16>().ok()) >= Some(400);
    ensure!(
        request.is_some() || was_refused,
        "its request has no method and target, yet the server did not refuse it"
    );
    let ts = ts.as_deref().map(time).transpose()?;
    Ok(request.map(|(method, target)| Request { method, target, ts }))
}

/// The method and target if they are well formed, the status, and the time.
type Parts = (Option<(String, String)>, Option<String>, Option<String>);

fn common(line: &str) -> Result<Parts> {
    let mut records = COMMON.captures_iter(line);
    let record = records.next().context(
        "this is not an access log's line in the common, combined or JSON format, in UTF-8",
    )?;
    ensure!(
        records.next().is_none(),
        "it holds more than one request; each needs a line of its own, ended by LF or CRLF"
    );
    let unescape = |escape: &bytes::Captures<'_>| match escape.get(1) {
        Some(digits) => hex::decode(digits.as_bytes()).unwrap_or_default(),
        None => escape[2].to_vec(),
    };
    let request = ESCAPE.replace_all(record[2].as_bytes(), unescape);
    let request = request_line(&String::from_utf8_lossy(&request));
    Ok((request, Some(record[3].into()), Some(record[1].into())))
}

fn json(line: &str) -> Result<Parts> {
    let record: Value = crate::inspect::parse_json(line.as_bytes())
        .context("the line is not one JSON object (nginx needs `escape=json`)")?;
    // Caddy's `request` is an object, and nginx's is the request line.
    let nested = Some(&record["request"]).filter(|request| request.is_object());
    let fields = nested.unwrap_or(&record);
    let whole = field(&record, &["request"]);
    let method = field(fields, METHODS);
    let target = field(fields, TARGETS);
    ensure!(
        whole.is_some() || (method.is_some() && target.is_some()),
        "it names no request; it needs the key `request`, or `method` and `uri`"
    );
    let in_parts = || {
        let mut target = target.or(whole.clone())?;
        if let Some(query) = field(fields, QUERIES)
            && !matches!(query.as_str(), "" | "-")
            && !target.contains('?')
        {
            target = format!("{target}?{}", query.trim_start_matches('?'));
        }
        well_formed(&method?, &target)
    };
    let request = whole.as_deref().and_then(request_line).or_else(in_parts);
    Ok((request, field(&record, STATUSES), field(&record, TIMES)))
}

/// The first of these keys that has a string or a number.
fn field(record: &Value, names: &[&str]) -> Option<String> {
    let fields = record.as_object()?;
    names.iter().find_map(|name| {
        match fields
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))?
        {
            (_, Value::String(text)) => Some(text.clone()),
            (_, Value::Number(number)) => Some(number.to_string()),
            _ => None,
        }
    })
}

fn request_line(text: &str) -> Option<(String, String)> {
    let (method, rest) = text.trim().split_once(' ')?;
    let versioned = rest
        .rsplit_once(' ')
        .filter(|(_, version)| version.to_ascii_uppercase().starts_with("HTTP/"));
    well_formed(method, versioned.map_or(rest, |(target, _)| target).trim())
}

fn well_formed(method: &str, target: &str) -> Option<(String, String)> {
    let is_method = method != "-" && http::Method::from_bytes(method.as_bytes()).is_ok();
    let is_target =
        target.starts_with('/') || target.contains("://") || (method, target) == ("OPTIONS", "*");
    (is_method && is_target).then(|| (method.into(), without_origin(target)))
}

pub(super) fn without_origin(url: &str) -> String {
    let Some((_, rest)) = url.split_once("://").filter(|_| !url.starts_with('/')) else {
        return url.into();
    };
    let target = &rest[rest.find(['/', '?']).unwrap_or(rest.len())..];
    format!("/{}", target.strip_prefix('/').unwrap_or(target))
}

fn time(text: &str) -> Result<Timestamp> {
    let since_1970 = || {
        let number = text.parse::<f64>().ok().filter(|it| it.is_finite())?;
        // As seconds, this would be past the year 5000.
        let millis = if number > 1e11 { number } else { number * 1e3 };
        Timestamp::from_millisecond(millis as i64).ok()
    };
    Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", text)
        .or_else(|_| text.parse())
        .ok()
        .or_else(since_1970)
        .context(
            "its time is not like 31/Jan/2026:09:00:00 +0000, 2026-01-31T09:00:00Z or 1769850000",
        )
}
