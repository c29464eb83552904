//! `multipart/form-data`. Files stream past; only fields are kept.

mod disposition;
mod feed;

use std::io::Read;

use futures_util::StreamExt;

use super::fields::Fields;
use super::media::{self, Media};
use super::{Fault, form, json, limits};
use disposition::Disposition;
use feed::{Feed, Tally};

const MALFORMED: Fault = Fault::Unreadable("the multipart body is malformed");
const AMBIGUOUS: Fault = Fault::Unreadable("servers would split the multipart body differently");

/// A JSON file up to this size may be the request's parameters; a larger one is an upload.
const MAX_JSON_FILE_BYTES: usize = 64 * 1024;

pub(super) fn read(content: impl Read, boundary: &str, fields: &mut Fields) -> Result<(), Fault> {
    let (mut feed, mut parser) = Feed::new(content, boundary);
    let mut parts = 0;
    let mut quoted_dispositions = 0;
    while let Some(part) = feed.drive(|context| parser.poll_next_field(context))? {
        quoted_dispositions += read_part(part, &mut feed, fields)?;
        parts += 1;
    }
    // A boundary after a bare LF or in the epilogue starts a part for some servers, and of two
    // Content-Disposition headers some take the first. The parser reports none of these.
    let (boundaries, dispositions) = feed.finish()?;
    if boundaries != parts + 1 || dispositions != parts + quoted_dispositions {
        return Err(AMBIGUOUS);
    }
    Ok(())
}

/// Adds the part's fields, and counts the Content-Disposition lines that are merely its content.
fn read_part(
    mut part: multer::Field,
    feed: &mut Feed<impl Read>,
    fields: &mut Fields,
) -> Result<usize, Fault> {
    let Disposition { name, file_name } = Disposition::of(part.headers()).ok_or(MALFORMED)?;
    let media = Media::of(part.headers());
    let is_json = matches!(media, Ok(Media::Json));
    // A browser names every Blob "blob", and to some servers a file with no name is a field.
    let file_name = file_name.filter(|file| !(file.is_empty() || is_json && file == "blob"));
    if file_name.is_none() {
        media?;
        check_transfer_encoding(&part)?;
    }

    let mut dispositions = Tally::of_dispositions();
    let mut kept = (file_name.is_none() || is_json).then(Vec::new);
    while let Some(chunk) =
        feed.drive(|context| part.poll_next_unpin(context).map(Option::transpose))?
    {
        dispositions.scan(&chunk);
        if let Some(data) = &mut kept {
            data.extend_from_slice(&chunk);
            limits::check_size(data.len())?;
        }
        kept.take_if(|data| file_name.is_some() && data.len() > MAX_JSON_FILE_BYTES);
    }

    let data = kept.unwrap_or_default();
    let text = String::from_utf8_lossy(&data);
    if let Some(file_name) = file_name {
        form::add(&name, &file_name, false, fields)?;
        fields.add_form_file(&name, &text)?;
    } else {
        form::add(&name, &text, false, fields)?;
        if is_json && !data.is_empty() && !json::is_valid(&data) {
            return Err(Fault::Unreadable("a part is not valid JSON"));
        }
        if name == "_charset_" && !text.is_empty() {
            media::check_charset(&text)?;
        }
    }
    Ok(dispositions.count)
}

fn check_transfer_encoding(part: &multer::Field) -> Result<(), Fault> {
    let is_plain = |coding: &[u8]| matches!(coding, b"7bit" | b"8bit" | b"binary");
    match part.headers().get("content-transfer-encoding") {
        Some(coding) if !is_plain(&coding.as_bytes().to_ascii_lowercase()) => {
            Err(Fault::Unreadable("a part has a Content-Transfer-Encoding"))
        }
        _ => Ok(()),
    }
}
