//! One `[[rule]]` table among the taught rules.

use serde::Serialize;
use toml_edit::{Array, Item, Table, value};

use super::{Conditions, Lesson};
use crate::model::Tier;
use crate::rules::endpoint::Endpoint;

/// The keys of a rule that say what it matches, or how it looks. Any other key narrows it.
const PLAIN_KEYS: [&str; 10] = [
    "id",
    "tier",
    "hosts",
    "methods",
    "paths",
    "operations",
    "category",
    "summary",
    "impact",
    "snapshot",
];

/// A rule that an approver may see and remove.
#[derive(Serialize)]
pub(crate) struct Taught {
    pub id: String,
    #[serde(flatten)]
    pub endpoint: Endpoint,
    #[serde(flatten)]
    conditions: Conditions,
    pub tier: Tier,
    /// It matches only some of the requests to its endpoint.
    pub pinned: bool,
    /// Its endpoint and `conditions` say all that it matches, so teaching those changes this rule.
    is_lesson: bool,
    /// Its TOML, with the comment above it.
    pub rule: String,
}

impl Taught {
    /// None for a rule that a person wrote with conditions or lists, which only they may change.
    pub(super) fn of(rule: &Table) -> Option<Self> {
        let id = id_of(rule)?;
        let is_listed = |key| texts(rule, key).len() > 1;
        let operation = texts(rule, "operations").join(", ");
        let usual = content_pins(&operation);
        let is_usual = |key: &str| {
            (usual.iter()).any(|(name, values)| *name == key && texts(rule, key) == *values)
        };
        let has_lists = ["hosts", "methods", "paths", "operations"]
            .into_iter()
            .any(is_listed);
        let keys = rule.iter().map(|(key, _)| key);
        let narrowing: Vec<_> = keys
            .filter(|key| !PLAIN_KEYS.contains(key) && !is_usual(key))
            .collect();
        let pinned = has_lists || !narrowing.is_empty();
        let is_lesson = !has_lists
            && narrowing
                .iter()
                .all(|key| ["query", "fields"].contains(key));
        if pinned && !id.starts_with("taught-") {
            return None;
        }
        let joined = |key| Some(texts(rule, key).join(", ")).filter(|text| !text.is_empty());
        Some(Self {
            id: id.to_owned(),
            tier: serde_json::from_value(joined("tier")?.to_lowercase().into()).ok()?,
            endpoint: Endpoint {
                host: joined("hosts")?.to_lowercase(),
                method: joined("methods")?.to_uppercase(),
                path: joined("paths")?,
                operation: joined("operations"),
            },
            conditions: Conditions::of_rule(rule),
            pinned,
            is_lesson,
            rule: format!("{}[[rule]]\n{}", own_comment(rule), detached(rule)),
        })
    }

    pub fn is_for(&self, lesson: &Lesson) -> bool {
        self.is_lesson && self.endpoint == lesson.endpoint && self.conditions == lesson.conditions
    }

    pub fn endpoint_text(&self) -> String {
        let endpoint = &self.endpoint;
        let request = format!("{} {}{}", endpoint.method, endpoint.host, endpoint.path);
        match &endpoint.operation {
            Some(operation) => format!("{request} {operation}"),
            None => request,
        }
    }
}

pub(super) fn id_of(rule: &Table) -> Option<&str> {
    rule.get("id")?.as_str()
}

/// A key's one text, or its list of them.
fn texts<'a>(rule: &'a Table, key: &str) -> Vec<&'a str> {
    match rule.get(key).and_then(Item::as_array) {
        Some(list) => list.iter().filter_map(|item| item.as_str()).collect(),
        None => Vec::from_iter(rule.get(key).and_then(Item::as_str)),
    }
}

pub(super) fn comments_above(rule: &Table) -> &str {
    let prefix = rule.decor().prefix();
    prefix.and_then(|text| text.as_str()).unwrap_or_default()
}

/// The comment lines that touch the rule, with no empty line between.
fn own_comment(rule: &Table) -> String {
    let mut comment = String::new();
    for line in comments_above(rule).lines().map(str::trim) {
        match line {
            "" => comment.clear(),
            _ => comment.extend([line, "\n"]),
        }
    }
    comment
}

/// A copy that can go into another document. A parsed table remembers its place in its own, and
/// a `[rule.fields]` that kept that place would end up under another rule.
pub(super) fn detached(rule: &Table) -> Table {
    let mut copy = Table::new();
    for (key, item) in rule {
        let mut item = item.clone();
        item.make_value();
        copy.insert(key, item);
    }
    copy
}

/// A stopping rule also gets text for its card. Text that a person wrote is left alone.
pub(super) fn set_tier(rule: &mut Table, endpoint: &Endpoint, tier: Tier) {
    if let Some(old) = rule["tier"].as_value_mut() {
        let comment = old.decor().clone();
        *old = tier.as_str().into();
        *old.decor_mut() = comment;
    }
    for (key, values) in content_pins(endpoint.operation.as_deref().unwrap_or_default()) {
        if tier == Tier::Write || tier == Tier::Read && key == "code" {
            rule[key] = value(Array::from_iter(values));
        } else {
            rule.remove(key);
        }
    }
    let summary = match endpoint.operation {
        Some(_) => "{operation} on {host}",
        None => "{method} {path} on {host}",
    };
    let category = match endpoint.method.as_str() {
        "DELETE" => "destroy",
        _ => "submit",
    };
    let impact = "An approver marked this endpoint as one that cannot be taken back";
    for (key, words) in [
        ("category", category),
        ("summary", summary),
        ("impact", impact),
    ] {
        if tier.stops() {
            rule.entry(key).or_insert(value(words));
        } else if rule.get(key).and_then(Item::as_str) == Some(words) {
            rule.remove(key);
        }
    }
}

/// The `code` and `body` of a passing rule for a whole endpoint with this operation, or with none.
/// `code` keeps it from passing a script or SQL that writes. `body` lets a write that has no fields
/// past the built-in checks of a save.
fn content_pins(operation: &str) -> Vec<(&'static str, Vec<&'static str>)> {
    match operation.split(':').next().unwrap_or_default() {
        "" => vec![
            ("code", vec!["none"]),
            ("body", vec!["fields", "text", "binary", "file"]),
        ],
        "sql" => vec![("body", vec!["fields", "text"])],
        "xml" | "soap" | "xmlrpc" => vec![("code", vec!["none"]), ("body", vec!["xml"])],
        _ => vec![("code", vec!["none", "sql:select", "sql:show"])],
    }
}
