//! The requests that a proposed rule matches, and its TOML.

use std::collections::{BTreeMap, BTreeSet};

use toml_edit::{Array, InlineTable, Table, Value, value};

use super::pins::{self, Pin, Pins, Place};
use super::{NoRule, keys, wildcards};
use crate::model::{BodyFormat, MESSAGE_METHOD, Operation, Served, Tier};
use crate::redact;
use crate::rules::endpoint::{Endpoint, is_id, literal};

/// How many further operations of a batch one rule may name.
pub(super) const MAX_OPERATIONS: usize = 32;
const MAX_NAME_BYTES: usize = 128;
const MAX_LINE_BYTES: usize = 100;

#[derive(Clone)]
pub(in crate::rules) struct Shape {
    pub endpoint: Endpoint,
    pub pins: Pins,
    pub overrides: Vec<String>,
    operations: BTreeSet<String>,
    /// The kind of each `*` in the path.
    wildcards: Vec<&'static str>,
    /// None allows any field.
    pub(super) only_fields: Option<BTreeSet<String>>,
    code: BTreeSet<&'static str>,
    body_formats: BTreeSet<&'static str>,
    /// For a body that has no fields to pin: patterns for each header that says what it is.
    headers: BTreeMap<&'static str, Vec<String>>,
    pub(super) needs_form: bool,
}

impl Shape {
    /// Every request to the endpoint.
    pub fn at(endpoint: Endpoint) -> Self {
        Self {
            operations: endpoint.operation.iter().cloned().collect(),
            endpoint,
            pins: Pins::new(),
            overrides: Vec::new(),
            wildcards: Vec::new(),
            only_fields: None,
            code: BTreeSet::new(),
            body_formats: BTreeSet::new(),
            headers: BTreeMap::new(),
            needs_form: false,
        }
    }

    /// The same action on any record, with any fields.
    pub fn of(operation: &Operation, served: &Served) -> Result<Self, NoRule> {
        let name = operation.name.as_deref();
        let host = operation.origin.authority();
        let path = redact::path(&operation.path);
        let endpoint = Endpoint::of(&host, &operation.method, &path, name)
            .filter(|_| name.is_none_or(is_name))
            .ok_or("No rule can name it exactly and without a secret.")?;
        let mut shape = Self::at(endpoint);
        shape.wildcards = wildcards::widen(&mut shape.endpoint.path, operation, &served.links);
        // XML-RPC's parameters have no names to tell a selector from a password.
        let is_rpc = name.is_some_and(|name| name.starts_with("xmlrpc:"));
        let xml = operation.with_xml_as_fields().filter(|_| !is_rpc);
        shape.pins = pins::of_action(xml.as_ref().unwrap_or(operation), served)?;
        // The end of a POST may be a verb that no list has. A form for that address shows otherwise.
        let ends_in_name = operation.method == "POST"
            && shape.endpoint.path.ends_with("/*")
            && shape.wildcards.last() == Some(&wildcards::NAME);
        shape.needs_form =
            keys::any_sensitive(operation, served) || ends_in_name && served.is_unchanged;
        // A name such as `sql:select` has the kind of code already.
        if !name.is_some_and(|name| name.starts_with("sql:")) {
            shape.code.insert(operation.code_kind().as_str());
        }
        Ok(shape)
    }

    /// Narrows it to the fields that were sent or that the form offers, or else to the kind of body.
    pub fn list_fields(&mut self, operation: &Operation, served: &Served) -> Result<(), NoRule> {
        let format = operation.body_format();
        let format = format.ok_or("Its body is malformed, so no rule can describe it.")?;
        self.body_formats.insert(format.as_str());
        if format != BodyFormat::Fields {
            self.only_fields = Some(match operation.with_xml_as_fields() {
                Some(xml) => keys::allowed(&xml, served)?,
                None => keys::of_query(operation)?,
            });
            return self.pin_headers(operation);
        }
        // A query changes nothing, whatever its arguments are.
        let name = operation.name.as_deref().unwrap_or_default();
        if !name.starts_with("graphql:query") {
            self.only_fields = Some(keys::allowed(operation, served)?);
        }
        Ok(())
    }

