//! A snapshot is a read that shows what a write changes. This builds the request for it, and
//! extracts values from the response.

use std::cell::{Cell, LazyCell};

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use scraper::{ElementRef, Html, Selector};
use serde_json::Value;

use super::summary::Summary;
use crate::inspect::{field_key, parse_json};
use crate::model::{Field, Operation, RedactedField};
use crate::redact;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
const MAX_VALUES: usize = 50;
const MAX_VALUE_CHARS: usize = 500;

#[derive(Debug)]
pub(crate) struct Snapshot {
    method: Method,
    url: Summary,
    body: Option<BodyTemplate>,
    fields: Vec<Extractor>,
    count: Option<Extractor>,
}

/// The name of each member, and a template for its value.
#[derive(Debug)]
pub(crate) enum BodyTemplate {
    Json(Vec<(String, Summary)>),
    Form(Vec<(String, Summary)>),
}

#[derive(Debug)]
pub(crate) enum Extractor {
    /// A path into the document, such as `data.items[0].status`.
    Json(String),
    Css(String, Selector),
}

/// The read that goes with one write.
#[derive(Clone, Debug)]
pub(crate) struct SnapshotRequest {
    pub method: Method,
    pub target: String,
    /// Its content type, and the body.
    pub body: Option<(&'static str, String)>,
}

impl Snapshot {
    /// None if it would extract nothing.
    pub fn new(
        method: Method,
        url: Summary,
        body: Option<BodyTemplate>,
        fields: Vec<Extractor>,
        count: Option<Extractor>,
    ) -> Option<Self> {
        (!fields.is_empty() || count.is_some()).then_some(Self {
            method,
            url,
            body,
            fields,
            count,
        })
    }

    pub fn request(&self, write: &Operation) -> Result<SnapshotRequest, String> {
        let reference = fill(&self.url, write, |value| {
            utf8_percent_encode(value, RESERVED).to_string()
        })?;
        let base = url::Url::parse(&format!("{}{}", write.origin, write.path))
            .map_err(|error| error.to_string())?;
        let url = base
            .join(&reference)
            .ok()
            .filter(|url| url.origin() == base.origin())
            .ok_or("its URL is not on the write's own origin")?;
        let body = self.body.as_ref().map(|body| body.fill(write));
        Ok(SnapshotRequest {
            method: self.method.clone(),
            target: url[url::Position::BeforePath..url::Position::AfterQuery].into(),
            body: body.transpose()?,
        })
    }

