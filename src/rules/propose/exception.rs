//! A rule that passes one ordinary change, which a built-in rule had stopped only for a word such
//! as `add`, or for a field such as `role` that the request leaves as it was.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::pins::{Pin, Place};
use super::tier::{Description, guess};
use super::{Shape, checked_table, exact_shape, keys, rule_text};
use crate::inspect::field_key;
use crate::model::{Body, Field, FieldKind, Operation, Proposal, Served, ServedField, Tier};
use crate::policy::{MatchStatus, Policy};

const CREATE_STOPS: [&str; 3] = ["web/create", "web/create-action", "web/create-call"];
/// Each stops a field by its name, at least when its value is one of `STOPPED_VALUES`.
const FIELD_STOPS: [&str; 6] = [
    "web/save-ends-draft",
    "web/save-grants",
    "web/save-makes-admin",
    "web/save-members",
    "web/save-publish-flag",
    "web/save-second-factor",
];
const STOPPED_VALUES: [&str; 2] = ["1", "false"];
const ONLY_CREATES: &str = "It is held only because it may create something. If that can be taken back, it can be a write.";
const ONLY_REPEATS: &str = "It is held for a field that it sends as the site served it. \
                            As a write, it would still be held whenever that field changes.";

pub(super) fn proposal(
    policy: &Policy,
    operations: &[Operation],
    served: &Served,
) -> Option<Proposal> {
    let [operation] = operations else {
        return None;
    };
    let stops = stops(policy, operation);
    let for_fields = stops
        .iter()
        .filter(|stop| !CREATE_STOPS.contains(&&***stop));
    let for_fields: Vec<&str> = for_fields.map(|stop| &**stop).collect();
    if stops.is_empty() || !for_fields.iter().all(|stop| FIELD_STOPS.contains(stop)) {
        return None;
    }
    let mut shape = exact_shape(operation, served).ok()?;
    if !for_fields.is_empty() {
        if !pages_can_replace(&for_fields, policy, operation, &shape, served) {
            return None;
        }
        shape.needs_form = true;
        require_whole_form(&mut shape, operation, served);
    }
    shape.overrides = stops.iter().map(|stop| stop.to_string()).collect();

    let creates = for_fields.len() < stops.len();
    let guessed = guess(&shape, operation, &Description::default(), served);
    let tier = match !creates || guessed.tier == Tier::Write {
        true => Tier::Write,
        false => Tier::Irreversible,
    };
    let verdict = policy.judge(&Ok(operations.to_vec()));
    let category = verdict.rule?.category.clone()?;
    let mut table = checked_table(&shape, operation, &category).ok()?;
    // A form that says `_method=patch` is also judged as the POST that it is on the wire.
    if operation.method != "POST" && operation.other_methods.iter().any(|it| it == "POST") {
        table["methods"].as_array_mut()?.push("POST");
    }
    let mut suggested = table.clone();
    if tier.stops() {
        suggested.remove("overrides");
    }
    Some(Proposal {
        tier,
        reason: if creates { ONLY_CREATES } else { ONLY_REPEATS }.into(),
        rule: Some(rule_text(suggested, tier)),
        tiers: vec![Tier::Write, Tier::Irreversible],
        shape: Some(table.to_string()),
    })
}

/// The ids of the rules that stop it, or that would if it were a write.
fn stops(policy: &Policy, operation: &Operation) -> BTreeSet<Arc<str>> {
    let readings = policy.explain(operation).into_iter();
    readings
        .flat_map(|reading| reading.matches)
        .filter(|found| found.tier.stops() && found.status != MatchStatus::Overridden)
        .map(|found| found.rule)
        .collect()
}

/// Whether `page/change` would catch whatever these stops do, in any field that the rule allows.
fn pages_can_replace(
    replaced: &[&str],
    policy: &Policy,
    operation: &Operation,
    shape: &Shape,
    served: &Served,
) -> bool {
    let Some(form) = served.form.as_ref().filter(|_| served.is_unchanged) else {
        return false;
    };
    let mut allowed = shape.only_fields.iter().flatten();
    if shape.only_fields.is_none() || allowed.any(|key| key.contains('*')) {
        return false;
    }
    // A hidden value is the site's own, so it acts even when it is sent unchanged.
    let is_watched = |field: &&ServedField| field.sensitive && field.kind != FieldKind::Hidden;
    let watched = form.fields.iter().filter(is_watched);
    let watched: HashSet<String> = watched.map(|field| field_key(&field.name)).collect();
    let optional = (form.fields.iter()).filter(|field| field.kind == FieldKind::Optional);
    let names = keys::sent(operation).map(|field| &field.name);
    let names: Vec<&String> = names.chain(optional.map(|field| &field.name)).collect();

    STOPPED_VALUES.into_iter().all(|value| {
        let fields = names.iter().map(|&name| Field {
            name: name.clone(),
            key: field_key(name),
            value: value.to_owned(),
            shadow: false,
            in_form: true,
        });
        let unwatched = Operation {
            query: Arc::default(),
            body: Body::Fields(fields.filter(|it| !watched.contains(&it.key)).collect()),
            patch: None,
            ..operation.clone()
        };
        let stops = stops(policy, &unwatched);
        replaced.iter().all(|stop| !stops.contains(*stop))
    })
}

/// A lone "Promote" button may send `admin=1` to the same URL, exactly as the site served it.
fn require_whole_form(shape: &mut Shape, operation: &Operation, served: &Served) {
    let offered = served.form.iter().flat_map(|form| &form.fields);
    let typed = offered.filter(|field| field.kind == FieldKind::Text);
    let typed: HashSet<&str> = typed.map(|field| field.name.as_str()).collect();
    let mut sent = operation.body.fields().iter();
    let first = sent.find(|field| field.in_form && typed.contains(field.name.as_str()));
    if let Some(key) = first.and_then(keys::pattern) {
        shape.pins.entry((Place::Body, key)).or_insert(Pin::Present);
    }
}