    fn pin_headers(&mut self, operation: &Operation) -> Result<(), NoRule> {
        if operation.method == MESSAGE_METHOD {
            return Ok(());
        }
        let header = |name| Some(operation.headers.get(name)?.to_str().unwrap_or_default());
        if let Some(content_type) = header("content-type") {
            self.headers
                .insert("content-type", media_patterns(content_type)?);
            // An upload of this type is whatever file the person chose.
            if content_type == "application/octet-stream" && operation.name.is_none() {
                let formats = [BodyFormat::File, BodyFormat::Binary, BodyFormat::Text];
                self.body_formats.extend(formats.map(BodyFormat::as_str));
            }
        }
        for name in ["soapaction", "x-amz-target"] {
            match header(name) {
                Some(action) if redact::text(action) != action => {
                    return Err("A header that chooses its action may hold a secret.");
                }
                Some(action) => drop(self.headers.insert(name, vec![literal(action)])),
                None => {}
            }
        }
        Ok(())
    }

    /// Many sites choose the action by which keys the query has, as in `?edit=orders`.
    pub(super) fn require_query(&mut self, operation: &Operation) {
        let sent = operation.query.iter().filter(|field| !field.shadow);
        for field in sent.filter(|field| !pins::is_incidental(field)) {
            if let Some(key) = keys::pattern(field).filter(|key| !key.contains('*')) {
                self.pins.entry((Place::Query, key)).or_insert(Pin::Present);
            }
        }
    }

    pub(super) fn differs_only_in_name(&self, other: &Self) -> bool {
        self.endpoint.host == other.endpoint.host
            && self.endpoint.method == other.endpoint.method
            && self.endpoint.path == other.endpoint.path
            && self.operations.is_empty() == other.operations.is_empty()
            && self.code == other.code
            && self.pins == other.pins
    }

    /// Also covers `other`, which has the same path and pins.
    pub fn widen(&mut self, other: &Self) {
        self.operations.extend(other.operations.iter().cloned());
        if let Some(theirs) = &other.only_fields {
            let own = self.only_fields.get_or_insert_default();
            own.extend(theirs.iter().cloned());
        }
        for (own, theirs) in self.wildcards.iter_mut().zip(&other.wildcards) {
            if own != theirs {
                *own = wildcards::NAME;
            }
        }
        self.code.extend(&other.code);
        self.body_formats.extend(&other.body_formats);
        for (name, theirs) in &other.headers {
            let own = self.headers.entry(name).or_default();
            own.extend(theirs.iter().cloned());
            own.sort();
            own.dedup();
        }
        self.needs_form |= other.needs_form;
    }

    /// The pinned values, which say what it does.
    pub fn action(&self) -> Option<String> {
        let values: Vec<_> = self.pins.values().flat_map(Pin::values).collect();
        Some(values.join(" ")).filter(|action| !action.trim().is_empty())
    }

    /// Has the keys of every tier, so it needs `set_tier` before it can be loaded.
    pub fn to_table(&self, id: &str, category: &str) -> Table {
        let mut table = self.endpoint.to_rule(id, Tier::Read);
        let mut set_list = |key: &str, items: Vec<&str>| {
            if !items.is_empty() {
                table[key] = value(list(items));
            }
        };
        set_list("wildcards", self.wildcards.clone());
        set_list("operations", texts(&self.operations));
        set_list("code", self.code.iter().copied().collect());
        set_list("body", self.body_formats.iter().copied().collect());
        set_list("overrides", texts(&self.overrides));
        for (place, key) in [(Place::Query, "query"), (Place::Body, "fields")] {
            let pins = self.pins.iter().filter(|((at, _), _)| *at == place);
            let conditions = InlineTable::from_iter(pins.map(|((_, key), pin)| (key, test(pin))));
            if !conditions.is_empty() {
                table[key] = value(conditions);
            }
        }
        if !self.headers.is_empty() {
            let tests = self
                .headers
                .iter()
                .map(|(name, any)| (*name, list(texts(any))));
            table["headers"] = value(InlineTable::from_iter(tests));
        }
        match &self.only_fields {
            Some(keys) if !keys.is_empty() => table["only_fields"] = value(list(texts(keys))),
            // An empty `only_fields` is not allowed, so a condition says that there are none.
            Some(_) => table["fields"] = value(InlineTable::from_iter([("*", presence(false))])),
            None => {}
        }
        if self.needs_form {
            table["needs_form"] = value(true);
        }
        table["category"] = value(category);
        table["impact"] = value(impact(category));
        table
    }
}

