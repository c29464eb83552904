//! From one request to a rule for requests like it, and to the tier that it probably has. Pure.
//!
//! A rule must be wide enough to cover other records, and too narrow to cover another action.
//! `wildcards` widens the path, `pins` keeps the values that choose the action, and `keys` lists
//! the fields. `shape` puts these together, and `tier` reads the request's words.

mod cases;
mod confirmation;
mod exception;
mod keys;
mod pins;
mod shape;
mod tier;
mod wildcards;

use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use toml_edit::{DocumentMut, Table};

pub(crate) use cases::cases;
pub(crate) use confirmation::only_asks;
pub(super) use pins::Pins;
pub(super) use shape::{Shape, set_tier};
pub(super) use tier::{Description, Guess, guess, guess_stricter};
pub(super) use wildcards::WILDCARD_KINDS;

use super::parse_policy;
use crate::inspect;
use crate::model::{Operation, Proposal, Served, Tier, is_safe_method};
use crate::policy::{Policy, Verdict};

const ANSWERS: [Tier; 5] = [
    Tier::Read,
    Tier::Write,
    Tier::Support,
    Tier::Irreversible,
    Tier::Drop,
];

/// Why a request can have no rule, as a sentence.
type NoRule = &'static str;

/// What to offer for a request that no rule names, or that only a word has stopped.
pub(crate) fn proposal(
    policy: &Policy,
    operations: &[Operation],
    verdict: &Verdict,
    served: &Served,
) -> Option<Proposal> {
    if operations.iter().any(|each| each.method == "DELETE") {
        return None;
    }
    if verdict.rule.is_some() {
        return exception::proposal(policy, operations, served)
            .or_else(|| confirmation::proposal(policy, operations, served));
    }
    let judged = operations.iter().zip(&verdict.operations);
    let unnamed = judged.filter(|(_, judged)| judged.rule.is_none());
    let unnamed: Vec<_> = unnamed.map(|(operation, _)| operation).collect();
    let (first, others) = unnamed.split_first()?;
    let proposal = for_unnamed(first, others, served).unwrap_or_else(|reason| Proposal {
        tier: Tier::Irreversible,
        reason: reason.into(),
        rule: None,
        tiers: Vec::new(),
        shape: None,
    });
    Some(proposal)
}

/// One rule covers `first`, and those of the batch's `others` that differ from it only in name.
fn for_unnamed(
    first: &Operation,
    others: &[&Operation],
    served: &Served,
) -> Result<Proposal, NoRule> {
    let description = Description::default();
    let mut shape = exact_shape(first, served)?;
    let mut strictest = guess(&shape, first, &description, served);
    for other in others.iter().take(shape::MAX_OPERATIONS) {
        let other_shape = exact_shape(other, served)?;
        if shape.differs_only_in_name(&other_shape) {
            shape.widen(&other_shape);
            let guess = guess(&other_shape, other, &description, served);
            strictest = std::cmp::max_by_key(guess, strictest, |guess| guess.tier);
        }
    }
    let table = checked_table(&shape, first, strictest.category)?;
    Ok(offer(&table, strictest.tier, strictest.why, &ANSWERS))
}

/// Offers the table under each of `tiers`, and suggests `tier`.
fn offer(table: &Table, tier: Tier, reason: &str, tiers: &[Tier]) -> Proposal {
    let mut proposal = Proposal {
        tier,
        reason: reason.into(),
        rule: None,
        tiers: tiers.into(),
        shape: Some(table.to_string()),
    };
    proposal.rule = rule_for(&proposal, tier).ok();
    proposal
}

fn exact_shape(operation: &Operation, served: &Served) -> Result<Shape, NoRule> {
    if inspect::code_in(operation).is_some() {
        return Err("It carries code, which may do anything, so each one needs an answer.");
    }
    let mut shape = Shape::of(operation, served)?;
    shape.list_fields(operation, served)?;
    shape.require_query(operation);
    Ok(shape)
}

/// The shape's table, once it is known to load and to match the request that it was made from.
fn checked_table(shape: &Shape, example: &Operation, category: &str) -> Result<Table, NoRule> {
    let unnamed = rule_text(shape.to_table("taught", category), Tier::Read);
    let policy = parse_policy(Path::new("(proposal)"), &unnamed).ok();
    let verdict = policy.map(|policy| policy.judge(&Ok(vec![example.clone()])));
    if verdict.is_none_or(|verdict| verdict.tier != Tier::Read) {
        return Err("No rule can describe it exactly, so each one needs an answer.");
    }
    // The same shape gets the same id, so that a second answer replaces the first.
    let hash = digest(&SHA256, unnamed.as_bytes());
    let id = format!("taught-{}", hex::encode(&hash.as_ref()[..4]));
    let mut table = shape.to_table(&id, category);
    // A stop also fires on the POST that a form with `_method=patch` is on the wire.
    let is_posted = example.method != "POST" && example.other_methods.iter().any(|it| it == "POST");
    if is_posted
        && !shape.overrides.is_empty()
        && !is_safe_method(&example.method)
        && let Some(methods) = table["methods"].as_array_mut()
    {
        methods.push("POST");
    }
    Ok(table)
}

fn rule_text(mut table: Table, tier: Tier) -> String {
    set_tier(&mut table, tier);
    format!("[[rule]]\n{table}")
}

fn table_of(proposal: &Proposal) -> Option<Table> {
    let document: DocumentMut = proposal.shape.as_ref()?.parse().ok()?;
    Some(document.into_table())
}

/// The `[[rule]]` table to save for an approver's answer. An error is a sentence for the approver.
pub(crate) fn rule_for(proposal: &Proposal, tier: Tier) -> Result<String, String> {
    let Some(mut table) = table_of(proposal) else {
        return Err(format!("No rule can be saved. {}", proposal.reason));
    };
    if !proposal.tiers.contains(&tier) {
        let tiers: Vec<_> = proposal.tiers.iter().map(|tier| tier.as_str()).collect();
        let tiers = tiers.join(", ");
        return Err(format!(
            "This rule cannot be saved as `{tier}`; choose one of: {tiers}."
        ));
    }
    if tier != overriding_tier(proposal) {
        table.remove("overrides");
    }
    Ok(rule_text(table, tier))
}

/// The one answer that sets the proposal's stops aside. It is `read` only for a confirmation page.
fn overriding_tier(proposal: &Proposal) -> Tier {
    match proposal.tiers.contains(&Tier::Write) {
        true => Tier::Write,
        false => Tier::Read,
    }
}

/// The id of the rule that must be withdrawn unless the site answers with a form.
pub(crate) fn confirmation_rule(proposal: &Proposal) -> Option<String> {
    let may_be_read = overriding_tier(proposal) == Tier::Read;
    let table = table_of(proposal).filter(|it| may_be_read && it.contains_key("overrides"))?;
    table.get("id")?.as_str().map(str::to_owned)
}
