//! A draft as TOML.

use toml_edit::{Table, value};

use super::{Call, DraftRule};
use crate::model::printable;
use crate::redact;
use crate::rules::propose::set_tier;

const HEAD: &str = "\
# A draft. Each tier is a guess from words: check that every `read` changes nothing,
# and that every `write` can be taken back.
include = [\"builtin:default\"]
";
const MAX_SUMMARY_CHARS: usize = 120;

pub(super) fn file(rules: &[DraftRule]) -> String {
    let mut text = HEAD.to_owned();
    for rule in rules {
        text += &format!("\n# {}\n", rule.guess.why);
        if let Some((tier, other)) = &rule.overruled {
            let other = printable(other);
            text += &format!("# The request that was seen is still `{tier}`, by rule `{other}`.\n");
        }
        text += &format!("[[rule]]\n{}", table(rule));
    }
    text
}

fn table(rule: &DraftRule) -> Table {
    let mut table = rule.call.shape.to_table(&rule.id, rule.guess.category);
    set_tier(&mut table, rule.guess.tier);
    if rule.guess.tier.stops() {
        table["summary"] = value(summary(&rule.call));
    }
    table
}

fn summary(call: &Call) -> String {
    let first_line = call.description.summary.trim().lines().next();
    let described = redact::text(first_line.unwrap_or_default());
    let described: String = described.chars().take(MAX_SUMMARY_CHARS).collect();
    let literal = |text: &str| printable(text).replace('{', "{{").replace('}', "}}");
    match call.shape.action() {
        _ if call.shape.endpoint.operation.is_some() => "{operation} on {host}".into(),
        Some(action) => literal(&action) + " at {path} on {host}",
        None if described.is_empty() => "{method} {path} on {host}".into(),
        None => literal(&described) + " ({path})",
    }
}
