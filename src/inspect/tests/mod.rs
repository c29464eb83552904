mod formats;
mod limits;
mod overrides;
mod patches;
mod protocols;
mod unread;
mod uploads;

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderName};
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::model::{Content, Field, Origin};

pub(crate) const FORM: &str = "application/x-www-form-urlencoded";
pub(crate) const JSON: &str = "application/json";
pub(crate) const MULTIPART: &str = "multipart/form-data; boundary=edge";

/// Splits a table with one case on each line, and `|` between its cells. The cells `FORM`
/// and `JSON` stand for those content types.
pub(crate) fn rows<const N: usize>(table: &str) -> impl Iterator<Item = [&str; N]> {
    table.trim().split('\n').map(|line| {
        let cells = line.split('|').map(|cell| match cell.trim_ascii() {
            "FORM" => FORM,
            "JSON" => JSON,
            cell => cell,
        });
        Vec::from_iter(cells).try_into().expect(line)
    })
}

/// Makes a property test try the same cases on every run.
pub(crate) fn fixed_seed(seed: u64, cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    }
}

/// `line` is `METHOD [HOST]/TARGET`.
pub(crate) fn with_request<T>(
    line: &str,
    headers: &[(&str, &str)],
    body: &dyn Content,
    inspect: impl FnOnce(Request) -> T,
) -> T {
    let (method, url) = line.split_once(' ').unwrap();
    let (host, target) = url.split_at(url.find('/').unwrap());
    let headers: HeaderMap = (headers.iter())
        .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()))
        .collect();
    let origin = &Origin::parse(true, if host.is_empty() { "a.test" } else { host }).unwrap();
    inspect(Request {
        method,
        origin,
        target,
        headers: &headers,
        body,
    })
}

fn send(line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Inspection {
    let body = Bytes::copy_from_slice(body.as_ref());
    with_request(line, headers, &body, request)
}

fn send_as(line: &str, content_type: &str, body: impl AsRef<[u8]>) -> Inspection {
    send(line, &[("content-type", content_type)], body)
}

fn post(content_type: &str, body: impl AsRef<[u8]>) -> String {
    outcome(send_as("POST /", content_type, body))
}

/// The name of each operation, with `-` for none, or the refusal.
fn names(inspection: Inspection) -> String {
    let name = |operation: Operation| operation.name.unwrap_or_else(|| "-".into());
    match inspection {
        Ok(operations) => Vec::from_iter(operations.into_iter().map(name)).join(" "),
        Err(refusal) => refusal.0,
    }
}

fn post_encoded(coding: &str, content_type: &str, body: &[u8]) -> String {
    let headers = [("content-type", content_type), ("content-encoding", coding)];
    outcome(send("POST /", &headers, body))
}

fn outcome(inspection: Inspection) -> String {
    match inspection.map(|mut operations| operations.remove(0).body) {
        Ok(Body::Fields(fields)) => listed(&fields),
        Ok(Body::Unreadable(_)) => "Unreadable".to_owned(),
        Ok(other) => format!("{other:?}"),
        Err(refusal) => refusal.0,
    }
}

/// `key=value` for each field, with `~` before a shadow.
fn listed(fields: &[Field]) -> String {
    let show = |field: &Field| {
        let mark = if field.shadow { "~" } else { "" };
        format!("{mark}{}={}", field.key, field.value)
    };
    fields.iter().map(show).collect::<Vec<_>>().join(" ")
}

/// Each part is what follows `form-data; `, and its content.
pub(crate) fn parts(parts: &[(&str, &str)]) -> String {
    let part = |(head, content): &(&str, &str)| {
        format!("--edge\r\nContent-Disposition: form-data; {head}\r\n\r\n{content}\r\n")
    };
    parts.iter().map(part).collect::<String>() + "--edge--\r\n"
}

pub(crate) fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}
