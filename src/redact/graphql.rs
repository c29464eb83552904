//! A GraphQL variable is a secret if the document uses it as one: `login(password: $p)`.
//!
//! The text is scanned and not parsed, since a document that is invalid, too long to judge or
//! quoted inside JSON is stored all the same.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Regex, regex};
use serde_json::{Map, Value};

use super::MASK;
use super::edits::mask_all;
use super::labels::Scope;
use super::names::{self, Kind, Words};

/// A variable or a name, each with any colon after it, a bracket, or white space as JSON spells it.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\\[nrt]|\$?\w+(?:(?:[\s,]|\\[nrt])*:)?|[(){}\[\]]").expect("a valid pattern")
});

#[derive(Default)]
pub(super) struct SecretVariables<'a> {
    names: HashSet<&'a str>,
    documents: Vec<&'a str>,
}

impl<'a> SecretVariables<'a> {
    /// Any of `texts` may be a document.
    pub fn of(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut variables = Self::default();
        for text in texts {
            if text.contains('$') && text.contains('(') {
                variables.scan(text);
                variables.documents.push(text);
            }
        }
        variables
    }

    fn scan(&mut self, document: &'a str) {
        // A label that is itself a variable may have any value, so it counts as secret.
        let has_secret_label = LazyCell::new(|| {
            Scope::of_labels_in(document).is_some() || has_variable_label(document)
        });
        let is_secret = |name: &str| {
            let words = Words::of(name);
            words.are_secret()
                || words.is(Kind::SecretAsLeaf)
                || Scope::needed_for(name) == Some(Scope::Value) && *has_secret_label
        };
        // For each open bracket, whether all inside it belongs to a secret argument.
        let mut open = Vec::new();
        let mut in_secret = false;
        let mut declared = None;
        for token in TOKEN.find_iter(document).map(|token| token.as_str()) {
            let end = token.find([' ', '\t', '\r', '\n', ',', '\\', ':']);
            let word = &token[..end.unwrap_or(token.len())];
            match (token, word.strip_prefix('$'), token.ends_with(':')) {
                ("(", ..) => {
                    in_secret = false;
                    open.push(false);
                }
                ("{" | "[", ..) => open.push(in_secret),
                (")" | "}" | "]", ..) => in_secret = open.pop().unwrap_or_default(),
                (_, Some(variable), true) => declared = Some(variable),
                (_, Some(variable), false) => self.names.extend(in_secret.then_some(variable)),
                (_, None, true) => in_secret = open.last() == Some(&true) || is_secret(word),
                // The type in `$p: Password!`.
                (_, None, false) if !word.is_empty() => {
                    let variable = declared.take();
                    self.names.extend(
                        variable.filter(|name| names::is_secret(name) || is_secret_type(word)),
                    );
                }
                _ => {}
            }
        }
    }

    pub fn has(&self, variable: &str) -> bool {
        self.names.contains(variable)
    }

    /// Whether a field gives a secret variable: `variables.p`, `variables.p.old` or `variables[p]`.
    pub fn has_field(&self, name: &str) -> bool {
        !self.names.is_empty()
            && (names::parts(name)
                .skip_while(|part| !is_variables(part))
                .skip(1))
            .any(|part| self.has(part))
    }

    /// The values that the documents give to secret variables which the request leaves out.
    pub fn defaults(&self) -> impl Iterator<Item = &'a str> {
        // `$p: String = "x"`, or the start of a default that is a list or an object.
        let with_default = || {
            regex!(
                r#"(?xs-u) \$(\w+) \s*: [\s\w!\[\]]+ = \s*
        (?u: """(.*?)""" | "((?:[^"\\]|\\.)*)" | \\"(.*?)\\" | ([0-9]+) | ([\[{].*) )"#
            )
        };
        let documents = self.documents.iter();
        let found = documents.flat_map(move |document| with_default().captures_iter(document));
        found
            .filter(|default| self.has(&default[1]))
            .filter_map(|default| Some(default.iter().skip(2).flatten().next()?.as_str()))
    }

    /// The text of `variables` with its secrets masked, or None if it has none.
    pub fn mask_in_json(&self, text: &str) -> Option<String> {
        if self.names.is_empty() {
            return None;
        }
        let Ok(mut members) = serde_json::from_str::<Map<String, Value>>(text) else {
            return text.contains('{').then(|| MASK.to_owned());
        };
        for (_, value) in members.iter_mut().filter(|(name, _)| self.has(name)) {
            *value = MASK.into();
        }
        Some(Value::Object(members).to_string())
    }
}

/// `Password` and `SecretString` are secrets. `CreateTokenInput` only describes one.
fn is_secret_type(name: &str) -> bool {
    let words = Words::of(name);
    words.are_secret() && words.last() != "input"
}

fn has_variable_label(document: &str) -> bool {
    let tokens = || TOKEN.find_iter(document).map(|token| token.as_str());
    (tokens().zip(tokens().skip(1)))
        .any(|(name, value)| matches!(name, "name:" | "key:" | "type:") && value.starts_with('$'))
}

fn is_variables(part: &str) -> bool {
    part.eq_ignore_ascii_case("variables")
}

/// Whether a query's parameter gives all the variables or one of them.
pub(super) fn holds_variables(name: &str) -> bool {
    names::parts(name).next().is_some_and(is_variables)
}

/// Whether a query's parameter gives the document, or names one that the site has stored.
pub(super) fn names_document(name: &str) -> bool {
    let first = names::parts(name).next().unwrap_or_default();
    let mut keys = "query extensions documentId doc_id queryId query_hash id".split(' ');
    keys.any(|key| first.eq_ignore_ascii_case(key))
}

pub(super) fn scrub_defaults(text: &str) -> Cow<'_, str> {
    mask_all(text, SecretVariables::of([text]).defaults())
}
