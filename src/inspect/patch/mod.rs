//! Saves that name a field in a value: JSON Patch, SCIM patches, and pairs such as
//! `name=status&value=published`. They are read as the fields that they set.

mod path;
mod step;

use std::sync::Arc;

use http::header::CONTENT_TYPE;

use super::field_key;
use super::limits::Budget;
use crate::model::{Body, Field, Operation, Patch, Uninspectable};
use step::{Step, Syntax};

/// Gives each operation that has one its `patch`.
pub(super) fn read(operations: &mut [Operation]) -> Result<(), Uninspectable> {
    // The fields have been paid for once, as the body's own.
    let mut budget = Budget::default();
    for operation in operations {
        operation.patch = of_operation(operation, &mut budget)?.map(Arc::new);
    }
    Ok(())
}

fn of_operation(
    operation: &Operation,
    budget: &mut Budget,
) -> Result<Option<Patch>, Uninspectable> {
    let body = match &operation.body {
        Body::Fields(fields) => &fields[..],
        _ => &[],
    };
    let in_query = step::find(&operation.query, budget)?;
    let in_body = step::find(body, budget)?;
    if in_query.is_empty() && in_body.is_empty() {
        return Ok(None);
    }
    let is_patch = is_sent_as_patch(operation);
    let mut reader = Reader {
        patch: Patch::default(),
        is_plain: false,
        budget,
    };
    in_query.iter().try_for_each(|step| reader.apply(step))?;
    let mut accounted = body
        .iter()
        .filter(|field| field.name.starts_with("schemas[") && field.key == "schemas")
        .count();
    for step in &in_body {
        reader.is_plain = is_patch && step.is_plain();
        reader.apply(step)?;
        if reader.is_plain && !step.replaces_everything() {
            accounted += step.field_count();
        }
    }
    reader.patch.is_whole_body = !reader.patch.fields.is_empty() && accounted == body.len();
    Ok(Some(reader.patch))
}

/// Otherwise the site may as well store the list of operations as data.
fn is_sent_as_patch(operation: &Operation) -> bool {
    let declared = (operation.headers.get(CONTENT_TYPE))
        .and_then(|value| value.to_str().ok()?.parse::<mime::Mime>().ok());
    match declared.as_ref().map(mime::Mime::essence_str) {
        Some("application/json-patch+json" | "application/scim+json") => true,
        Some("application/json") | None => operation.method == "PATCH",
        Some(_) => false,
    }
}

struct Reader<'a> {
    patch: Patch,
    /// Of the step in hand.
    is_plain: bool,
    budget: &'a mut Budget,
}

impl Reader<'_> {
    /// A member that is given twice counts with each of its values.
    fn apply(&mut self, step: &Step) -> Result<(), Uninspectable> {
        if step.only_tests() {
            return Ok(());
        }
        for target in step.targets() {
            self.budget.glance(target.len())?;
            for (below, value) in &step.values {
                let name = match step.syntax() {
                    Syntax::Scim if target.is_empty() => path::of_attribute_key(below),
                    _ => path::join(&target, below),
                };
                self.set(&name, &value.value, value.shadow)?;
            }
            if step.does("remove") || step.values.is_empty() && step.sources.is_empty() {
                self.remove(&target)?;
            }
            for source in &step.sources {
                let source = step.name_of(&source.value);
                self.copy(&source, &target)?;
                if step.does("move") {
                    self.remove(&source)?;
                }
            }
        }
        Ok(())
    }

    /// A merge patch spells removal as `null`, and a plain save of a list as `[]`.
    fn remove(&mut self, name: &str) -> Result<(), Uninspectable> {
        self.set(name, "null", false)?;
        self.set(name, "[]", true)
    }

    /// The value comes from the record, unless an earlier step put it there.
    fn copy(&mut self, source: &str, target: &str) -> Result<(), Uninspectable> {
        let source = field_key(source);
        let key = field_key(target);
        self.set(target, "{}", true)?;
        // Items of one list only change places.
        if source == key {
            return Ok(());
        }
        let mut carried = Vec::new();
        for earlier in self.patch.fields.iter().chain(&self.patch.guesses) {
            self.budget.glance(source.len())?;
            let below = match earlier.key.strip_prefix(&source) {
                Some(all) if source.is_empty() => format!(".{all}"),
                Some(below) if below.is_empty() || below.starts_with('.') => below.to_owned(),
                _ => continue,
            };
            carried.push((below, earlier.value.clone()));
        }
        for (below, value) in carried {
            self.set(&path::join(target, &below), &value, true)?;
        }
        self.patch.copied.push(key);
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str, shadow: bool) -> Result<(), Uninspectable> {
        self.budget.spend_on_field(2 * name.len() + value.len())?;
        let list = match self.is_plain {
            true => &mut self.patch.fields,
            false => &mut self.patch.guesses,
        };
        list.push(Field {
            name: name.to_owned(),
            key: field_key(name),
            value: value.to_owned(),
            shadow: shadow || !self.is_plain,
            in_form: false,
        });
        Ok(())
    }
}
