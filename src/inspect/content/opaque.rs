//! Tells the format of a body or a message that has no fields: XML, text or binary.

use std::sync::Arc;

use http::header::CONTENT_TYPE;

use super::{sql, xml};
use crate::inspect::body::{self, Media};
use crate::model::{Body, BodyFormat, Field, Opaque, Operation, Request};

/// A body or a message, taken as a whole.
#[derive(Default)]
pub(super) struct WholeBody {
    /// None if it is malformed, or if it has fields.
    pub opaque: Option<Arc<Opaque>>,
    /// The names of the calls in its XML.
    pub calls: Vec<String>,
    /// Its text, if that may be code.
    pub text: Option<String>,
}

impl WholeBody {
    fn new(format: BodyFormat, fields: Arc<[Field]>) -> Self {
        Self {
            opaque: Some(Arc::new(Opaque { format, fields })),
            ..Self::default()
        }
    }

    fn with_text(self, data: &[u8]) -> Self {
        Self {
            text: Some(String::from_utf8_lossy(data).into_owned()),
            ..self
        }
    }

    /// None if the XML is malformed.
    fn of_xml(data: &[u8]) -> Option<Self> {
        let document = xml::read(data)?;
        Some(Self {
            calls: document.calls,
            ..Self::new(BodyFormat::Xml, document.fields)
        })
    }
}

pub(super) fn of_request(operation: &Operation, request: Request) -> WholeBody {
    match &operation.body {
        Body::Unreadable(_) => of_unread(operation, request).unwrap_or_default(),
        // `curl --data 'DROP TABLE a'` is declared as a form, and its first name is the statement.
        Body::Fields(fields) if fields.first().is_some_and(is_bare_statement) => {
            WholeBody::default().with_text(&body::decoded(request).unwrap_or_default())
        }
        _ => WholeBody::default(),
    }
}

fn is_bare_statement(field: &Field) -> bool {
    let has_gap = field.name.contains([' ', '\n', '\t', '/']);
    field.in_form && has_gap && sql::opens_statement(&format!("{}={}", field.name, field.value))
}

fn of_unread(operation: &Operation, request: Request) -> Option<WholeBody> {
    // The charset or the encoding may be why it is unread.
    let media = Media::of(request.headers).ok()?;
    let declared = operation.content_type();
    let essence = declared.as_ref().map_or("", mime::Mime::essence_str);
    let is_plain = matches!(media, Media::Undeclared | Media::Other(_));
    let is_malformed_type = essence.is_empty() && request.headers.contains_key(CONTENT_TYPE);
    if essence.starts_with("multipart/") || is_malformed_type {
        return None;
    }
    let data = body::decoded(request).ok()?;
    if essence.ends_with("xml") {
        return WholeBody::of_xml(&data);
    }
    let start = data.trim_ascii_start();
    if start.starts_with(b"<")
        && essence != "text/html"
        && (is_plain || matches!(media, Media::Form))
    {
        // Text may start with `<` too. Text that starts as XML does must be XML.
        let document = WholeBody::of_xml(&data);
        if document.is_some() || start.starts_with(b"<?xml") || start.starts_with(b"<!DOCTYPE") {
            return document;
        }
    }
    if !is_plain || body::starts_like_json(&data) {
        return None;
    }
    let is_text =
        essence.starts_with("text/") || essence.ends_with("sql") || essence.ends_with("yaml");
    let format = match is_text || essence.is_empty() && !data.contains(&0) {
        true => BodyFormat::Text,
        false => BodyFormat::Binary,
    };
    Some(WholeBody::new(format, Arc::default()).with_text(&data))
}

pub(super) fn of_message(data: &[u8], is_text: bool) -> WholeBody {
    if is_text
        && data.trim_ascii_start().starts_with(b"<")
        && let Some(document) = WholeBody::of_xml(data)
    {
        return document;
    }
    let format = match is_text {
        true => BodyFormat::Text,
        false => BodyFormat::Binary,
    };
    WholeBody::new(format, Arc::default()).with_text(data)
}
