//! Takes an operation's flat fields apart again.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::inspect::field_key;
use crate::inspect::limits::Budget;
use crate::model::{Body, Field, Inspection, Operation, Uninspectable};

impl Operation {
    pub(super) fn body_fields(&self) -> &[Field] {
        match &self.body {
            Body::Fields(fields) => fields,
            _ => &[],
        }
    }

    /// Every value of a key in the body. Go's JSON parser ignores letter case, so this does.
    pub(super) fn body_values<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        values(self.body_fields(), key)
    }

    /// Every value of a key in the query and in the body.
    pub(super) fn values<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        values(&self.query, key).chain(self.body_values(key))
    }

    pub(super) fn named(&self, name: String, budget: &mut Budget) -> Result<Self, Uninspectable> {
        budget.spend_on_operation(self, name.len())?;
        Ok(Self {
            name: Some(name),
            ..self.clone()
        })
    }

    pub(super) fn with_fields(
        &self,
        fields: Vec<Field>,
        budget: &mut Budget,
    ) -> Result<Self, Uninspectable> {
        let body = if fields.is_empty() {
            Body::Empty
        } else {
            Body::Fields(Arc::from(fields))
        };
        let operation = Self {
            body,
            ..self.clone()
        };
        budget.spend_on_operation(&operation, 0)?;
        Ok(operation)
    }
}

pub(super) fn values<'a>(fields: &'a [Field], key: &'a str) -> impl Iterator<Item = &'a str> {
    fields
        .iter()
        .filter(move |field| field.key.eq_ignore_ascii_case(key))
        .map(|field| field.value.as_str())
}

/// The field as seen from inside `parent`: `body.title` and `body[title]` are both `title`.
pub(super) fn within(field: &Field, parent: &str) -> Option<Field> {
    let rest = field.name.strip_prefix(parent)?;
    let name = match rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((first, deeper)) if first.parse::<usize>().is_err() => format!("{first}{deeper}"),
        Some(_) => rest.to_owned(),
        None => rest.strip_prefix('.')?.to_owned(),
    };
    Some(Field {
        key: field_key(&name),
        name,
        value: field.value.clone(),
        shadow: field.shadow,
        in_form: field.in_form,
    })
}

/// The fields of each item of the list called `list`, and the fields outside it.
pub(super) fn items(fields: &[Field], list: &str) -> (Vec<Vec<Field>>, Vec<Field>) {
    let (mut items, mut others) = (BTreeMap::<usize, Vec<Field>>::new(), Vec::new());
    for field in fields {
        let inside = || {
            let (position, _) = field
                .name
                .strip_prefix(list)?
                .strip_prefix('[')?
                .split_once(']')?;
            Some((
                position.parse().ok()?,
                within(field, &field.name[..list.len() + position.len() + 2])?,
            ))
        };
        match inside() {
            Some((position, field)) => items.entry(position).or_default().push(field),
            None => others.push(field.clone()),
        }
    }
    (items.into_values().collect(), others)
}

/// One operation for each item if the body is a list of GraphQL or JSON-RPC calls.
pub(super) fn calls(operation: Operation, budget: &mut Budget) -> Inspection {
    let is_call = |field: &Field| {
        field.name.starts_with('[')
            && (field.key.eq_ignore_ascii_case("jsonrpc") || super::graphql::is_key(&field.key))
    };
    if !operation.body_fields().iter().any(is_call) {
        return Ok(vec![operation]);
    }
    let (items, others) = items(operation.body_fields(), "");
    let others = Some(others).filter(|others| !others.is_empty());
    items
        .into_iter()
        .chain(others)
        .map(|fields| operation.with_fields(fields, budget))
        .collect()
}