/// Sets the tier of a table from `Shape::to_table`, and removes the keys of other tiers.
pub(in crate::rules) fn set_tier(table: &mut Table, tier: Tier) {
    table["tier"] = value(tier.as_str());
    let unused: &[&str] = match tier {
        Tier::Irreversible | Tier::Block => {
            &["wildcards", "code", "body", "only_fields", "needs_form"]
        }
        Tier::Write => &["category", "impact"],
        Tier::Read | Tier::Support | Tier::Drop => &["category", "impact", "needs_form"],
    };
    for key in unused {
        table.remove(key);
    }
}

/// Whether a programmer chose it. A key such as `msg` may hold a person's words or a token instead.
pub(super) fn is_name(text: &str) -> bool {
    let fits = |c: char| c.is_alphanumeric() || "_-.:/$".contains(c);
    let is_token = |part: &str| part.len() >= 8 && is_id(part);
    (1..=MAX_NAME_BYTES).contains(&text.len())
        && text.chars().all(fits)
        && redact::text(text) == text
        && (text.starts_with("graphql:persisted:") || !text.split([':', '.', '/']).any(is_token))
}

/// Patterns for the body's media type, with or without parameters. Any picture is like another.
fn media_patterns(header: &str) -> Result<Vec<String>, NoRule> {
    let media_type = header.split(';').next().unwrap_or_default();
    match media_type.split_once('/') {
        Some((family @ ("image" | "audio" | "video"), _)) => Ok(vec![format!("{family}/*")]),
        _ if is_name(&media_type.trim().replace('+', "-")) => {
            Ok(vec![literal(media_type), literal(media_type) + ";*"])
        }
        _ => Err("Its content type is malformed, so no rule can describe it."),
    }
}

fn texts<'a>(items: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    items.into_iter().map(String::as_str).collect()
}

/// A long list is wrapped, so that people can read it on a card and in a diff.
fn list(items: Vec<&str>) -> Array {
    let mut list = Array::from_iter(items.iter().copied());
    let widths = items.iter().map(|item| item.len() + 4);
    if widths.clone().sum::<usize>() <= MAX_LINE_BYTES {
        return list;
    }
    let mut column = MAX_LINE_BYTES;
    for (item, width) in list.iter_mut().zip(widths) {
        column += width;
        if column > MAX_LINE_BYTES {
            item.decor_mut().set_prefix("\n  ");
            column = width;
        }
    }
    list.set_trailing_comma(true);
    list.set_trailing("\n");
    list
}

fn test(pin: &Pin) -> Value {
    match &Vec::from_iter(pin.values())[..] {
        [] => presence(true),
        [only] => (*only).into(),
        several => Array::from_iter(several.iter().copied()).into(),
    }
}

fn presence(is_present: bool) -> Value {
    InlineTable::from_iter([("present", is_present)]).into()
}

fn impact(category: &str) -> &'static str {
    match category {
        "destroy" => "What is removed or stopped may be gone for good",
        "cost" => "Money may move",
        "permission" => "Someone may gain or lose access",
        "secret" => "A credential or a trusted address may change or be shown",
        "resource" => "Something new is made, which others may see or use",
        _ => "It may reach other people, and may not be taken back",
    }
}
