//! Finds the fields that a lenient server could read in a body that the strict parsers rejected.
//!
//! A client must not be able to hide a field by making the body invalid. So the text is read again
//! in every lenient way, and a body whose text cannot be decoded is refused.

use std::borrow::Cow;
use std::sync::LazyLock;

use http::header::CONTENT_TYPE;
use regex::bytes::RegexSet;
use regex::regex;

use super::media::{self, Media};
use super::{encoding, form, json, lenient_json, up_to_limit};
use crate::inspect::error::ReadError;
use crate::inspect::fields::Fields;
use crate::inspect::limits;
use crate::model::{Request, Uninspectable};

pub(super) fn read(request: Request, fields: &mut Fields) -> Result<(), Uninspectable> {
    let declared: String = (request.headers.get_all(CONTENT_TYPE).iter())
        .map(|value| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase() + ";")
        .collect();
    let media = Media::of(request.headers);
    if media.is_err() && !declared.contains("xml") {
        check_charsets(&declared)?;
    }
    let has_no_parser = matches!(media, Ok(Media::File | Media::Other(_) | Media::Undeclared));
    let data = content(request, has_no_parser)?;
    for method in method_overrides(&data) {
        fields.add("_method", method, true)?;
    }

    let text = lenient_json::decode(&data);
    let is_multipart = declared.contains("multipart/form-data");
    if !has_no_parser && !declared.contains("xml") || text.trim_start().starts_with("{\"") {
        limits::check_size(data.len())?;
    }
    lenient_json::read("", &text, 0, fields)?;
    if is_multipart {
        read_parts(&text, fields)?;
    }
    if declared.contains("application/graphql") {
        fields.add("query", &text, true)?;
    }
    // Rack reads a body with no type as a form.
    if declared.is_empty() || declared.contains("urlencoded") {
        for pair in text.split('&').filter(|pair| is_pair(pair)) {
            form::read(pair.as_bytes(), true, fields)?;
        }
    }
    Ok(())
}

/// The decompressed body, or the raw one if no server would decompress it.
fn content(request: Request, has_no_parser: bool) -> Result<Vec<u8>, Uninspectable> {
    let why = match encoding::decoded(request).and_then(up_to_limit) {
        Ok(data) => return Ok(data),
        Err(error) => error.reason()?,
    };
    let is_as_sent = |raw: &Vec<u8>| {
        encoding::is_aws_chunked(request.headers)
            || has_no_parser && !encoding::is_compressed(request.headers)
            || json::is_valid(raw)
    };
    (up_to_limit(request.body.reader()).ok())
        .filter(is_as_sent)
        .ok_or_else(|| undecodable(why))
}

/// The `_method` values that a lenient parser might find. Rack reads a body with no type as a form,
/// and PHP ignores a charset.
fn method_overrides(raw: &[u8]) -> impl Iterator<Item = &'static str> {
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

fn read_parts(text: &str, fields: &mut Fields) -> Result<(), Uninspectable> {
    let transfer_encoding =
        regex!(r"(?i)content-transfer-encoding\s*:\s*(?:base64|quoted-printable)");
    let file_name = regex!(r#"(?i)\bfilename="?[^";\r\n]"#);
    let part_name = regex!(r#"(?i)\bname(?:\*\s*=[^';]*'[^';]*'|\s*=\s*["']?)([^"';\r\n]*)"#);
    for part in text.split("\n--") {
        let blank_line = (["\n\r\n", "\n\n"].iter())
            .filter_map(|blank| part.split_once(blank))
            .min_by_key(|(head, _)| head.len());
        let Some((head, value)) = blank_line else {
            continue;
        };
        if file_name.is_match(head) && !value.trim_start().starts_with(['{', '[']) {
            continue;
        }
        check_charsets(head)?;
        if transfer_encoding.is_match(head) {
            return Err(undecodable("a part has a Content-Transfer-Encoding"));
        }
        let value = lenient_json::decode(value.trim_end_matches('\r').as_bytes());
        for name in part_name.captures_iter(head) {
            if &name[1] == "_charset_" && !value.is_empty() {
                check_charset(&value)?;
            }
            form::add(&name[1], &value, true, fields)?;
        }
    }
    Ok(())
}

fn check_charsets(headers: &str) -> Result<(), Uninspectable> {
    let parameter = regex!(r#"(?i)charset\s*=\s*["']?([\w.:-]+)"#);
    (parameter.captures_iter(headers)).try_for_each(|charset| check_charset(&charset[1]))
}

fn check_charset(charset: &str) -> Result<(), Uninspectable> {
    let name = charset.to_ascii_lowercase().replace(['-', '_'], "");
    let is_wide = name.starts_with("utf16") || name.starts_with("utf32");
    match media::check_charset(charset) {
        Err(ReadError::Unreadable(why)) if !is_wide => Err(undecodable(why)),
        _ => Ok(()),
    }
}

/// Tells a form's pair from the prose or binary data between two ampersands.
fn is_pair(text: &str) -> bool {
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"%+-._[]".contains(&byte);
    (text.split_once('=')).is_some_and(|(name, _)| !name.is_empty() && name.bytes().all(is_in_name))
}

fn undecodable(why: &str) -> Uninspectable {
    Uninspectable(format!("the body could hide anything, since {why}"))
}
