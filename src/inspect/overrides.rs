//! Headers and fields that tell a server to use another method or path than the request line's.

use std::borrow::Cow;

use http::HeaderMap;

use crate::model::{Field, Operation};

const METHOD_HEADERS: &[&str] = &[
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];
const TARGET_HEADERS: &[&str] = &["x-original-url", "x-rewrite-url"];

/// The methods that change something, most dangerous first.
const WRITES: &[&str] = &[
    "DELETE",
    "PUT",
    "PATCH",
    "MERGE",
    "PURGE",
    "MOVE",
    "COPY",
    "MKCOL",
    "PROPPATCH",
    "LOCK",
    "UNLOCK",
    "LINK",
    "UNLINK",
    "POST",
];
const READS: &[&str] = &["GET", "HEAD", "OPTIONS"];

/// Replaces the request line's method with the most dangerous override, and keeps all the others
/// in `other_methods`.
pub(super) fn apply_methods(operation: &mut Operation, body: &[Field]) {
    let in_fields = (operation.query.iter().chain(body))
        .filter(|field| field.key.eq_ignore_ascii_case("_method"))
        .map(|field| Cow::from(&field.value));
    let mut overrides: Vec<&str> = Vec::new();
    for value in in_fields.chain(header_values(&operation.headers, METHOD_HEADERS)) {
        for method in value.split(',').filter_map(known_method) {
            if !overrides.contains(&method) {
                overrides.push(method);
            }
        }
    }
    let wire = known_method(&operation.method);
    let is_write = |method| WRITES.contains(&method);
    // POST is the mildest write, so an override to POST never replaces another write.
    let chosen = WRITES
        .iter()
        .find(|method| overrides.contains(method))
        .filter(|&&method| method != "POST" || !wire.is_some_and(is_write));
    if let Some(&method) = chosen {
        let original = std::mem::replace(&mut operation.method, method.to_owned());
        if wire.is_none() {
            operation.other_methods.push(original);
        }
    }
    overrides.retain(|&method| Some(method) != wire);
    let others = (wire.into_iter().chain(overrides)).filter(|&method| method != operation.method);
    operation.other_methods.extend(others.map(str::to_owned));
}

fn known_method(spelling: &str) -> Option<&'static str> {
    let spelling = spelling.trim();
    (READS.iter().chain(WRITES).copied()).find(|method| method.eq_ignore_ascii_case(spelling))
}

/// The paths, with their queries, that IIS and some frameworks route by instead of the request's.
pub(super) fn targets(headers: &HeaderMap) -> impl Iterator<Item = String> {
    header_values(headers, TARGET_HEADERS).map(|value| match url::Url::parse(&value) {
        Ok(url) if url.has_host() => url[url::Position::BeforePath..].to_owned(),
        _ if value.starts_with('/') => value.into_owned(),
        _ => format!("/{value}"),
    })
}

/// Servers that follow CGI cannot tell `_` from `-` in a header's name.
fn header_values<'a>(headers: &'a HeaderMap, names: &[&str]) -> impl Iterator<Item = Cow<'a, str>> {
    let same = |sent: &str, name: &str| {
        let dashed = sent
            .bytes()
            .map(|byte| if byte == b'_' { b'-' } else { byte });
        sent.len() == name.len() && dashed.eq(name.bytes())
    };
    headers
        .iter()
        .filter(move |(sent, _)| names.iter().any(|name| same(sent.as_str(), name)))
        .map(|(_, value)| String::from_utf8_lossy(value.as_bytes()))
}
