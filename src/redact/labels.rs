//! A label is a field that says what another holds: `{"type": "password", "value": "x"}`.

use regex::regex;

use super::names::{self, Kind, Words};

/// Which of the fields beside it a label makes secret.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Value,
    /// Also `text`, `data` and the like. A label that is a heading or a file's name spares these.
    Text,
}

impl Scope {
    /// None unless this field says that another is a secret.
    pub fn of_label(name: &str, value: &str) -> Option<Self> {
        let words = Words::of(name);
        let by_wording = || match value.contains(['.', '/']) || Words::of(value).count() > 3 {
            true => Self::Value,
            false => Self::Text,
        };
        match words.last() {
            "type" | "kind" | "format" | "autocomplete" => {
                let kind = Words::of(value);
                (kind.are_secret() || kind.any(Kind::SecretType)).then(by_wording)
            }
            // What an automation tool calls the box that it types into.
            "selector" | "locator" | "element" | "placeholder" => {
                let mut pieces = value.split(['#', '=', '"', '\'']);
                pieces.any(names::is_secret).then_some(Self::Text)
            }
            "secret" | "secure" | "secured" | "sensitive" | "masked" | "encrypted" => {
                matches!(value, "true" | "1" | "on").then_some(Self::Value)
            }
            _ if !is_label(&words) => None,
            _ if names::is_secret(value) => Some(by_wording()),
            _ => names::is_variable(value).then_some(Self::Value),
        }
    }

    /// The widest of the labels in free text.
    pub fn of_labels_in(text: &str) -> Option<Self> {
        // `name: "x"`, `"name":"x"`, `name=x` and `<name>x`, also with escaped quotes.
        let pairs =
            regex!(r#"(?-u)(\w+)\\?["']?[ \t]*[:=>][ \t]*(?:\\?["']((?u:[^"'\\]*))|([\w.-]+))"#);
        let scopes = pairs
            .captures_iter(text)
            .filter_map(|pair| Self::of_label(&pair[1], pair.get(2).or(pair.get(3))?.as_str()));
        let of_call = || has_secret_call(text).then_some(Self::Value);
        scopes.max().or_else(of_call)
    }

    /// The narrowest scope that covers a field with this name.
    pub fn needed_for(name: &str) -> Option<Self> {
        let words = Words::of(name);
        match words.last() {
            "text" | "content" | "data" | "answer" | "input" => Some(Self::Text),
            "old" | "new" | "current" => Some(Self::Value),
            _ => is_value(&words).then_some(Self::Value),
        }
    }
}

/// Whether a field with this name is a secret. `labels` is called only if the answer depends on it.
pub(super) fn is_labelled_secret(name: &str, labels: impl FnOnce() -> Option<Scope>) -> bool {
    Scope::needed_for(name).is_some_and(|needed| labels() >= Some(needed))
}

/// The name of a call labels its arguments, as in `setPassword(new: "x")`.
pub(super) fn has_secret_call(text: &str) -> bool {
    let mut calls = regex!(r"(?-u)\w+[ \t]*\(").find_iter(text);
    text.contains('(') && calls.any(|call| Words::of(call.as_str()).are_secret())
}

pub(super) fn is_label(words: &Words) -> bool {
    matches!(
        words.last(),
        "name" | "key" | "path" | "field" | "label" | "id" | "header" | "param" | "attribute"
    )
}

pub(super) fn is_value(words: &Words) -> bool {
    matches!(words.last(), "value" | "values" | "val")
}
