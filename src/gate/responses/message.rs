//! The site's own words for why a write failed.

use http::HeaderMap;

use crate::model::{Body, Field, Operation, RequestFacts};
use crate::redact;

const KEYS: [&str; 6] = ["message", "msg", "error", "errors", "detail", "reason"];
const MAX_CHARS: usize = 200;
/// A shorter word in a cookie or token is more likely a name than a secret.
const SHORTEST_SECRET: usize = 8;

/// The first message in a JSON answer, redacted. A site may quote a secret in a form that redaction
/// would not know, so there is none if the message could be quoting one from the request.
pub(super) fn of(answer: &Operation, sent: &RequestFacts, headers: &HeaderMap) -> Option<String> {
    let Body::Fields(fields) = &answer.body else {
        return None;
    };
    let field = fields.iter().find(|field| is_message(field))?;
    let sent_secret = sent.more_fields > 0
        || sent.preview.iter().any(|field| field.masked)
        || sent.url.contains(redact::MASK);
    if sent_secret || quotes_secret_header(&field.value, headers) {
        return None;
    }
    let (mut shown, _) = redact::fields(std::slice::from_ref(field), 1, MAX_CHARS);
    shown.pop().map(|field| field.value)
}

fn is_message(field: &Field) -> bool {
    let last_part = field.key.rsplit('.').next().unwrap_or_default();
    KEYS.iter().any(|key| key.eq_ignore_ascii_case(last_part))
        && field.value.contains(char::is_alphabetic)
        && !matches!(field.value.as_str(), "true" | "false" | "null")
}

fn quotes_secret_header(message: &str, headers: &HeaderMap) -> bool {
    let shown = redact::headers(headers);
    let secrets = (shown.iter().filter(|header| header.masked))
        .flat_map(|header| headers.get_all(&header.name))
        .filter_map(|value| value.to_str().ok());
    secrets
        .flat_map(|value| value.split([' ', ';', ',', '=', '"']))
        .any(|word| word.len() >= SHORTEST_SECRET && message.contains(word))
}
