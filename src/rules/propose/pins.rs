//! The values that choose what a request does, which a rule must keep.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::shape::is_name;
use super::{NoRule, keys};
use crate::model::{Field, FieldKind, Operation, Served, is_deceptive};
use crate::policy::matcher::ANY_ID;
use crate::redact;
use crate::rules::endpoint::{is_id, literal};
use crate::rules::words;

const MAX_PINS: usize = 64;
const MAX_LABEL_BYTES: usize = 80;
const OFF: [&str; 4] = ["0", "false", "no", "off"];
const ON: [&str; 4] = ["1", "true", "yes", "on"];

/// By place and key pattern.
pub(in crate::rules) type Pins = BTreeMap<(Place, String), Pin>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::rules) enum Place {
    Query,
    Body,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::rules) enum Pin {
    Present,
    Values(BTreeSet<String>),
}

impl Pin {
    pub fn values(&self) -> impl Iterator<Item = &str> {
        let values = match self {
            Self::Present => None,
            Self::Values(values) => Some(values),
        };
        values.into_iter().flatten().map(String::as_str)
    }
}

/// How much of a field a rule keeps.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    Nothing,
    Key,
    /// The value if a rule may quote it, and otherwise only the key.
    ValueOrKey,
    /// The value. Without it there is no rule.
    Value,
}

/// Pins selectors, the submit button, and flags that turn an action off.
pub(super) fn of_action(operation: &Operation, served: &Served) -> Result<Pins, NoRule> {
    let offered = served.form.iter().flat_map(|form| &form.fields);
    let kinds: HashMap<_, _> = offered.map(|field| (&*field.name, field.kind)).collect();
    let name = operation.name.as_deref().unwrap_or_default();
    collect(operation, |field, place| {
        // The rule's `operations` and `methods` have these.
        let is_the_name = name.split(':').any(|part| part == field.value);
        let is_the_method = field.value.eq_ignore_ascii_case(&operation.method);
        if is_the_name && !name.is_empty() || is_the_method && field.key == "_method" {
            return Keep::Nothing;
        }
        keep_for_action(field, place, kinds.get(&*field.name).copied())
    })
}

fn keep_for_action(field: &Field, place: Place, kind: Option<FieldKind>) -> Keep {
    let Field { key, value, .. } = field;
    let leaf = key.rsplit('.').next().unwrap_or_default();
    let depth = key.matches('.').count();
    let is_typed = kind == Some(FieldKind::Text) && field.in_form;
    let is_prose = value.contains(char::is_whitespace);
    if is_typed || depth > 2 {
        return Keep::Nothing;
    }
    if kind == Some(FieldKind::Submit) {
        return Keep::ValueOrKey;
    }
    let is_label = field.in_form && words("verb").starts(value) || words("generic").is(value);
    if words("selector").is(leaf) && (!is_prose || is_label) {
        return Keep::Value;
    }
    // Without its `preview` or `dry_run`, or with `delete` turned on, it is another request.
    let is_trial = words("rehearsal").matches(leaf) || leaf == "test" && is_among(value, ON);
    if is_trial && !is_among(value, OFF) && (depth < 2 || is_among(value, ON)) {
        return Keep::ValueOrKey;
    }
    let acts = words("dangerous").matches(leaf) || words("go-ahead").is(leaf);
    if acts && is_among(value, OFF) && !field.name.contains("][") {
        return Keep::Value;
    }
    // With no form to say which field is the button, its name and its label must agree.
    let is_button_name = words("verb").matches(leaf)
        || words("generic").matches(leaf)
        || words("button-key").matches(leaf);
    if kind.is_none() && field.in_form && depth == 0 && is_button_name && is_label {
        return Keep::ValueOrKey;
    }

    match depth < 2 && looks_like_selector(field, place) {
        true => Keep::ValueOrKey,
        false => Keep::Nothing,
    }
}

