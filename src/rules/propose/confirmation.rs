//! A rule that lets a confirmation page through the built-in rule that stopped it for a word.

use std::collections::BTreeSet;
use std::path::Path;

use http::header::{ACCEPT, CONTENT_TYPE};

use super::pins::{self, Keep};
use super::{Shape, checked_table, keys, rule_text};
use crate::inspect;
use crate::model::{Body, Field, Operation, Proposal, Served, Tier};
use crate::policy::{MatchStatus, Policy};
use crate::rules::endpoint::is_id;
use crate::rules::{parse_policy, words};

/// The pack that guesses from words. The others know their sites.
const GUESSING_PACK: &str = "builtin:web";
const REASON: &str = "A word stopped it, and it may only open a page that asks whether to go on. \
                      If you know that it does, it can be a read.";

pub(super) fn proposal(
    policy: &Policy,
    operations: &[Operation],
    served: &Served,
) -> Option<Proposal> {
    let [operation] = operations else {
        return None;
    };
    if !may_open_page(operation) {
        return None;
    }
    let stops = guessed_stops(policy, operation)?;
    let category = policy
        .judge(&Ok(operations.to_vec()))
        .rule?
        .category
        .clone()?;
    if category == "secret" {
        return None;
    }
    let mut shape = Shape::of(operation, served).ok()?;
    // The form's other fields stay out, since one of them may be the one that confirms.
    shape.list_fields(operation, &Served::default()).ok()?;
    let mut pins = pins::collect(operation, |field, _| keep(field)).ok()?;
    pins.append(&mut shape.pins);
    shape.pins = pins;
    shape.overrides = stops.into_iter().collect();
    let table = checked_table(&shape, operation, &category).ok()?;
    Some(Proposal {
        tier: Tier::Irreversible,
        reason: REASON.into(),
        rule: Some(rule_text(table.clone(), Tier::Read)),
        tiers: vec![Tier::Read, Tier::Irreversible],
        shape: Some(table.to_string()),
    })
}

/// Whether the site's answer to `target` bears out its rule. One of the page's `forms` must be for
/// the same record, since most pages have some form, and the rule must pass none of them.
pub(crate) fn only_asks(rule: &str, target: &str, forms: &[Operation]) -> bool {
    let Ok(policy) = parse_policy(Path::new("(proposal)"), rule) else {
        return false;
    };
    let path = target.split('?').next().unwrap_or_default();
    let (parent, _) = (path.trim_end_matches('/').rsplit_once('/')).unwrap_or_default();
    let id = path.rsplit('/').find(|segment| is_id(segment));
    let is_for_record = |form: &Operation| match id {
        Some(id) => {
            form.path.split('/').any(|segment| segment == id)
                || keys::sent(form).any(|field| field.value == id)
        }
        None => form.path.starts_with(parent),
    };
    let passes = |form: &Operation| policy.judge(&Ok(vec![form.clone()])).tier == Tier::Read;
    forms.iter().any(is_for_record) && !forms.iter().any(passes)
}

/// A link or a form, and no call of an API.
fn may_open_page(operation: &Operation) -> bool {
    let is_json = |name| {
        let value = operation.headers.get(name).and_then(|it| it.to_str().ok());
        value.is_some_and(|value| value.contains("json") && !value.contains("html"))
    };
    let is_plain_method = |method: &String| method == "GET" || method == "POST";
    // Only a link that acts needs a token.
    let is_signed = |field: &Field| words("form-token").ends(&field.key);
    let is_signed_link = operation.method == "GET" && operation.query.iter().any(is_signed);
    is_plain_method(&operation.method)
        && operation.other_methods.iter().all(is_plain_method)
        && operation.name.is_none()
        && matches!(operation.body, Body::Empty | Body::Fields(_))
        && !(is_json(ACCEPT) || is_json(CONTENT_TYPE) || is_signed_link)
        && inspect::code_in(operation).is_none()
}

/// The ids of the rules that stop it, if each is a guess from a word.
fn guessed_stops(policy: &Policy, operation: &Operation) -> Option<BTreeSet<String>> {
    let mut stops = BTreeSet::new();
    let readings = policy.explain(operation);
    for found in readings.into_iter().flat_map(|reading| reading.matches) {
        match found.status {
            // A rule knows it as a save, so it is no page that only asks.
            MatchStatus::Counts if found.tier == Tier::Write => return None,
            MatchStatus::Counts if found.tier.stops() => {
                if found.tier == Tier::Block || &*found.source != GUESSING_PACK {
                    return None;
                }
                stops.insert(found.rule.to_string());
            }
            _ => {}
        }
    }
    Some(stops).filter(|stops| !stops.is_empty())
}

/// Everything but the record is pinned, since any value may be the one that confirms.
fn keep(field: &Field) -> Keep {
    let is_long_id = field.value.len() > 2 && is_id(&field.value);
    if pins::is_incidental(field) {
        Keep::Nothing
    } else if field.value.is_empty() {
        // Typing the record's name into it may be what confirms.
        Keep::Value
    } else if is_long_id || words("record-key").matches(&field.key) || field.name.ends_with("[]") {
        Keep::Key
    } else {
        Keep::Value
    }
}
