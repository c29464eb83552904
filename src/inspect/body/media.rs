//! What a `Content-Type` says about how to read a body.

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use mime::Mime;

use super::Parser;
use crate::inspect::error::ReadError;
use crate::inspect::fields::Fields;

pub(in crate::inspect) enum Media {
    Undeclared,
    Json,
    Form,
    /// A format that needs nothing but its parser.
    Parsed(Parser),
    Multipart {
        boundary: String,
    },
    File,
    /// A format that has no reader here, and the reason to give for it.
    Other(&'static str),
}

const FILE_SUBTYPES: &str = "octet-stream offset+octet-stream pdf csv tab-separated-values zip \
    gzip zstd x-gzip x-tar x-bzip2 x-xz x-zip-compressed x-7z-compressed x-rar-compressed vnd.rar \
    java-archive epub+zip wasm msword vnd.ms-excel vnd.ms-powerpoint";
const FILE_SUBTYPE_PREFIXES: &[&str] = &["vnd.openxmlformats-", "vnd.oasis.opendocument."];

/// Charsets that extend ASCII, named without their digits and punctuation.
const ASCII_FAMILIES: &[&str] = &[
    "usascii", "ascii", "latin", "windows", "gb", "gbk", "big", "shiftjis", "sjis", "windowsj",
    "eucjp", "euckr", "koir", "koiu", "tis",
];

impl Media {
    pub fn of(headers: &HeaderMap) -> Result<Self, ReadError> {
        let mut values = headers.get_all(CONTENT_TYPE).iter();
        let Some(first) = values.next() else {
            return Ok(Self::Undeclared);
        };
        if values.any(|other| other != first) {
            return Err(ReadError::Unreadable("the Content-Type headers disagree"));
        }
        let text = String::from_utf8_lossy(first.as_bytes());
        let text = text.trim_matches([' ', '\t', ';']);
        if text.is_empty() {
            return Ok(Self::Undeclared);
        }
        let mime: Mime = text
            .replace(" ;", ";")
            .parse()
            .map_err(|_| ReadError::Unreadable("the Content-Type is malformed"))?;
        let media = Self::from_mime(&mime)?;
        if !matches!(media, Self::File) {
            mime.params()
                .filter(|(name, _)| *name == mime::CHARSET)
                .try_for_each(|(_, charset)| check_charset(charset.as_str()))?;
        }
        Ok(media)
    }

    fn from_mime(mime: &Mime) -> Result<Self, ReadError> {
        let (kind, subtype) = mime.essence_str().split_once('/').unwrap_or_default();
        Ok(match (kind, subtype) {
            ("application", "x-www-form-urlencoded") => Self::Form,
            ("application", "graphql") => Self::Parsed(read_graphql),
            ("multipart", "form-data") => Self::Multipart {
                boundary: boundary(mime)?,
            },
            ("multipart", _) => Self::Other("the body is multipart, but not a form"),
            _ if subtype == "json" || subtype.ends_with("+json") => Self::Json,
            _ if subtype.starts_with("x-amz-json") => Self::Json,
            ("image" | "audio" | "video" | "font" | "model", _) => Self::File,
            _ if is_file(subtype) => Self::File,
            _ if subtype.ends_with("xml") => Self::Other("the gate does not read XML"),
            _ if subtype.contains("proto") || subtype.starts_with("grpc") => {
                Self::Other("the gate does not read protobuf")
            }
            ("text", _) => Self::Other("the body is text that is not JSON"),
            _ => Self::Other("the gate does not read this Content-Type"),
        })
    }
}

/// The body is the document that a JSON call would give as `query`.
fn read_graphql(data: &[u8], fields: &mut Fields) -> Result<(), ReadError> {
    Ok(fields.add("query", &String::from_utf8_lossy(data), false)?)
}

fn is_file(subtype: &str) -> bool {
    let has_prefix = |prefix: &&str| subtype.starts_with(prefix);
    FILE_SUBTYPES.split(' ').any(|known| known == subtype)
        || FILE_SUBTYPE_PREFIXES.iter().any(has_prefix)
}

/// Servers disagree on which of two boundaries counts, and PHP finds one inside any parameter.
fn boundary(mime: &Mime) -> Result<String, ReadError> {
    let mut params = mime.params().filter(|(name, _)| *name != mime::CHARSET);
    match (params.next(), params.next()) {
        (Some((name, value)), None)
            if name == mime::BOUNDARY && (1..=200).contains(&value.as_str().len()) =>
        {
            Ok(value.as_str().to_owned())
        }
        _ => Err(ReadError::Unreadable(
            "the multipart boundary is missing or ambiguous",
        )),
    }
}

/// UTF-16, UTF-7 and EBCDIC can spell a field so that a reader of ASCII does not see it.
pub(super) fn check_charset(charset: &str) -> Result<(), ReadError> {
    let name = charset.to_ascii_lowercase().replace(['-', '_'], "");
    let family = name.replace(|c: char| c.is_ascii_digit(), "");
    let numbered = matches!(&*family, "iso" | "cp")
        && ["iso8859", "cp125", "cp93", "cp949", "cp950"]
            .iter()
            .any(|prefix| name.starts_with(prefix));
    if name == "utf8" || numbered || ASCII_FAMILIES.contains(&&*family) {
        return Ok(());
    }
    Err(ReadError::Unreadable("the gate does not read this charset"))
}
