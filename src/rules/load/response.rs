//! A file's `[[response]]` tables.

use std::sync::Arc;

use super::error::Problem;
use super::node::Node;
use super::rules;
use super::source::Source;
use crate::policy::Policy;
use crate::policy::matcher::Glob;
use crate::policy::reach::HostScope;
use crate::policy::response::{Meaning, ResponseRule};

pub(super) const KEYS: &[&str] = &[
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
    source: &Source,
    reach: &Arc<HostScope>,
    list: &Node,
    responses: &mut Vec<ResponseRule>,
) -> Result<(), Problem> {
    for node in list.items() {
        let table = node.table(KEYS)?;
        let missing = |key, hint| node.problem(format!("the response rule has no `{key}`"), hint);
        let id = table
            .read("id", rules::id)?
            .ok_or_else(|| missing("id", "name it for the ledger"))?;
        let id: Arc<str> = if let Source::Pack(pack) = source {
            format!("{pack}/{id}").into()
        } else {
            id.into()
        };
        if responses.iter().any(|other| other.id == id) {
            return Err(node.problem(
                format!("two response rules have the id `{id}`"),
                "give each its own",
            ));
        }
        responses.push(ResponseRule {
            id,
            means: table
                .read("means", |node| node.choice(&MEANINGS))?
                .ok_or_else(|| missing("means", "use failed, signed_out, needs_human or fine"))?,
            reason: table.read("reason", Node::text)?.map(Into::into),
            status: table.patterns("status", |status| {
                Glob::parse(&status.to_ascii_lowercase().replace('x', "?"))
            })?,
            navigation: table.read("navigation", Node::flag)?,
            text: table.patterns("text", |text| Ok(text.to_lowercase()))?,
            overrides: table.patterns("overrides", Glob::parse)?,
            matcher: Policy::of_matchers(vec![rules::matcher(source, node, table, reach)?]),
        });
    }
    Ok(())
}
