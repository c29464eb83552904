//! The `query`, `headers` and `fields` tables of a rule.

use super::error::Problem;
use super::node::{Node, Value};
use crate::policy::matcher::{Condition, FieldKey, Glob, Test};

pub(super) fn conditions(table: &Node) -> Result<Vec<Condition>, Problem> {
    let entries = table.entries()?;
    if entries.is_empty() {
        let cause = format!("`{}` is an empty table", table.key);
        return Err(table.problem(cause, "name a key, or leave it out to match everything"));
    }
    let condition = |node: &Node| {
        let key = match &*table.key {
            "headers" => FieldKey::parse(&node.key.to_ascii_lowercase()),
            _ => FieldKey::parse(&node.key),
        };
        let key = key.map_err(|bad| {
            node.problem(
                format!("`{}` in `{}`: {}", node.key, table.key, bad.cause),
                bad.hint,
            )
        })?;
        test(node).map(|test| Condition { key, test })
    };
    entries.iter().map(condition).collect()
}

fn test(node: &Node) -> Result<Test, Problem> {
    match &node.value {
        Value::Table(entries) => match &entries[..] {
            [only] if &*only.key == "present" && only.flag()? => Ok(Test::Present),
            [only] if &*only.key == "present" => Ok(Test::Absent),
            [only] if &*only.key == "not" => globs(only).map(Test::NoneOf),
            _ => Err(node.problem(
                format!("the table under `{}` must hold just `present` or `not`", node.key),
                "write `{ present = true }` or `{ not = [\"draft\"] }`; a nested key goes in quotes, as \"post.status\"",
            )),
        },
        _ => globs(node).map(Test::AnyOf),
    }
}

fn globs(node: &Node) -> Result<Vec<Glob>, Problem> {
    let glob = |item: &Node| match item.value {
        Value::Bool(flag) => {
            Glob::parse(&flag.to_string()).map_err(|bad| item.problem(bad.cause, bad.hint))
        }
        _ => item.pattern(Glob::parse),
    };
    node.some_items()?.iter().map(glob).collect()
}