    /// The redacted values. A field that the response lacks is left out.
    pub fn values(&self, response: &[u8]) -> Result<Vec<RedactedField>, String> {
        let text = String::from_utf8_lossy(response);
        let page = LazyCell::new(|| Html::parse_document(&text));
        let json = LazyCell::new(|| parse_json::<Value>(text.as_bytes()));
        let json = || json.as_ref().map_err(|_| "its answer is not JSON");
        let mut fields = Vec::new();
        if let Some(count) = &self.count {
            let rows = match count {
                Extractor::Json(path) => json_at(json()?, path)
                    .and_then(Value::as_array)
                    .ok_or(format!("its answer has no list at `{path}`"))?
                    .len(),
                Extractor::Css(_, selector) => page.select(selector).count(),
            };
            flatten("rows", &rows.into(), &mut fields);
        }
        for extractor in &self.fields {
            match extractor {
                Extractor::Json(path) => {
                    if let Some(value) = json_at(json()?, path) {
                        flatten(path, value, &mut fields);
                    }
                }
                Extractor::Css(name, selector) => {
                    for element in page.select(selector).take(MAX_VALUES) {
                        flatten(name, &element_value(element).into(), &mut fields);
                    }
                }
            }
        }
        Ok(redact::fields(&fields, MAX_VALUES, MAX_VALUE_CHARS).0)
    }
}

/// Refuses a value that was redacted or truncated, or is a dot segment. With such a value the
/// snapshot would read some other record, and show it to an approver as this one.
fn fill(
    template: &Summary,
    write: &Operation,
    escape: fn(&str) -> String,
) -> Result<String, String> {
    let is_exact = Cell::new(true);
    let filled = template.fill_exactly(write, |value| {
        if value.contains(redact::MASK) || value.ends_with('…') || matches!(value, "." | "..") {
            is_exact.set(false);
        }
        escape(value)
    });
    match filled {
        Some(text) if is_exact.get() => Ok(text),
        Some(_) => Err("a value that it needs is secret, too long, or a dot segment".into()),
        None => Err("the write lacks a value that the snapshot needs".into()),
    }
}

impl BodyTemplate {
    /// Returns the content type and the body.
    fn fill(&self, write: &Operation) -> Result<(&'static str, String), String> {
        let (Self::Json(members) | Self::Form(members)) = self;
        let mut filled = Vec::new();
        for (name, template) in members {
            filled.push((name, fill(template, write, str::to_owned)?));
        }
        if let Self::Form(_) = self {
            let mut form = form_urlencoded::Serializer::new(String::new());
            let body = form.extend_pairs(filled).finish();
            return Ok(("application/x-www-form-urlencoded", body));
        }
        let typed = |(name, text): (&String, String)| match text.parse::<i64>() {
            Ok(number) if number.to_string() == text => (name.clone(), Value::from(number)),
            _ => (name.clone(), Value::from(text)),
        };
        let object: Value = filled.into_iter().map(typed).collect();
        Ok(("application/json", object.to_string()))
    }
}

/// The path `.` is the whole document.
fn json_at<'a>(json: &'a Value, name: &str) -> Option<&'a Value> {
    let mut parts = name.split(['.', '[', ']']).filter(|part| !part.is_empty());
    parts.try_fold(json, |value, part| {
        if value.is_array() {
            value.get(part.parse::<usize>().ok()?)
        } else {
            value.get(part)
        }
    })
}

/// Gives each leaf its own name, since redaction depends on names.
fn flatten(name: &str, value: &Value, fields: &mut Vec<Field>) {
    match value {
        _ if fields.len() > MAX_VALUES => {}
        Value::Object(members) => {
            for (key, value) in members {
                flatten(&format!("{name}.{key}"), value, fields);
            }
        }
        Value::Array(items) => {
            for (at, value) in items.iter().enumerate() {
                flatten(&format!("{name}[{at}]"), value, fields);
            }
        }
        Value::String(text) => fields.push(field(name, text.clone())),
        leaf => fields.push(field(name, leaf.to_string())),
    }
}

fn field(name: &str, value: String) -> Field {
    Field {
        key: field_key(name),
        name: name.into(),
        value,
        shadow: false,
        in_form: false,
    }
}

/// Redacted by the element's own names, since a selector such as `form input` does not show
/// whether the value is secret.
fn element_value(element: ElementRef<'_>) -> String {
    let kind = element.attr("type").unwrap_or_default();
    let mut value = match (element.value().name(), &*kind.to_ascii_lowercase()) {
        (_, "password" | "hidden") => redact::MASK.into(),
        ("input", "checkbox" | "radio") => element.attr("checked").is_some().to_string(),
        ("input", _) => element.attr("value").unwrap_or_default().into(),
        ("select", _) => selected_option(element).map(text_of).unwrap_or_default(),
        _ => text_of(element),
    };
    for name in ["name", "id"].iter().filter_map(|key| element.attr(key)) {
        value = redact::field_value(&field(name, value), &[], &[]).to_string();
    }
    value
}

fn selected_option(select: ElementRef<'_>) -> Option<ElementRef<'_>> {
    let is_option = |element: &ElementRef| element.value().name() == "option";
    let options = || select.descendent_elements().filter(is_option);
    let selected = options().find(|option| option.attr("selected").is_some());
    selected.or_else(|| options().next())
}

fn text_of(element: ElementRef<'_>) -> String {
    let text: String = element.text().collect();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
