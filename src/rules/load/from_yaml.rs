//! YAML text to a tree.

use std::fmt;
use std::rc::Rc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Span, Spanned};

use super::error::Problem;
use super::node::{Node, Value};

pub(super) fn parse(text: &str) -> Result<Node, Problem> {
    // Without strict booleans, the value `on` or `no` would be compared as `true` or `false`.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let mut root: Spanned<Yaml> =
        serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            Problem::new(
                error.location().map_or(1, |at| at.line() as usize),
                format!("not valid YAML: {message}"),
                "indent with spaces, and put quotes around a pattern that starts with `*`",
            )
        })?;
    if let Yaml::Nothing = root.value {
        root.value = Yaml::Table(Vec::new());
    }
    Ok(node(text, Rc::default(), 1, root))
}

enum Yaml {
    Nothing,
    Bool(bool),
    Number,
    Text(String),
    List(Vec<Spanned<Yaml>>),
    Table(Vec<(Spanned<String>, Spanned<Yaml>)>),
}

fn node(source: &str, key: Rc<str>, line: u64, yaml: Spanned<Yaml>) -> Node {
    let value = match yaml.value {
        Yaml::Nothing => Value::Nothing,
        Yaml::Bool(flag) => Value::Bool(flag),
        Yaml::Number => {
            as_written(source, yaml.defined.span()).map_or(Value::Nothing, Value::Number)
        }
        Yaml::Text(text) => Value::Text(text),
        Yaml::List(items) => Value::List(
            (items.into_iter())
                .map(|item| node(source, key.clone(), item.referenced.line(), item))
                .collect(),
        ),
        Yaml::Table(entries) => Value::Table(
            (entries.into_iter())
                .map(|(key, value)| node(source, key.value.into(), key.referenced.line(), value))
                .collect(),
        ),
    };
    let line = line as usize;
    Node { key, line, value }
}

/// Values are compared as text, so `007` and `1.10` must not become `7` and `1.1`.
fn as_written(source: &str, span: Span) -> Option<String> {
    let from = source.get(span.byte_offset()? as usize..)?;
    from.get(..span.byte_len()? as usize).map(Into::into)
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a number, a list or a table")
    }

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Nothing)
    }

    fn visit_none<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Nothing)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Yaml, E> {
        Ok(Yaml::Bool(flag))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Yaml, E> {
        Ok(Yaml::Number)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Yaml, E> {
        Ok(Yaml::Number)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Yaml, E> {
        Ok(Yaml::Number)
    }

    fn visit_str<E>(self, text: &str) -> Result<Yaml, E> {
        Ok(Yaml::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Yaml, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Yaml::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Yaml, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = table.next_entry()? {
            entries.push(entry);
        }
        Ok(Yaml::Table(entries))
    }
}
