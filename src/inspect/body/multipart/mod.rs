//! `multipart/form-data`. Files are skipped as they stream, and only fields are kept in memory.

mod disposition;
mod driver;

use std::io::Read;

use futures_util::StreamExt;

use super::media::{self, Media};
use super::{Found, form, json};
use crate::inspect::error::ReadError;
use crate::inspect::fields::{Fields, is_among};
use crate::inspect::limits;
use disposition::Disposition;
use driver::{Driver, SubstringCounter};

const MALFORMED: ReadError = ReadError::Unreadable("the multipart body is malformed");
const AMBIGUOUS: ReadError =
    ReadError::Unreadable("servers would split the multipart body differently");

/// A JSON file may be the request's parameters, so it is read. A larger one is more likely an
/// upload, which the limits on fields must not refuse, so it only leaves the body partly read.
const MAX_JSON_FILE_BYTES: usize = limits::MIB;
const MAX_JSON_FILE_VALUES: usize = limits::MAX_FIELDS / 2;
/// The part that holds the call in a GraphQL upload.
const GRAPHQL_PART: &str = "operations";

struct Part {
    /// How many Content-Disposition lines its content has, as an attached email would.
    quoted_dispositions: usize,
    /// It is a JSON file that is too large to read.
    is_skipped: bool,
}

pub(super) fn read(
    content: impl Read,
    boundary: &str,
    fields: &mut Fields,
) -> Result<Found, ReadError> {
    let mut found = Found::Fields;
    let (mut driver, mut parser) = Driver::new(content, boundary);
    let mut parts = 0;
    let mut quoted_dispositions = 0;
    while let Some(part) = driver.drive(|context| parser.poll_next_field(context))? {
        let part = read_part(part, &mut driver, fields)?;
        quoted_dispositions += part.quoted_dispositions;
        if part.is_skipped {
            found = Found::SomeFields("a JSON file in the form is over 1 MiB or 50,000 values");
        }
        parts += 1;
    }
    // A boundary after a bare LF or in the epilogue starts a part for some servers, and of two
    // Content-Disposition headers some take the first. The parser reports none of these.
    let (boundaries, dispositions) = driver.finish()?;
    if boundaries != parts + 1 || dispositions != parts + quoted_dispositions {
        return Err(AMBIGUOUS);
    }
    Ok(found)
}

fn read_part(
    mut part: multer::Field,
    driver: &mut Driver<impl Read>,
    fields: &mut Fields,
) -> Result<Part, ReadError> {
    let Disposition { name, file_name } = Disposition::of(part.headers()).ok_or(MALFORMED)?;
    let media = Media::of(part.headers());
    let is_json = matches!(media, Ok(Media::Json));
    // A browser names every Blob "blob", and to some servers a file with no name is a field.
    let file_name = file_name.filter(|file| !(file.is_empty() || is_json && file == "blob"));
    if file_name.is_none() {
        media?;
        check_transfer_encoding(&part)?;
    }

    let mut dispositions = SubstringCounter::of_dispositions();
    let is_upload = file_name.is_some() && name != GRAPHQL_PART;
    let mut kept = (file_name.is_none() || is_json).then(Vec::new);
    while let Some(chunk) =
        driver.drive(|context| part.poll_next_unpin(context).map(Option::transpose))?
    {
        dispositions.scan(&chunk);
        if let Some(data) = &mut kept {
            data.extend_from_slice(&chunk);
            limits::check_size(data.len())?;
        }
        kept.take_if(|data| is_upload && data.len() > MAX_JSON_FILE_BYTES);
    }
    kept.take_if(|data| {
        is_upload && memchr::memchr_iter(b',', data).count() > MAX_JSON_FILE_VALUES
    });
    let is_skipped = is_json && kept.is_none();

    let data = kept.unwrap_or_default();
    let text = String::from_utf8_lossy(&data);
    if let Some(file_name) = file_name {
        form::add(&name, &file_name, false, fields)?;
        fields.add_form_file(&name, &text)?;
    } else {
        form::add(&name, &text, false, fields)?;
        if is_json && !data.is_empty() && !json::is_valid(&data) {
            return Err(ReadError::Unreadable("a part is not valid JSON"));
        }
        if name == "_charset_" && !text.is_empty() {
            media::check_charset(&text)?;
        }
    }
    Ok(Part {
        quoted_dispositions: dispositions.count,
        is_skipped,
    })
}

fn check_transfer_encoding(part: &multer::Field) -> Result<(), ReadError> {
    match part.headers().get("content-transfer-encoding") {
        Some(coding) if !is_among(coding, &["7bit", "8bit", "binary"]) => Err(
            ReadError::Unreadable("a part has a Content-Transfer-Encoding"),
        ),
        _ => Ok(()),
    }
}
