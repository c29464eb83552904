//! The built-in packs. Each is `rules/NAME.toml`, with its cases in `rules/NAME.jsonl`.

use super::error::Problem;
use super::node::{Node, Value};

macro_rules! packs {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../rules/", $name, ".toml")))),*]
    };
}

pub(super) const PACKS: &[(&str, &str)] = packs![
    "default",
    "web",
    "sign-in",
    "telemetry",
    "sql",
    "responses",
    "aws",
    "aws-local",
    "llm",
    "gcp",
    "azure",
    "stripe",
    "vercel",
    "github",
    "kubernetes",
    "django",
    "wordpress"
];

/// The lists of words that the packs and the code share.
pub(super) const VOCABULARY: &str = include_str!("../../../rules/words.toml");

/// Turns each `[[group]]` into rules. The group's `rule.ID` tables take its other keys.
pub(super) fn expand_groups(root: &mut Node) -> Result<(), Problem> {
    let Value::Table(entries) = &mut root.value else {
        return Ok(());
    };
    let Some(groups) = take(entries, "group") else {
        return Ok(());
    };
    let mut rules = match take(entries, "rule").map(|node| node.value) {
        Some(Value::List(rules)) => rules,
        _ => Vec::new(),
    };
    for group in groups.items() {
        let mut shared = group.entries()?.to_vec();
        let members = take(&mut shared, "rule")
            .ok_or_else(|| group.problem("the group has no rules", "add `rule.ID.paths`"))?;
        for member in members.entries()? {
            rules.push(rule_of_group(member, &shared)?);
        }
    }
    entries.push(node("rule", groups.line, Value::List(rules)));
    Ok(())
}

/// A rule's own key replaces the group's, except that `unless` adds to it.
fn rule_of_group(member: &Node, shared: &[Node]) -> Result<Node, Problem> {
    let mut keys = member.entries()?.to_vec();
    keys.push(node("id", member.line, Value::Text(member.key.to_string())));
    for key in shared {
        match keys.iter_mut().find(|own| own.key == key.key) {
            None => keys.push(key.clone()),
            Some(own) if &*own.key == "unless" => {
                own.value = Value::List([own.items(), key.items()].concat());
            }
            Some(_) => {}
        }
    }
    Ok(node("rule", member.line, Value::Table(keys)))
}

fn take(entries: &mut Vec<Node>, key: &str) -> Option<Node> {
    let at = entries.iter().position(|entry| &*entry.key == key)?;
    Some(entries.remove(at))
}

fn node(key: &str, line: usize, value: Value) -> Node {
    let key = key.into();
    Node { key, line, value }
}