/// For keys that no list knows as selectors, such as the `a` of `?a=edit`.
fn looks_like_selector(field: &Field, place: Place) -> bool {
    let Field { key, value, .. } = field;
    let leaf = key.rsplit('.').next().unwrap_or_default();
    let is_list = field.name.ends_with(']') && !field.name.ends_with(&format!("{leaf}]"));
    let is_flag = is_among(value, ON) || is_among(value, OFF);
    if is_list || is_flag || !value.starts_with(char::is_alphabetic) || !is_name(value) {
        return false;
    }
    let is_nested = key.contains('.');
    // `issue[type]` describes the record, while `type` and `header.msg_type` describe the request.
    let is_attribute = is_nested && words("weak-selector").is(leaf);
    if words("weak-selector").ends(leaf) && !is_attribute {
        return true;
    }
    let names_record = words("record-key").ends(leaf) || is_incidental(field);
    if names_record || !value.starts_with(char::is_lowercase) {
        return false;
    }
    if words("verb").starts(value) || words("verb").ends(value) {
        return true;
    }
    // In `?edit=orders` and `?board=general` the value is the record.
    let takes_record = ["verb", "route", "collection"].map(|list| words(list).is(leaf));
    place == Place::Query && !is_nested && (leaf.len() == 1 || takes_record == [false; 3])
}

fn is_among(value: &str, flags: [&str; 4]) -> bool {
    flags.iter().any(|flag| value.eq_ignore_ascii_case(flag))
}

/// A token, a cache breaker or a return address, which says nothing of the action.
pub(super) fn is_incidental(field: &Field) -> bool {
    let key = &field.key;
    !key.contains(char::is_alphanumeric)
        || words("form-token").ends(key)
        || words("incidental-key").ends(key)
}

/// Asks `keep` about each field. A key that was sent with several values keeps them all.
pub(super) fn collect(
    operation: &Operation,
    keep: impl Fn(&Field, Place) -> Keep,
) -> Result<Pins, NoRule> {
    let query = operation.query.iter().map(|field| (field, Place::Query));
    let body = (operation.body.fields().iter()).map(|field| (field, Place::Body));
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    let is_code = |field: &Field| (operation.code.iter()).any(|code| code.place == field.name);
    for (field, place) in query
        .chain(body)
        .filter(|(it, _)| !it.shadow && !is_code(it))
    {
        by_key.entry(&field.key).or_default().push((field, place));
    }

    let mut pins = Pins::new();
    for fields in by_key.values() {
        let (first, place) = fields[0];
        let kept = keep(first, place);
        if kept == Keep::Nothing {
            continue;
        }
        let key = keys::pattern(first).filter(|key| !key.contains('*'));
        let values = (fields.iter().take(MAX_PINS + 1))
            .map(|(field, _)| value_pattern(field, operation))
            .collect::<Option<BTreeSet<_>>>()
            .filter(|_| kept != Keep::Key && fields.len() <= MAX_PINS);
        match (key, values) {
            (Some(key), Some(values)) => {
                // Several keys may share a pattern, as `row-1-op` and `row-2-op` do.
                let empty = Pin::Values(BTreeSet::new());
                if let Pin::Values(known) = pins.entry((place, key)).or_insert(empty) {
                    known.extend(values);
                }
            }
            _ if kept == Keep::Value => {
                return Err(
                    "A value that chooses its action may be a secret, so no rule can quote it.",
                );
            }
            (Some(key), None) => drop(pins.insert((place, key), Pin::Present)),
            (None, _) => {}
        }
        if pins.len() > MAX_PINS {
            return Err("Too many of its fields may choose its action for one rule to name them.");
        }
    }
    Ok(pins)
}

/// None if the value may be a secret or a person's own words.
fn value_pattern(field: &Field, operation: &Operation) -> Option<String> {
    let value = &field.value;
    let shown = redact::field_value(field, operation.body.fields(), &operation.query);
    let is_short = value.len() <= MAX_LABEL_BYTES && value.split_whitespace().count() <= 5;
    if shown != **value || !is_short || value.contains(is_deceptive) || value.contains('@') {
        return None;
    }
    // A lone number may be the action's code, unless its key is the verb, as in `move_up=17`.
    let is_number = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit());
    let takes_record =
        words("changing-verb").matches(&field.key) && !words("rehearsal").matches(&field.key);
    let is_code = value.len() < 3 && !takes_record;
    if value == "0" || is_number && (is_code || words("selector").is(&field.key)) {
        return Some(value.clone());
    }
    // A route such as `node/17/edit` has its record inside, and so may a label.
    let mut pattern = String::new();
    for piece in value.split_inclusive(['/', ' ', ':']) {
        let word = piece.trim_end_matches(['/', ' ', ':']);
        let is_hex = word
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        match is_id(word) {
            true if is_hex => pattern.extend([ANY_ID, &piece[word.len()..]]),
            true => return None,
            false => pattern += &literal(piece),
        }
    }
    Some(pattern)
}
