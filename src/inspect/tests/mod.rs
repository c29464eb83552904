mod formats;
mod limits;
mod overrides;
mod patches;
mod protocols;
mod unread;
mod uploads;

use std::io::Write;

use bytes::Bytes;
use http::{HeaderMap, HeaderName};

use super::*;
use crate::model::Origin;
use crate::model::{Content, Field};

pub(crate) const FORM: &str = "application/x-www-form-urlencoded";
pub(crate) const JSON: &str = "application/json";
pub(crate) const MULTIPART: &str = "multipart/form-data; boundary=edge";

pub(crate) fn with_request<T>(
    line: &str,
    headers: &[(&str, &str)],
    body: &dyn Content,
    inspect: impl FnOnce(Request) -> T,
) -> T {
    let (method, target) = line.split_once(' ').unwrap();
    let headers: HeaderMap = (headers.iter())
        .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()))
        .collect();
    let origin = &Origin::parse(true, "a.test").unwrap();
    inspect(Request {
        method,
        origin,
        target,
        headers: &headers,
        body,
    })
}

fn send(line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Inspection {
    with_request(
        line,
        headers,
        &Bytes::copy_from_slice(body.as_ref()),
        request,
    )
}

fn post(content_type: &str, body: impl AsRef<[u8]>) -> String {
    outcome(send("POST /", &[("content-type", content_type)], body))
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
