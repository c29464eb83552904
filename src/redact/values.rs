//! Whether a field's value is a secret, going by its name and by the fields beside it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::graphql::SecretVariables;
use super::labels::{self, Scope, is_label, is_value};
use super::names::{self, Kind, Words};
use super::{MASK, free_text};
use crate::model::Field;

/// A field's value with its secrets masked. `among` is the list that it came from, and `beside`
/// is the request's other list: its query or its body.
pub(crate) fn field_value<'a>(field: &'a Field, among: &[Field], beside: &[Field]) -> Cow<'a, str> {
    FieldContext::of(among, beside).value(field)
}

/// What a request's fields say about each other, as in `{"name": "DB_PASSWORD", "value": "x"}`.
/// The first three collections are keyed by the name of the enclosing object or list.
#[derive(Default)]
pub(super) struct FieldContext<'a> {
    with_value: HashSet<&'a str>,
    labels: HashMap<&'a str, Scope>,
    secret_pairs: HashSet<&'a str>,
    /// Kept by value, since a GraphQL variable is also shown under each argument that takes it.
    variable_values: HashSet<&'a str>,
    /// The fields may be the arguments of a GraphQL call such as `setPassword`.
    has_secret_call: bool,
}

impl<'a> FieldContext<'a> {
    pub fn of(fields: &'a [Field], beside: &'a [Field]) -> Self {
        let mut context = Self::default();
        let all = || fields.iter().chain(beside);
        let variables = SecretVariables::of(all().map(|field| &*field.value));
        let secrets = all().filter(|field| variables.has_field(&field.name));
        context.variable_values = secrets.map(|field| &*field.value).collect();
        context.variable_values.extend(variables.defaults());
        context.has_secret_call = all()
            .any(|field| field.key.ends_with("query") && labels::has_secret_call(&field.value));
        for field in fields {
            let (parent, leaf) = split_leaf(&field.name);
            if is_value(&Words::of(leaf)) {
                context.with_value.insert(parent);
            } else if let Some(scope) = Scope::of_label(leaf, &field.value) {
                let widest = context.labels.entry(parent).or_insert(scope);
                *widest = scope.max(*widest);
            }
            // `[["password", "x"]]`, as JavaScript's `entries()` gives a form or headers.
            if let Some(pair) = field.name.strip_suffix("[0]")
                && is_list_item(pair)
                && names::is_secret(&field.value)
            {
                context.secret_pairs.insert(pair);
            }
        }
        context
    }

    pub fn value<'f>(&self, field: &'f Field) -> Cow<'f, str> {
        let is_trivial = matches!(&*field.value, "" | "true" | "false" | "null" | "[]" | "{}");
        if !is_trivial && (field.shadow || self.is_secret(field)) {
            return MASK.into();
        }
        free_text::text(&field.value)
    }

    fn is_secret(&self, field: &Field) -> bool {
        let (parent, leaf) = split_leaf(&field.name);
        let words = Words::of(leaf);
        let is_a_label = is_label(&words) && self.with_value.contains(parent);
        let holds_setting = || {
            names::parts(parent).any(|part| {
                let ancestor = Words::of(part);
                let variables = matches!(ancestor.last(), "variables" | "vars");
                // GraphQL's `variables` are ordinary fields.
                ancestor.any(Kind::Environment) && !matches!(leaf, "name" | "target" | "type")
                    || variables && (is_value(&words) || names::is_variable(leaf))
            })
        };
        let is_code =
            words.is(Kind::SecretAsLeaf) && !field.value.trim().contains(char::is_whitespace);
        names::is_secret(&field.name)
            || self.variable_values.contains(&*field.value)
            || !is_a_label && (is_code || holds_setting())
            || self.is_labelled_secret(&field.name)
            || self.has_secret_call && Scope::needed_for(leaf) == Some(Scope::Value)
            || (field.name.strip_suffix("[1]")).is_some_and(|pair| self.secret_pairs.contains(pair))
    }

    /// The value may have parts of its own, as in `items[0].value.text`.
    fn is_labelled_secret(&self, name: &str) -> bool {
        if self.labels.is_empty() {
            return false;
        }
        let mut value_parts = names::parts(name).filter(|part| Scope::needed_for(part).is_some());
        let labelled = |part| {
            labels::is_labelled_secret(part, || self.labels.get(before(name, part)).copied())
        };
        // Each look-up hashes a prefix, so a name with very many is simply masked.
        value_parts.by_ref().take(8).any(labelled) || value_parts.next().is_some()
    }
}

fn is_list_item(name: &str) -> bool {
    name.strip_suffix(']')
        .and_then(|name| name.rsplit_once('['))
        .is_some_and(|(_, position)| position.parse::<usize>().is_ok())
}

fn split_leaf(name: &str) -> (&str, &str) {
    let leaf = names::parts(name).next_back().unwrap_or(name);
    (before(name, leaf), leaf)
}

/// What precedes `part`, a slice of `name`.
fn before<'a>(name: &'a str, part: &str) -> &'a str {
    &name[..part.as_ptr().addr() - name.as_ptr().addr()]
}
