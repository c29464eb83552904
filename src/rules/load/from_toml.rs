//! TOML text to a tree.

use std::rc::Rc;

use toml::de::DeValue;

use super::error::Problem;
use super::node::{Node, Value};

pub(super) fn parse(text: &str) -> Result<Node, Problem> {
    let lines = Lines(text.match_indices('\n').map(|(at, _)| at).collect());
    let table = toml::de::DeTable::parse(text).map_err(|error| {
        Problem::new(
            lines.at(error.span().map_or(0, |span| span.start)),
            format!("not valid TOML: {}", error.message()),
            "text goes in straight quotes and each rule or step under `[[rule]]` or `[[steps]]`; YAML needs a name ending in `.yaml`",
        )
    })?;
    Ok(lines.node("".into(), 0, DeValue::Table(table.into_inner())))
}

/// Where each line ends.
struct Lines(Vec<usize>);

impl Lines {
    fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }

    fn node(&self, key: Rc<str>, offset: usize, value: DeValue) -> Node {
        let value = match value {
            DeValue::String(text) => Value::Text(text.into_owned()),
            DeValue::Datetime(time) => Value::Text(time.to_string()),
            DeValue::Integer(number) => Value::Number(number.to_string()),
            DeValue::Float(number) => Value::Number(number.to_string()),
            DeValue::Boolean(flag) => Value::Bool(flag),
            DeValue::Array(items) => {
                let node = |item: toml::Spanned<DeValue>| {
                    self.node(key.clone(), item.span().start, item.into_inner())
                };
                Value::List(items.into_iter().map(node).collect())
            }
            DeValue::Table(entries) => {
                let mut nodes = Vec::new();
                for (key, value) in entries {
                    let name = key.get_ref().as_ref().into();
                    nodes.push(self.node(name, key.span().start, value.into_inner()));
                }
                Value::Table(nodes)
            }
        };
        let line = self.at(offset);
        Node { key, line, value }
    }
}
