//! A read that shows what a write changes: how to ask for it, and what to take from its answer.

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
const MOST_VALUES: usize = 50;
const LONGEST_VALUE: usize = 500;

#[derive(Debug)]
pub(crate) struct Snapshot {
    pub(crate) method: Method,
    pub(crate) url: Summary,
    pub(crate) body: Option<(BodyKind, Vec<(String, Summary)>)>,
    pub(crate) fields: Vec<Pick>,
    pub(crate) count: Option<Pick>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum BodyKind {
    Json,
    Form,
}

#[derive(Debug)]
pub(crate) enum Pick {
    /// As it was written, such as `data.items[0].status`.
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
        let body = self.body.as_ref().map(|(kind, members)| {
            let filled = members
                .iter()
                .map(|(name, value)| Ok((name.clone(), fill(value, write, str::to_owned)?)));
            filled
                .collect::<Result<_, String>>()
                .map(|members| kind.write(members))
        });
        Ok(SnapshotRequest {
            method: self.method.clone(),
            target: url[url::Position::BeforePath..url::Position::AfterQuery].into(),
            body: body.transpose()?,
        })
    }

    /// Redacted. A field that the answer lacks is left out.
    pub fn values(&self, answer: &[u8]) -> Result<Vec<RedactedField>, String> {
        let text = String::from_utf8_lossy(answer);
        let (json, page) = (
            std::cell::LazyCell::new(|| parse_json::<Value>(text.as_bytes())),
            std::cell::LazyCell::new(|| Html::parse_document(&text)),
        );
        let json = || {
            json.as_ref()
                .map_err(|_| "its answer is not JSON".to_owned())
        };
        let mut found = Vec::new();
        for pick in &self.fields {
            match pick {
                Pick::Json(name) => {
                    found.extend(at(json()?, name).map(|value| (name.clone(), value.clone())))
                }
                Pick::Css(name, selector) => found.extend(
                    page.select(selector)
                        .take(MOST_VALUES)
                        .map(|element| (name.clone(), shown_by(element).into())),
                ),
            }
        }
        let rows = match &self.count {
            Some(Pick::Json(name)) => Some(
                at(json()?, name)
                    .and_then(Value::as_array)
                    .ok_or(format!("its answer has no list at `{name}`"))?
                    .len(),
            ),
            Some(Pick::Css(_, selector)) => Some(page.select(selector).count()),
            None => None,
        };
        let mut fields = Vec::new();
        for (name, value) in rows
            .map(|rows| ("rows".to_owned(), rows.into()))
            .into_iter()
            .chain(found)
        {
            flatten(name, &value, &mut fields);
        }
        Ok(redact::fields(&fields, MOST_VALUES, LONGEST_VALUE).0)
    }
}

/// A value that was redacted or cut short, or that climbs the path, would read some other record
/// and show it to an approver as this one.
fn fill(
    template: &Summary,
    write: &Operation,
    escape: fn(&str) -> String,
) -> Result<String, String> {
    let is_faithful = std::cell::Cell::new(true);
    let filled = template.fill_exactly(write, |value| {
        if value.contains(redact::MASK) || value.ends_with('…') || matches!(value, "." | "..") {
            is_faithful.set(false);
        }
        escape(value)
    });
    match filled {
        Some(text) if is_faithful.get() => Ok(text),
        Some(_) => Err("a value that it needs is secret, too long, or a dot segment".into()),
        None => Err("the write lacks a value that the snapshot needs".into()),
    }
}

impl BodyKind {
    fn write(self, members: Vec<(String, String)>) -> (&'static str, String) {
        match self {
            Self::Form => (
                "application/x-www-form-urlencoded",
                form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(members)
                    .finish(),
            ),
            Self::Json => {
                let typed = |text: String| {
                    text.parse::<i64>()
                        .ok()
                        .filter(|number| number.to_string() == text)
                        .map_or_else(|| Value::from(text), Value::from)
                };
                (
                    "application/json",
                    members
                        .into_iter()
                        .map(|(name, text)| (name, typed(text)))
                        .collect::<Value>()
                        .to_string(),
                )
            }
        }
    }
}

/// `.` is the whole answer.
fn at<'a>(json: &'a Value, name: &str) -> Option<&'a Value> {
    let mut parts = name.split(['.', '[', ']']).filter(|part| !part.is_empty());
    parts.try_fold(json, |value, part| {
        if value.is_array() {
            value.get(part.parse::<usize>().ok()?)
        } else {
            value.get(part)
        }
    })
}

/// Each leaf gets its own name, since redaction goes by names.
fn flatten(name: String, value: &Value, fields: &mut Vec<Field>) {
    match value {
        _ if fields.len() > MOST_VALUES => {}
        Value::Object(members) => members
            .iter()
            .for_each(|(key, value)| flatten(format!("{name}.{key}"), value, fields)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, value)| flatten(format!("{name}[{at}]"), value, fields)),
        leaf => fields.push(Field {
            key: field_key(&name),
            name,
            value: leaf
                .as_str()
                .map_or_else(|| leaf.to_string(), str::to_owned),
            shadow: false,
            in_form: false,
        }),
    }
}

/// Redacted by the element's own names, since a selector such as `form input` tells nothing.
fn shown_by(element: ElementRef<'_>) -> String {
    let kind = element
        .attr("type")
        .unwrap_or_default()
        .to_ascii_lowercase();
    let value = match (element.value().name(), &*kind) {
        (_, "password" | "hidden") => redact::MASK.into(),
        ("input", "checkbox" | "radio") => element.attr("checked").is_some().to_string(),
        ("input", _) => element.attr("value").unwrap_or_default().into(),
        ("select", _) => {
            let options = || {
                element
                    .descendent_elements()
                    .filter(|each| each.value().name() == "option")
            };
            let selected = options().find(|option| option.attr("selected").is_some());
            selected
                .or_else(|| options().next())
                .map(text_of)
                .unwrap_or_default()
        }
        _ => text_of(element),
    };
    let names = ["name", "id"]
        .into_iter()
        .filter_map(|key| element.attr(key));
    names.fold(value, |value, name| {
        let field = Field {
            key: field_key(name),
            name: name.into(),
            value,
            shadow: false,
            in_form: false,
        };
        redact::field_value(&field, &[], &[]).to_string()
    })
}

fn text_of(element: ElementRef<'_>) -> String {
    let text: String = element.text().collect();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
