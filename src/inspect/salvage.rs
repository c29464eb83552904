//! What a more lenient server could find in a body that the gate's own readers gave up on.
//!
//! Spoiling a body must not hide what it asks for. So its text is read again in every lenient way,
//! and a body whose text is out of reach is refused.

use std::io::Read;
use std::sync::LazyLock;

use http::header::CONTENT_TYPE;
use regex::Regex;

use super::fields::Fields;
use super::limits::{self, MAX_FIELD_BYTES};
use super::media::{self, Media};
use super::{Fault, encoding, form, json, lax, overrides};
use crate::model::{Request, Uninspectable};

static CHARSET: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)charset\s*=\s*["']?([\w.:-]+)"#));
static PART_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)\bname(?:\*\s*=[^';]*'[^';]*'|\s*=\s*["']?)([^"';\r\n]*)"#));
static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)\bfilename="?[^";\r\n]"#));
static TRANSFER_ENCODING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)content-transfer-encoding\s*:\s*(?:base64|quoted-printable)"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

pub(super) fn read(request: Request, fields: &mut Fields) -> Result<(), Uninspectable> {
    let declared: String = (request.headers.get_all(CONTENT_TYPE).iter())
        .map(|value| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase() + ";")
        .collect();
    let media = Media::of(request.headers);
    if media.is_err() && !declared.contains("xml") {
        check_charsets(&declared)?;
    }
    let is_foreign = matches!(media, Ok(Media::File | Media::Other(_) | Media::Undeclared));
    let data = content(request, is_foreign)?;
    for method in overrides::mentioned_in(&data) {
        fields.add("_method", method, true)?;
    }

    let text = lax::decode(&data);
    let is_multipart = declared.contains("multipart/form-data");
    if !is_foreign && !declared.contains("xml") || text.trim_start().starts_with("{\"") {
        limits::check_size(data.len())?;
    }
    lax::read("", &text, 0, fields)?;
    if is_multipart {
        read_parts(&text, fields)?;
    }
    if declared.contains("application/graphql") {
        fields.add("query", &text, true)?;
    }
    // Rack takes a body with no type for a form.
    if declared.is_empty() || declared.contains("urlencoded") {
        for pair in text.split('&').filter(|pair| is_pair(pair)) {
            form::read(pair.as_bytes(), true, fields)?;
        }
    }
    Ok(())
}

/// The body with its compression undone, or as it was sent where no server would undo any.
fn content(request: Request, is_foreign: bool) -> Result<Vec<u8>, Uninspectable> {
    let why = match encoding::decoded(request).and_then(start) {
        Ok(data) => return Ok(data),
        Err(Fault::Refused(refusal)) => return Err(refusal),
        Err(Fault::Unreadable(why)) => why,
    };
    let is_as_sent = |raw: &Vec<u8>| {
        encoding::is_aws_chunked(request.headers)
            || is_foreign && !encoding::is_compressed(request.headers)
            || json::is_valid(raw)
    };
    (start(request.body.reader()).ok())
        .filter(is_as_sent)
        .ok_or_else(|| hidden(why))
}

/// One byte more than the limit, so that a body past it can be told.
fn start(content: impl Read) -> Result<Vec<u8>, Fault> {
    let mut data = Vec::new();
    (content.take(MAX_FIELD_BYTES as u64 + 1)).read_to_end(&mut data)?;
    Ok(data)
}

fn read_parts(text: &str, fields: &mut Fields) -> Result<(), Uninspectable> {
    for part in text.split("\n--") {
        let blank_line = (["\n\r\n", "\n\n"].iter())
            .filter_map(|blank| part.split_once(blank))
            .min_by_key(|(head, _)| head.len());
        let Some((head, value)) = blank_line else {
            continue;
        };
        if FILE_NAME.is_match(head) && !value.trim_start().starts_with(['{', '[']) {
            continue;
        }
        check_charsets(head)?;
        if TRANSFER_ENCODING.is_match(head) {
            return Err(hidden("a part has a Content-Transfer-Encoding"));
        }
        let value = lax::decode(value.trim_end_matches('\r').as_bytes());
        for name in PART_NAME.captures_iter(head) {
            if &name[1] == "_charset_" && !value.is_empty() {
                check_charset(&value)?;
            }
            form::add(&name[1], &value, true, fields)?;
        }
    }
    Ok(())
}

fn check_charsets(headers: &str) -> Result<(), Uninspectable> {
    (CHARSET.captures_iter(headers)).try_for_each(|charset| check_charset(&charset[1]))
}

fn check_charset(charset: &str) -> Result<(), Uninspectable> {
    let name = charset.to_ascii_lowercase().replace(['-', '_'], "");
    let is_wide = name.starts_with("utf16") || name.starts_with("utf32");
    match media::check_charset(charset) {
        Err(Fault::Unreadable(why)) if !is_wide => Err(hidden(why)),
        _ => Ok(()),
    }
}

/// Tells a form's pair from the prose or binary data between two ampersands.
fn is_pair(text: &str) -> bool {
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"%+-._[]".contains(&byte);
    (text.split_once('=')).is_some_and(|(name, _)| !name.is_empty() && name.bytes().all(is_in_name))
}

fn hidden(why: &str) -> Uninspectable {
    Uninspectable(format!("the body could hide anything, since {why}"))
}
