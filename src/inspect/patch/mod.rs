//! Requests that give a field's name as a value: JSON Patch, SCIM patches, and pairs such as
//! `name=status&value=published`. They are read as the fields that they set.

mod path;
mod step;

use std::sync::Arc;

use super::field_key;
use super::limits::Budget;
use crate::model::{Field, Operation, Patch, Uninspectable};
use step::{Step, Syntax};

/// Fills in `patch` for each operation that has such steps.
pub(super) fn read(operations: &mut [Operation]) -> Result<(), Uninspectable> {
    // The request's budget has already counted these fields, as part of the body.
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
    let body = operation.body_fields();
    let in_query = step::find(&operation.query, budget)?;
    let in_body = step::find(body, budget)?;
    if in_query.is_empty() && in_body.is_empty() {
        return Ok(None);
    }
    let is_patch = is_sent_as_patch(operation);
    let mut builder = PatchBuilder {
        patch: Patch::default(),
        is_standard: false,
        budget,
    };
    in_query.iter().try_for_each(|step| builder.apply(step))?;
    let mut fields_in_steps = body
        .iter()
        .filter(|field| field.name.starts_with("schemas[") && field.key == "schemas")
        .count();
    for step in &in_body {
        builder.is_standard = is_patch && step.is_standard();
        builder.apply(step)?;
        if builder.is_standard && !step.replaces_everything() {
            fields_in_steps += step.field_count();
        }
    }
    builder.patch.is_whole_body = !builder.patch.fields.is_empty() && fields_in_steps == body.len();
    Ok(Some(builder.patch))
}

/// Whether the request declares a patch. If not, the site may just store the steps as data.
fn is_sent_as_patch(operation: &Operation) -> bool {
    match operation
        .content_type()
        .as_ref()
        .map(mime::Mime::essence_str)
    {
        Some("application/json-patch+json" | "application/scim+json") => true,
        Some("application/json") | None => operation.method == "PATCH",
        Some(_) => false,
    }
}

struct PatchBuilder<'a> {
    patch: Patch,
    /// Whether the current step follows its standard exactly. If not, its fields are only guesses.
    is_standard: bool,
    budget: &'a mut Budget,
}

impl PatchBuilder<'_> {
    /// A member that is given twice counts with each of its values.
    fn apply(&mut self, step: &Step) -> Result<(), Uninspectable> {
        if step.only_tests() {
            return Ok(());
        }
        for target in step.targets() {
            self.budget.count_visit(target.len())?;
            for (below, value) in &step.values {
                let name = match step.syntax() {
                    Syntax::Scim if target.is_empty() => path::of_attribute_key(below),
                    _ => path::join(&target, below),
                };
                self.set(&name, &value.value, value.shadow)?;
            }
            if step.has_op("remove") || step.values.is_empty() && step.sources.is_empty() {
                self.remove(&target)?;
            }
            for source in &step.sources {
                let source = step.name_of(&source.value);
                self.copy(&source, &target)?;
                if step.has_op("move") {
                    self.remove(&source)?;
                }
            }
        }
        Ok(())
    }

    /// A merge patch spells removal as `null`, and an ordinary update of a list as `[]`.
    fn remove(&mut self, name: &str) -> Result<(), Uninspectable> {
        self.set(name, "null", false)?;
        self.set(name, "[]", true)
    }

    /// The copied value is unknown to the gate, unless an earlier step set it.
    fn copy(&mut self, source: &str, target: &str) -> Result<(), Uninspectable> {
        let source = field_key(source);
        let key = field_key(target);
        self.set(target, "{}", true)?;
        // Items of one list only change places.
        if source == key {
            return Ok(());
        }
        let mut copies = Vec::new();
        for earlier in self.patch.fields.iter().chain(&self.patch.guesses) {
            self.budget.count_visit(source.len())?;
            let below = match earlier.key.strip_prefix(&source) {
                Some(all) if source.is_empty() => format!(".{all}"),
                Some(below) if below.is_empty() || below.starts_with('.') => below.to_owned(),
                _ => continue,
            };
            copies.push((below, earlier.value.clone()));
        }
        for (below, value) in copies {
            self.set(&path::join(target, &below), &value, true)?;
        }
        self.patch.copied.push(key);
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str, shadow: bool) -> Result<(), Uninspectable> {
        self.budget.count_field(2 * name.len() + value.len())?;
        let list = match self.is_standard {
            true => &mut self.patch.fields,
            false => &mut self.patch.guesses,
        };
        list.push(Field {
            name: name.to_owned(),
            key: field_key(name),
            value: value.to_owned(),
            shadow: shadow || !self.is_standard,
            in_form: false,
        });
        Ok(())
    }
}
