//! A rule that passes one ordinary change, which a built-in rule stops only for a word such as
//! `add`, a word in a record's name, or a field such as `role` that the request leaves as it was.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use heck::ToSnakeCase;

use super::pins::{Pin, Place};
use super::tier::{Description, guess};
use super::{Shape, checked_table, exact_shape, keys, offer};
use crate::inspect::field_key;
use crate::model::{
    Body, Field, FieldKind, Operation, Proposal, Served, ServedField, Tier, is_safe_method,
};
use crate::policy::{MatchStatus, Policy};
use crate::rules::endpoint::is_id;
use crate::rules::words;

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
const ONLY_NAMES: &str = "It is held for a word of its path that may be part of a name, or have another sense. \
                          If it can be taken back, it can be a write at this path.";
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
    let all = stops(policy, operation);
    let without_names = stops(policy, &without_names(operation));
    let is_for_name = |stop: &str| stop.starts_with("web/") && !without_names.contains(stop);
    let has_name = all.iter().any(|stop| is_for_name(stop));
    let creates = all.iter().any(|stop| CREATE_STOPS.contains(&&**stop));
    let for_fields: Vec<&str> = (all.iter().map(|stop| &**stop))
        .filter(|stop| !is_for_name(stop) && !CREATE_STOPS.contains(stop))
        .collect();
    if all.is_empty() {
        return None;
    }
    // With no links, no name becomes a wildcard, so the answer holds for this name alone.
    let served = &Served {
        links: if has_name {
            Vec::new()
        } else {
            served.links.clone()
        },
        form: served.form.clone(),
        is_unchanged: served.is_unchanged,
    };
    let mut shape = exact_shape(operation, served).ok()?;
    if !for_fields.is_empty() {
        if !pages_can_replace(&for_fields, policy, operation, &shape, served) {
            return None;
        }
        shape.needs_form = true;
        require_whole_form(&mut shape, operation, served);
    }
    shape.overrides = all.iter().map(|stop| stop.to_string()).collect();

    let guessed = guess(&shape, operation, &Description::default(), served);
    let (tier, reason) = match guessed.tier {
        _ if has_name => (Tier::Irreversible, ONLY_NAMES),
        _ if !creates => (Tier::Write, ONLY_REPEATS),
        Tier::Write => (Tier::Write, ONLY_CREATES),
        _ => (Tier::Irreversible, ONLY_CREATES),
    };
    let verdict = policy.judge(&Ok(operations.to_vec()));
    let category = verdict.rule?.category.clone()?;
    let table = checked_table(&shape, operation, &category).ok()?;
    let tiers = [Tier::Write, Tier::Irreversible];
    Some(offer(&table, tier, reason, &tiers))
}

/// The operation with a neutral word for each segment of its path that may not say what it does.
fn without_names(operation: &Operation) -> Operation {
    let segments: Vec<&str> = operation.path.split('/').collect();
    let is_lease = segments.iter().any(|it| words("lease").ends(it));
    let replaces = matches!(&*operation.method, "PUT" | "PATCH");
    let is_name = |at: usize| {
        let segment = segments[at];
        let parent = segments[..at].last().unwrap_or(&"");
        let is_word = |it: &&str| !it.is_empty() && !is_id(it);
        // The last word of a POST says what it does, as `delete-user` in `/tools/delete-user/7`.
        let may_be_record = replaces || segments[at + 1..].iter().any(is_word);
        may_be_record
            && segment.to_snake_case().contains('_')
            && !parent.is_empty()
            // What follows a record's id is done to that record.
            && !is_id(parent)
            && !words("action-route").is(parent)
            && !words("dangerous").is(segment)
    };
    let neutral = (0..segments.len()).map(|at| match segments[at] {
        segment if is_safe_method(&operation.method) || is_id(segment) => segment,
        "release" if is_lease => "x",
        _ if is_name(at) => "x",
        segment => segment,
    });
    Operation {
        path: neutral.collect::<Vec<_>>().join("/"),
        ..operation.clone()
    }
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
    if !replaced.iter().all(|stop| FIELD_STOPS.contains(stop)) {
        return false;
    }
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
