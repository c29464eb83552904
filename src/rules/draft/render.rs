//! A draft as TOML.

use toml_edit::{Array, InlineTable, Table, value};

use super::{Call, Drafted};
use crate::model::printable;
use crate::redact;

const HEAD: &str = "\
# A draft. Each tier is a guess from words: check that every `read` changes nothing,
# and that every `write` can be taken back.
include = [\"builtin:default\"]
";
const LONGEST_SUMMARY: usize = 120;

pub(super) fn file(rules: &[Drafted]) -> String {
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

fn table(rule: &Drafted) -> Table {
    let Call {
        endpoint, selector, ..
    } = &rule.call;
    let list = |text: &str| value(Array::from_iter([text]));
    let mut table = Table::new();
    table["id"] = value(&rule.id);
    table["tier"] = value(rule.proposal.tier.as_str());
    table["hosts"] = list(&endpoint.host);
    table["methods"] = list(&endpoint.method);
    table["paths"] = list(&endpoint.path);
    if let Some(operation) = &endpoint.operation {
        table["operations"] = list(operation);
    }
    if let Some(selector) = selector {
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
    let described: String = described.chars().take(LONGEST_SUMMARY).collect();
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
