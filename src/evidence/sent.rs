//! A request's fields, in the form in which they are compared with a page's.

use std::collections::HashMap;

use serde_json::Value;

use super::Vocabulary;
use super::address::{self, is_number};
use super::text::words;
use crate::model::{Field, Operation};

const MAX_LEAVES: usize = 5000;
const MAX_NAME_BYTES: usize = 300;

pub(super) struct Sent<'a> {
    pub operation: &'a Operation,
    pub segments: Vec<String>,
    /// From the query and the body, in their order.
    pub fields: Fields<'a>,
    /// The keys that choose the action.
    pub selectors: Vec<String>,
}

impl<'a> Sent<'a> {
    pub fn of(operation: &'a Operation, words: &Vocabulary) -> Self {
        let patched = operation.patch.as_ref().filter(|it| it.is_whole_body);
        let body = patched.map_or(operation.body.fields(), |patch| &patch.fields);
        let fields = Fields::of(operation.query.iter().chain(body));
        let keys = fields.list.iter().map(|field| &field.key);
        Self {
            operation,
            segments: address::segments(&operation.path),
            selectors: keys
                .filter(|key| is_selector(key, words))
                .cloned()
                .collect(),
            fields,
        }
    }

    pub fn method(&self) -> &str {
        &self.operation.method
    }
}

/// All the values that were sent under one key.
pub(super) struct SentField<'a> {
    pub key: String,
    pub parts: Vec<&'a Field>,
    pub is_token: bool,
}

impl<'a> SentField<'a> {
    pub fn name(&self) -> &'a str {
        &self.parts[0].name
    }

    pub fn values(&self) -> Vec<&'a str> {
        self.parts.iter().map(|part| part.value.as_str()).collect()
    }

    pub fn has(&self, value: &str) -> bool {
        self.parts.iter().any(|part| is_same(&part.value, value))
    }
}

pub(super) struct Fields<'a> {
    pub list: Vec<SentField<'a>>,
    positions: HashMap<String, usize>,
    /// How many are not tokens.
    pub meaningful: usize,
}

impl<'a> Fields<'a> {
    pub fn of(fields: impl Iterator<Item = &'a Field>) -> Self {
        let mut list: Vec<SentField> = Vec::new();
        let mut positions = HashMap::new();
        for field in fields.filter(|field| !field.shadow) {
            let key = key(&field.name, field.in_form);
            let at = *positions.entry(key.clone()).or_insert(list.len());
            match list.get_mut(at) {
                Some(known) => known.parts.push(field),
                None => list.push(SentField {
                    is_token: is_token(&key),
                    key,
                    parts: vec![field],
                }),
            }
        }
        Self {
            meaningful: list.iter().filter(|field| !field.is_token).count(),
            list,
            positions,
        }
    }

    pub fn get(&self, key: &str) -> Option<&SentField<'a>> {
        self.positions.get(key).map(|&at| &self.list[at])
    }

    pub fn has(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|field| field.has(value))
    }

    pub fn values(&self, key: &str) -> Vec<&'a str> {
        self.get(key).map(SentField::values).unwrap_or_default()
    }
}

/// One spelling for a form's `user[tags][]` and JSON's `user.tags[0]`. In a form, a number in
/// brackets may be an id, so it stays.
pub(super) fn key(name: &str, in_form: bool) -> String {
    let parts = name.split(['.', '[', ']', '"']);
    let mut parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
    if !in_form && name.ends_with(']') {
        parts.pop_if(|last| is_number(last));
    }
    parts.join(".")
}

/// A field that a framework adds to every request, which says nothing of what is asked. It is not
/// compared with the form, so this is narrower than the rules' `form-token`, which has `api_token`.
pub(super) fn is_token(key: &str) -> bool {
    let name = key.to_ascii_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let is_credential = has(&[".", "api", "access", "secret", "personal"]);
    has(&["csrf", "xsrf", "nonce", "__viewstate", "__eventvalidation"])
        || name.ends_with("token") && !is_credential
        || matches!(&*name, "_method" | "utf8" | "form_key" | "_" | "_nocache")
}

pub(super) fn is_selector(key: &str, words: &Vocabulary) -> bool {
    (words.chooses_action)(key) && !is_selection(key)
}

/// Whether a field of this name lists the records that were ticked.
pub(super) fn is_selection(key: &str) -> bool {
    let words = words(key);
    let is_ticked = |word: &String| matches!(&**word, "selected" | "selection" | "checked");
    words.iter().any(is_ticked) || matches!(key, "check" | "cid")
}

/// Browsers change line ends, and editors trim.
pub(super) fn is_same(one: &str, other: &str) -> bool {
    one == other || one.trim().lines().eq(other.trim().lines())
}

/// The leaves of a JSON value, with the names that `inspect` gives to those of a request.
pub(super) fn flatten(name: &str, value: &Value, leaves: &mut Vec<(String, String)>) {
    if leaves.len() >= MAX_LEAVES || name.len() > MAX_NAME_BYTES {
        return;
    }
    match value {
        Value::Object(members) if !members.is_empty() => {
            let dot = if name.is_empty() { "" } else { "." };
            for (member, value) in members {
                flatten(&format!("{name}{dot}{member}"), value, leaves);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                flatten(&format!("{name}[{position}]"), item, leaves);
            }
        }
        Value::String(text) => match embedded_json(text) {
            Some(inner) if !name.is_empty() => flatten(name, &inner, leaves),
            _ => leaves.push((name.to_owned(), text.clone())),
        },
        _ => leaves.push((name.to_owned(), value.to_string())),
    }
}

pub(super) fn embedded_json(text: &str) -> Option<Value> {
    let may_be = text.trim_start().starts_with(['{', '[']);
    may_be.then(|| serde_json::from_str(text).ok())?
}
