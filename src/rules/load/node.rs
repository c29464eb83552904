//! A TOML or YAML document as one tree that knows its lines, so that both get the same checks.

use std::rc::Rc;

use super::error::{Problem, suggest};
use crate::policy::matcher::BadPattern;

pub(super) struct Node {
    /// The key that it stands under. An item of a list has the list's.
    pub key: Rc<str>,
    pub line: usize,
    pub value: Value,
}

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
pub(super) struct Table<'a>(&'a [Node]);

impl<'a> Table<'a> {
    pub fn get(self, key: &str) -> Option<&'a Node> {
        self.0.iter().find(|node| &*node.key == key)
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
        let items = self.read(key, Node::some_items)?.unwrap_or_default();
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
            _ => Err(self.is_not(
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
            None => Ok(Table(entries)),
        }
    }

    /// A lone value is a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// An empty list could mean everything or nothing.
    pub fn some_items(&self) -> Result<&[Node], Problem> {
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
            _ => Err(self.is_not("text", "write a value in quotes")),
        }
    }

    pub fn flag(&self) -> Result<bool, Problem> {
        match self.value {
            Value::Bool(flag) => Ok(flag),
            _ => Err(self.is_not("true or false", "write `true` or `false`, with no quotes")),
        }
    }

    pub fn pattern<T>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, BadPattern>,
    ) -> Result<T, Problem> {
        let text = self.text()?;
        parse(text).map_err(|bad| {
            self.problem(
                format!("`{text}` in {}: {}", self.name(), bad.cause),
                bad.hint,
            )
        })
    }

    /// One of some words, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Problem> {
        let text = self.text()?.trim();
        match choices
            .iter()
            .find(|(word, _)| word.eq_ignore_ascii_case(text))
        {
            Some((_, chosen)) => Ok(*chosen),
            None => {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
                let cause = format!("{} cannot be `{text}`", self.name());
                Err(self.problem(cause, suggest(text, &words)))
            }
        }
    }

    fn name(&self) -> String {
        match &*self.key {
            "" => "the file".to_owned(),
            key => format!("`{key}`"),
        }
    }

    fn is_not(&self, wanted: &str, hint: &str) -> Problem {
        let found = match self.value {
            Value::Nothing => "empty",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::Text(_) => "text",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        };
        self.problem(
            format!("{} must be {wanted}, but is {found}", self.name()),
            hint,
        )
    }
}
