//! A TOML or YAML document as one tree that knows its lines, so that both get the same checks.

use std::rc::Rc;

use super::error::{Problem, suggest};
use crate::policy::matcher::BadPattern;

#[derive(Clone)]
pub(super) struct Node {
    /// The key of this value. An item of a list has the key of the list.
    pub key: Rc<str>,
    pub line: usize,
    pub value: Value,
}

#[derive(Clone)]
pub(super) enum Value {
    Nothing,
    Bool(bool),
    Number(String),
    Text(String),
    List(Vec<Node>),
    Table(Vec<Node>),
}

/// A table whose keys are all known.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    line: usize,
    entries: &'a [Node],
}

impl<'a> Table<'a> {
    pub fn get(self, key: &str) -> Option<&'a Node> {
        self.entries.iter().find(|node| &*node.key == key)
    }

    /// `owner` says what the table is, such as "rule".
    pub fn require(self, owner: &str, key: &str, hint: &str) -> Result<&'a Node, Problem> {
        let missing = || Problem::new(self.line, format!("the {owner} has no `{key}`"), hint);
        self.get(key).ok_or_else(missing)
    }

    /// Empty if the key is absent.
    pub fn items(self, key: &str) -> &'a [Node] {
        self.get(key).map_or(&[], Node::items)
    }

    /// Empty only if the key is absent.
    pub fn nonempty_items(self, key: &str) -> Result<&'a [Node], Problem> {
        self.get(key).map_or(Ok(&[]), Node::nonempty_items)
    }

    pub fn choice<T: Copy>(self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>, Problem> {
        self.read(key, |node| node.choice(choices))
    }

    pub fn read<T>(
        self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        self.get(key).map(read).transpose()
    }

    /// Empty only if the key is absent.
    pub fn patterns<T>(
        self,
        key: &str,
        mut parse: impl FnMut(&str) -> Result<T, BadPattern>,
    ) -> Result<Vec<T>, Problem> {
        let items = self.nonempty_items(key)?;
        items.iter().map(|item| item.pattern(&mut parse)).collect()
    }
}

impl Node {
    pub fn problem(&self, cause: impl Into<String>, hint: impl Into<String>) -> Problem {
        Problem::new(self.line, cause, hint)
    }

    pub fn entries(&self) -> Result<&[Node], Problem> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.wrong_type(
                "a table",
                "give it keys and values, and check the indentation",
            )),
        }
    }

    pub fn table(&self, known: &[&str]) -> Result<Table<'_>, Problem> {
        let entries = self.entries()?;
        match entries.iter().find(|node| !known.contains(&&*node.key)) {
            Some(unknown) => Err(unknown.problem(
                format!("unknown key `{}` in {}", unknown.key, self.name()),
                suggest(&unknown.key, known),
            )),
            None => Ok(Table {
                line: self.line,
                entries,
            }),
        }
    }

    /// A lone value is a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Refuses an empty list, which could mean everything or nothing.
    pub fn nonempty_items(&self) -> Result<&[Node], Problem> {
        match self.items() {
            [] => Err(self.problem(
                format!("{} is an empty list", self.name()),
                "list at least one value, or leave the key out to match everything",
            )),
            items => Ok(items),
        }
    }

    pub fn text(&self) -> Result<&str, Problem> {
        match &self.value {
            Value::Text(text) | Value::Number(text) => Ok(text),
            _ => Err(self.wrong_type("text", "write a value in quotes")),
        }
    }

    pub fn flag(&self) -> Result<bool, Problem> {
        match self.value {
            Value::Bool(flag) => Ok(flag),
            _ => Err(self.wrong_type("true or false", "write `true` or `false`, with no quotes")),
        }
    }

    pub fn pattern<T>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, BadPattern>,
    ) -> Result<T, Problem> {
        let text = self.text()?;
        parse(text).map_err(|bad| {
            let cause = format!("`{text}` in {}: {}", self.name(), bad.cause);
            self.problem(cause, bad.hint)
        })
    }

    /// One of some words, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Problem> {
        let text = self.text()?.trim();
        let is_chosen = |(word, _): &&(&str, T)| word.eq_ignore_ascii_case(text);
        if let Some((_, chosen)) = choices.iter().find(is_chosen) {
            return Ok(*chosen);
        }
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        let cause = format!("{} cannot be `{text}`", self.name());
        Err(self.problem(cause, suggest(text, &words)))
    }

    fn name(&self) -> String {
        match &*self.key {
            "" => "the file".to_owned(),
            key => format!("`{key}`"),
        }
    }

    fn wrong_type(&self, wanted: &str, hint: &str) -> Problem {
        let found = match self.value {
            Value::Nothing => "empty",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::Text(_) => "text",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        };
        let cause = format!("{} must be {wanted}, but is {found}", self.name());
        self.problem(cause, hint)
    }
}
