//! Reads a file's `[[response]]` tables.

use std::sync::Arc;

use super::error::Problem;
use super::node::Node;
use super::source::Source;
use super::{matcher, rules};
use crate::policy::matcher::Glob;
use crate::policy::response::{Meaning, ResponseRule};
use crate::policy::scope::HostScope;

const KEYS: &[&str] = &[
    "id",
    "means",
    "reason",
    "hosts",
    "methods",
    "paths",
    "navigation",
    "status",
    "headers",
    "fields",
    "text",
    "overrides",
];
const MEANINGS: [(&str, Meaning); 4] = [
    ("failed", Meaning::Failed),
    ("signed_out", Meaning::SignedOut),
    ("needs_human", Meaning::NeedsHuman),
    ("fine", Meaning::Fine),
];

pub(super) fn read(
    node: &Node,
    source: &Source,
    scope: &Arc<HostScope>,
    earlier: &[ResponseRule],
) -> Result<ResponseRule, Problem> {
    let table = node.table(KEYS)?;
    let require = |key, hint| table.require("response rule", key, hint);
    let id = source.qualify(&rules::id(require("id", "name it for the ledger")?)?);
    if earlier.iter().any(|other| other.id == id) {
        let cause = format!("two response rules have the id `{id}`");
        return Err(node.problem(cause, "give each its own"));
    }
    let means = require("means", "use failed, signed_out, needs_human or fine")?;
    let status = |status: &str| Glob::parse(&status.to_ascii_lowercase().replace('x', "?"));
    Ok(ResponseRule {
        id,
        means: means.choice(&MEANINGS)?,
        reason: table.read("reason", Node::text)?.map(Into::into),
        status: table.patterns("status", status)?,
        navigation: table.read("navigation", Node::flag)?,
        text: table.patterns("text", |text| Ok(text.to_lowercase()))?,
        overrides: table.patterns("overrides", Glob::parse)?,
        matcher: matcher::read_strictly(node, table, source, scope)?,
    })
}
