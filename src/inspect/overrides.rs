//! The ways in which a request asks to be taken for another method or path.

use std::borrow::Cow;
use std::sync::LazyLock;

use http::HeaderMap;
use regex::bytes::RegexSet;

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

/// Sets the methods of an operation that so far has the wire's.
pub(super) fn apply_methods(operation: &mut Operation, body: &[Field]) {
    let in_fields = (operation.query.iter().chain(body))
        .filter(|field| field.key.eq_ignore_ascii_case("_method"))
        .map(|field| Cow::from(&field.value));
    let mut asked: Vec<&str> = Vec::new();
    for value in in_fields.chain(header_values(&operation.headers, METHOD_HEADERS)) {
        for method in value.split(',').filter_map(known_method) {
            if !asked.contains(&method) {
                asked.push(method);
            }
        }
    }
    let wire = known_method(&operation.method);
    let is_write = |method| WRITES.contains(&method);
    // POST is how a method is tunnelled, so asking for it softens no other write.
    let chosen = WRITES
        .iter()
        .find(|method| asked.contains(method))
        .filter(|&&method| method != "POST" || !wire.is_some_and(is_write));
    if let Some(&method) = chosen {
        let spelled = std::mem::replace(&mut operation.method, method.to_owned());
        if wire.is_none() {
            operation.other_methods.push(spelled);
        }
    }
    asked.retain(|&method| Some(method) != wire);
    let others = (wire.into_iter().chain(asked)).filter(|&method| method != operation.method);
    operation.other_methods.extend(others.map(str::to_owned));
}

/// The overrides that a laxer parser might find in a body that the gate could not read. Rack takes
/// a body with no type for a form, and PHP ignores a charset.
pub(super) fn mentioned_in(raw: &[u8]) -> impl Iterator<Item = &'static str> {
    const METHODS: [&str; 3] = ["DELETE", "PUT", "PATCH"];
    static MENTIONS: LazyLock<RegexSet> = LazyLock::new(|| {
        // A pair or a JSON member, else a part's name, its other headers and its content.
        let name = r#"(?i-u)(?:^|[&;"'=+\s{,])[_.]method\b"#;
        let gap = r#"(?:["'\s=:+]*|[^\n]*(?:\n[^\r\n][^\n]*)*\n\r?\n\s*)"#;
        RegexSet::new(METHODS.map(|method| format!(r"{name}{gap}{method}\b")))
            .expect("valid patterns")
    });
    let decoded = Cow::from(percent_encoding::percent_decode(raw));
    MENTIONS
        .matches(&decoded)
        .into_iter()
        .map(|index| METHODS[index])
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

/// CGI and its heirs cannot tell `_` from `-` in a header's name.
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
