//! Picks a reader for a body. Many sites parse JSON whatever its declared type, so the first
//! bytes have a say as well.

use std::io::Read;

use super::fields::Fields;
use super::limits::{self, MAX_FIELD_BYTES};
use super::media::Media;
use super::{Fault, encoding, form, json, multipart};
use crate::model::Request;

const HEAD_BYTES: usize = 1024;

pub(super) enum Found {
    Nothing,
    Fields,
    File,
    /// There may be more, which were left unread for this reason.
    SomeFields(&'static str),
}

pub(super) fn read(request: Request, fields: &mut Fields) -> Result<Found, Fault> {
    if request.body.size() == 0 {
        return Ok(Found::Nothing);
    }
    let media = Media::of(request.headers)?;
    if media == Media::Form && encoding::codings(request.headers).next().is_some() {
        // Most sites ignore a request's Content-Encoding and parse the bytes as they came.
        form::read(&whole(request.body.reader())?, true, fields)?;
    }
    let mut rest = encoding::decoded(request)?;
    let mut head = Vec::with_capacity(HEAD_BYTES);
    (&mut rest).take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    if head.is_empty() {
        return Ok(Found::Nothing);
    }
    let content = head.as_slice().chain(rest);
    match (media, Opening::of(&head)) {
        (Media::Json, _) => json::read(&whole(content)?, fields)?,
        (Media::Multipart { .. }, Opening::Json | Opening::PerhapsJson) => {
            return Err(Fault::Unreadable("the multipart body starts like JSON"));
        }
        (Media::Multipart { boundary }, _) => return multipart::read(content, &boundary, fields),
        (media, Opening::Json) => read_disguised_json(&whole(content)?, &media, fields)?,
        (media, Opening::PerhapsJson) => {
            let data = whole(content)?;
            if Opening::of(&data) != Opening::Json && !json::is_valid(&data) {
                return read_as_declared(&data[..], media, fields);
            }
            read_disguised_json(&data, &media, fields)?;
        }
        (Media::Form, Opening::Markup) => {
            form::read(&whole(content)?, true, fields)?;
            return Err(Fault::Unreadable("the gate does not read XML"));
        }
        (media, _) => return read_as_declared(content, media, fields),
    }
    Ok(Found::Fields)
}

fn read_as_declared(content: impl Read, media: Media, fields: &mut Fields) -> Result<Found, Fault> {
    match media {
        Media::Form => {
            form::read(&whole(content)?, false, fields)?;
            Ok(Found::Fields)
        }
        Media::GraphQl => {
            fields.add("query", &String::from_utf8_lossy(&whole(content)?), false)?;
            Ok(Found::Fields)
        }
        Media::File => Ok(Found::File),
        Media::Other(reason) => Err(Fault::Unreadable(reason)),
        _ => Err(Fault::Unreadable(
            "the body has no Content-Type and is not JSON",
        )),
    }
}

fn read_disguised_json(data: &[u8], media: &Media, fields: &mut Fields) -> Result<(), Fault> {
    let as_json = json::read(data, fields);
    // What stands before the first separator is named `{"...`, which no form's field is.
    if *media != Media::File
        && let Some(separator) = data.iter().position(|byte| b"&;".contains(byte))
    {
        form::read(&data[separator + 1..], true, fields)?;
    }
    as_json
}

pub(super) fn whole(content: impl Read) -> Result<Vec<u8>, Fault> {
    let mut data = Vec::new();
    content
        .take(MAX_FIELD_BYTES as u64 + 1)
        .read_to_end(&mut data)?;
    limits::check_size(data.len())?;
    Ok(data)
}

#[derive(PartialEq)]
enum Opening {
    /// If this does not parse, some laxer parser may still find fields in it.
    Json,
    /// Such as `[1`, which also starts a log file, or nothing but padding so far.
    PerhapsJson,
    Markup,
    Other,
}

impl Opening {
    fn of(data: &[u8]) -> Self {
        let head = &data[..data.len().min(HEAD_BYTES)];
        let is_binary = || head.iter().any(|byte| matches!(byte, 1..=8 | 14..=31));
        let is_padding = |byte: &u8| {
            // Byte order marks and NULs are skipped so that JSON in UTF-16 is noticed.
            byte.is_ascii_whitespace() || matches!(byte, 0 | 0xef | 0xbb | 0xbf | 0xfe | 0xff)
        };
        let mut marks = data.iter().filter(|byte| !is_padding(byte));
        match (marks.next(), marks.next()) {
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
