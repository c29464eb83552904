//! Parses a body into flat fields. Many sites parse JSON whatever its declared type, so the parser
//! is chosen by the first bytes as well as by the `Content-Type`.
//!
//! To add a format, write a [`Parser`] in a new file, and give it a line in `Media::from_mime`.

pub(super) mod encoding;
pub(super) mod form;
pub(super) mod json;
pub(super) mod lenient_json;
mod media;
mod multipart;
mod salvage;

use std::io::Read;
use std::sync::Arc;

use super::error::ReadError;
use super::fields::Fields;
use super::limits::{self, Budget, MAX_FIELD_BYTES};
use crate::model::{Body, Field, Request, Uninspectable};
pub(super) use media::Media;

const HEAD_BYTES: usize = 1024;

/// Adds the fields of a whole, decompressed body.
pub(super) type Parser = fn(&[u8], &mut Fields) -> Result<(), ReadError>;

pub(super) struct ParsedBody {
    pub body: Body,
    /// Every field that was found, even if the body as a whole is unreadable.
    pub fields: Arc<[Field]>,
}

enum Found {
    Nothing,
    Fields,
    File,
    /// There may be more, which were left unread for this reason.
    SomeFields(&'static str),
}

pub(super) fn read(request: Request, budget: &mut Budget) -> Result<ParsedBody, Uninspectable> {
    let mut fields = Fields::new(budget);
    let found = match read_strictly(request, &mut fields) {
        Ok(found) => found,
        Err(error) => {
            let why = error.reason()?;
            salvage::read(request, &mut fields)?;
            Found::SomeFields(why)
        }
    };
    let fields = fields.finish();
    let body = match found {
        Found::Nothing => Body::Empty,
        Found::Fields => Body::Fields(Arc::clone(&fields)),
        Found::File => Body::File,
        Found::SomeFields(why) => Body::Unreadable(why.to_owned()),
    };
    Ok(ParsedBody { body, fields })
}

fn read_strictly(request: Request, fields: &mut Fields) -> Result<Found, ReadError> {
    if request.body.size() == 0 {
        return Ok(Found::Nothing);
    }
    let media = Media::of(request.headers)?;
    if matches!(media, Media::Form) && encoding::codings(request.headers).next().is_some() {
        // Most sites ignore a request's Content-Encoding and parse the bytes as they came.
        form::read(&read_all(request.body.reader())?, true, fields)?;
    }
    let mut rest = encoding::decoded(request)?;
    let mut head = Vec::with_capacity(HEAD_BYTES);
    (&mut rest).take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    if head.is_empty() {
        return Ok(Found::Nothing);
    }
    let content = head.as_slice().chain(rest);
    match (media, Sniffed::of(&head)) {
        (Media::Json, _) => json::read(&read_all(content)?, fields)?,
        (Media::Multipart { .. }, Sniffed::Json | Sniffed::PerhapsJson) => {
            return Err(ReadError::Unreadable("the multipart body starts like JSON"));
        }
        (Media::Multipart { boundary }, _) => return multipart::read(content, &boundary, fields),
        (media, Sniffed::Json) => read_disguised_json(&read_all(content)?, &media, fields)?,
        (media, Sniffed::PerhapsJson) => {
            let data = read_all(content)?;
            if Sniffed::of(&data) != Sniffed::Json && !json::is_valid(&data) {
                return read_as_declared(&data[..], media, fields);
            }
            read_disguised_json(&data, &media, fields)?;
        }
        (Media::Form, Sniffed::Markup) => {
            form::read(&read_all(content)?, true, fields)?;
            return Err(ReadError::Unreadable("the gate does not read XML"));
        }
        (media, _) => return read_as_declared(content, media, fields),
    }
    Ok(Found::Fields)
}

fn read_as_declared(
    content: impl Read,
    media: Media,
    fields: &mut Fields,
) -> Result<Found, ReadError> {
    match media {
        Media::Form => form::read(&read_all(content)?, false, fields)?,
        Media::Parsed(parse) => parse(&read_all(content)?, fields)?,
        Media::File => return Ok(Found::File),
        Media::Other(reason) => return Err(ReadError::Unreadable(reason)),
        _ => {
            let why = "the body has no Content-Type and is not JSON";
            return Err(ReadError::Unreadable(why));
        }
    }
    Ok(Found::Fields)
}

/// JSON under another `Content-Type` is also read as a form, since a site may do either.
fn read_disguised_json(data: &[u8], media: &Media, fields: &mut Fields) -> Result<(), ReadError> {
    let as_json = json::read(data, fields);
    // What stands before the first separator is named `{"...`, which no form's field is.
    if !matches!(media, Media::File)
        && let Some(separator) = data.iter().position(|byte| b"&;".contains(byte))
    {
        form::read(&data[separator + 1..], true, fields)?;
    }
    as_json
}

/// The whole body, decompressed.
pub(super) fn decoded(request: Request) -> Result<Vec<u8>, ReadError> {
    read_all(encoding::decoded(request)?)
}

fn read_all(content: impl Read) -> Result<Vec<u8>, ReadError> {
    let data = up_to_limit(content)?;
    limits::check_size(data.len())?;
    Ok(data)
}

/// Reads one byte more than the limit, so that the caller can tell a body that exceeds it.
fn up_to_limit(content: impl Read) -> Result<Vec<u8>, ReadError> {
    let mut data = Vec::new();
    content
        .take(MAX_FIELD_BYTES as u64 + 1)
        .read_to_end(&mut data)?;
    Ok(data)
}

pub(super) fn starts_like_json(data: &[u8]) -> bool {
    Sniffed::of(data) == Sniffed::Json
}

/// What the first bytes of a body look like.
#[derive(PartialEq)]
enum Sniffed {
    /// If this does not parse, a more lenient parser may still find fields in it.
    Json,
    /// Such as `[1`, which also starts a log file, or nothing but padding so far.
    PerhapsJson,
    Markup,
    Other,
}

impl Sniffed {
    fn of(data: &[u8]) -> Self {
        let head = &data[..data.len().min(HEAD_BYTES)];
        let is_binary = || head.iter().any(|byte| matches!(byte, 1..=8 | 14..=31));
        let is_padding = |byte: &u8| {
            // Byte order marks and NULs are skipped so that JSON in UTF-16 is noticed.
            byte.is_ascii_whitespace() || matches!(byte, 0 | 0xef | 0xbb | 0xbf | 0xfe | 0xff)
        };
        let mut significant = data.iter().filter(|byte| !is_padding(byte));
        match (significant.next(), significant.next()) {
            (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{')) => Self::Json,
            (Some(first), _) if !b"{[<".contains(first) => Self::Other,
            _ if is_binary() => Self::Other,
            (Some(b'{'), Some(b'}' | b'\'')) | (Some(b'['), Some(b'[' | b'"' | b']')) => Self::Json,
            (Some(b'{' | b'['), _) => Self::PerhapsJson,
            (None, _) if head.iter().any(u8::is_ascii_whitespace) => Self::PerhapsJson,
            (Some(b'<'), _) => Self::Markup,
            _ => Self::Other,
        }
    }
}
