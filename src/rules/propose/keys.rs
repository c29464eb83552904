//! The fields that a rule allows, as patterns that hold no id and nothing personal.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::NoRule;
use crate::inspect::field_key;
use crate::model::{Field, FieldKind, Operation, Served};
use crate::policy::matcher::{ANY_ID, FieldKey, Name};
use crate::redact;
use crate::rules::endpoint::is_id;
use crate::rules::words;

const MAX_KEYS: usize = 1000;
const MAX_PART_BYTES: usize = 128;
/// Below this depth a document holds content, such as rich text, whose keys vary by record.
const MAX_PARTS: usize = 3;

/// The fields of the query and of the body. A patch stands for the fields that it sets.
pub(super) fn sent(operation: &Operation) -> impl Iterator<Item = &Field> {
    let body = match &operation.patch {
        Some(patch) if patch.is_whole_body => &patch.fields,
        _ => operation.body.fields(),
    };
    operation.query.iter().chain(body)
}

/// The `only_fields` for what was sent, and for what the same form may send for another record.
pub(super) fn allowed(operation: &Operation, served: &Served) -> Result<BTreeSet<String>, NoRule> {
    let mut keys = Keys::of(sent(operation))?;
    for offered in served.form.iter().flat_map(|form| &form.fields) {
        // Another button, or a box such as "also delete", makes it another request.
        let label = offered.label.as_deref().unwrap_or_default();
        let acts = |text: &str| words("dangerous").matches(text);
        // The gate compares a sensitive box, such as "Disable sign-in", with the served form.
        let is_harmless = !acts(&offered.name) && (offered.sensitive || !acts(label));
        if offered.kind == FieldKind::Optional && is_harmless && keys.0.len() < MAX_KEYS {
            keys.add(&Field {
                name: offered.name.clone(),
                key: field_key(&offered.name),
                value: String::new(),
                shadow: false,
                in_form: true,
            });
        }
    }
    Ok(keys.0.into_keys().collect())
}

/// The `only_fields` for a body that has no fields, where it applies to the query alone.
pub(super) fn of_query(operation: &Operation) -> Result<BTreeSet<String>, NoRule> {
    let keys = Keys::of(operation.query.iter().filter(|field| !field.shadow))?;
    // The list cannot be empty, and a cache breaker does no harm.
    Ok(keys.0.into_keys().chain(["_".into()]).collect())
}

#[derive(Default)]
struct Keys(BTreeMap<String, FieldKey>);

impl Keys {
    fn of<'a>(fields: impl Iterator<Item = &'a Field>) -> Result<Self, NoRule> {
        let mut keys = Self::default();
        for field in fields.filter(|field| !field.key.is_empty()) {
            if !keys.add(field) {
                return Err("One of its fields has a name that no rule can list.");
            }
            if keys.0.len() > MAX_KEYS {
                return Err("It has over 1,000 different fields, which is too many for a rule.");
            }
        }
        Ok(keys)
    }

    /// False if no pattern lists the field.
    fn add(&mut self, field: &Field) -> bool {
        let Some(exact) = pattern(field) else {
            return false;
        };
        let below = format!("{}.**", exact.trim_end_matches("[]"));
        let is_container = matches!(&*field.value, "[]" | "{}") && field.key.contains('.');
        let candidates = match is_container {
            true => vec![below],
            false => vec![exact, below],
        };
        for candidate in candidates {
            let known = self.0.get(&candidate);
            if known.is_some_and(|key| key.lists(Name::of(field))) {
                return true;
            }
            if let Ok(key) = FieldKey::parse(&candidate)
                && key.lists(Name::of(field))
            {
                self.0.insert(candidate, key);
                return true;
            }
        }
        false
    }
}

/// `rows[3][price]` gives `rows.price`, and `form-3-price` gives `form-{id}-price`.
pub(super) fn pattern(field: &Field) -> Option<String> {
    static LAST_POSITIONS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\[[0-9]*\]|\.[0-9]+)+$").expect("a valid pattern"));
    let mut parts = Vec::new();
    for part in field.key.split('.') {
        let is_content = !field.in_form && parts.len() == MAX_PARTS;
        match part_pattern(part).filter(|_| !is_content) {
            Some(part) => parts.push(part),
            None if parts.is_empty() => return None,
            None => return Some(parts.join(".") + ".**"),
        }
    }
    let positions = LAST_POSITIONS.find(&field.name).filter(|_| field.in_form);
    let count = positions.map_or(0, |found| found.as_str().matches(['[', '.']).count());
    Some(parts.join(".") + &"[]".repeat(count))
}

/// None if it may be a secret or an address.
fn part_pattern(part: &str) -> Option<String> {
    static IDS: LazyLock<Regex> = LazyLock::new(|| {
        let uuid = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";
        Regex::new(&format!("{uuid}|[0-9a-fA-F]{{16,}}|[0-9]+")).expect("a valid pattern")
    });
    let fits = |c: char| c.is_alphanumeric() || "_-:$/ ".contains(c);
    let is_spelled_plainly = part.trim_start_matches('@').chars().all(fits);
    if part.len() > MAX_PART_BYTES || !is_spelled_plainly {
        return None;
    }
    let pattern = IDS.replace_all(part, ANY_ID);
    let is_random = is_id(part) && pattern.matches(ANY_ID).count() > 3;
    (!is_random && redact::text(&pattern) == pattern).then(|| pattern.into_owned())
}

/// Whether the request or its form has a field about rights, sign-in, email, money or visibility.
pub(super) fn any_sensitive(operation: &Operation, served: &Served) -> bool {
    let is_sensitive = |field: &Field| {
        !field.shadow
            && words("sensitive").matches(&field.key)
            && !words("form-token").ends(&field.key)
    };
    match &served.form {
        Some(form) if form.fields.iter().any(|field| field.sensitive) => true,
        _ => sent(operation).any(is_sensitive),
    }
}
