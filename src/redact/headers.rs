//! Any header may carry a credential, so only those known not to are shown.

use http::HeaderMap;

use super::names::Kind;
use super::{MASK, free_text, urls};
use crate::model::RedactedField;

pub(crate) fn headers(headers: &HeaderMap) -> Vec<RedactedField> {
    headers
        .iter()
        .map(|(name, value)| {
            let sent = String::from_utf8_lossy(value.as_bytes());
            let value = match name.as_str() {
                "referer" | "x-original-url" | "x-rewrite-url" => urls::url(&sent),
                name if Kind::HarmlessHeader.has(name) => free_text::text(&sent),
                _ => MASK.into(),
            };
            RedactedField {
                name: free_text::text(name.as_str()).into_owned(),
                masked: value != sent,
                value: value.into_owned(),
                sensitive: false,
            }
        })
        .collect()
}
