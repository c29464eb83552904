//! A draft as TOML.

use toml_edit::{Array, InlineTable, Table, value};

use super::{Call, DraftRule};
use crate::model::printable;
use crate::redact;

const HEAD: &str = "\
# A draft. Each tier is a guess from words: check that every `read` changes nothing,
# and that every `write` can be taken back.
include = [\"builtin:default\"]
";
const MAX_SUMMARY_CHARS: usize = 120;

pub(super) fn file(rules: &[DraftRule]) -> String {
    let mut text = HEAD.to_owned();
    for rule in rules {
        text += &format!("\n# {}\n", rule.proposal.why);
        if let Some((tier, other)) = &rule.overruled {
            let other = printable(other);
            text += &format!("# The request that was seen is still `{tier}`, by rule `{other}`.\n");
        }
        text += &format!("[[rule]]\n{}", table(rule));
    }
    text
}

fn table(rule: &DraftRule) -> Table {
    let mut table = rule.call.endpoint.to_rule(&rule.id, rule.proposal.tier);
    if let Some(selector) = &rule.call.selector {
        table[selector.place] = value(InlineTable::from_iter([(&selector.key, &selector.value)]));
    }
    if !rule.overrides.is_empty() {
        table["overrides"] = value(Array::from_iter(&rule.overrides));
    }
    if let Some(category) = rule.proposal.category {
        table["category"] = value(category);
        table["summary"] = value(summary(&rule.call));
        table["impact"] = value(impact(category));
    }
    table
}

fn summary(call: &Call) -> String {
    let described = redact::text(call.summary.trim().lines().next().unwrap_or_default());
    let described: String = described.chars().take(MAX_SUMMARY_CHARS).collect();
    match &call.selector {
        Some(selector) => format!("{} at {{path}} on {{host}}", selector.value),
        None if call.endpoint.operation.is_some() => "{operation} on {host}".into(),
        None if described.is_empty() => "{method} {path} on {host}".into(),
        None => printable(&described).replace('{', "{{").replace('}', "}}") + " ({path})",
    }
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
