//! A mutation's arguments, as fields.

use std::sync::Arc;

use apollo_parser::cst::{self, CstNode, Value};

use super::DOCUMENTS;
use super::document::{Root, length_of, name_of};
use crate::inspect::fields::Fields;
use crate::inspect::limits::Budget;
use crate::model::{Field, Operation, Uninspectable};

/// The arguments under their own names, whether inline or in variables, then the call's own fields.
pub(super) fn fields(
    call: &Operation,
    root: &Root,
    field: &cst::Field,
    budget: &mut Budget,
) -> Result<Arc<[Field]>, Uninspectable> {
    let mut fields = Fields::new(budget);
    let mut stack: Vec<_> = (field.arguments().iter())
        .flat_map(cst::Arguments::arguments)
        .filter_map(|argument| Some((name_of(argument.name()), argument.value()?)))
        .collect();
    stack.reverse();
    while let Some((name, value)) = stack.pop() {
        let first = stack.len();
        let mut push = |name: String, value: Option<Value>, fields: &mut Fields| {
            fields.budget.count_field(name.len())?;
            stack.extend(value.map(|value| (name, value)));
            Ok::<_, Uninspectable>(())
        };
        match value {
            Value::ObjectValue(object) if object.object_fields().next().is_none() => {
                fields.add(&name, "{}", false)?;
            }
            Value::ObjectValue(object) => {
                for member in object.object_fields() {
                    let name = format!("{name}.{}", name_of(member.name()));
                    push(name, member.value(), &mut fields)?;
                }
            }
            Value::ListValue(list) if list.values().next().is_none() => {
                fields.add(&name, "[]", false)?;
            }
            Value::ListValue(list) => {
                for (at, item) in list.values().enumerate() {
                    push(format!("{name}[{at}]"), Some(item), &mut fields)?;
                }
            }
            Value::StringValue(text) => fields.add_text(&name, &String::from(text), false, 0)?,
            Value::Variable(variable) => {
                let variable = name_of(variable.name());
                if !add_variable(call, &variable, &name, &mut fields)? {
                    for default in root.defaults.get(&variable).into_iter().flatten() {
                        fields.budget.count_field(length_of(default))?;
                        push(name.clone(), Some(default.clone()), &mut fields)?;
                    }
                }
            }
            other => fields.add(&name, first_word(&other.source_string()), false)?,
        }
        stack[first..].reverse();
    }
    for field in call.body_fields() {
        // These become shadows: they repeat the arguments, and a document may quote a secret.
        let is_repeat = DOCUMENTS.iter().any(|key| field.key == *key)
            || field.key.split('.').any(|part| part == "variables");
        fields.add(&field.name, &field.value, field.shadow || is_repeat)?;
    }
    Ok(fields.finish())
}

/// A node's source may end with blanks, commas and comments.
fn first_word(source: &str) -> &str {
    let is_outside = |c: char| !(c.is_ascii_alphanumeric() || "_+-.".contains(c));
    source.split(is_outside).next().unwrap_or_default()
}

/// Adds a variable's values under `name`. Returns false if a server may use the default instead.
fn add_variable(
    call: &Operation,
    variable: &str,
    name: &str,
    fields: &mut Fields,
) -> Result<bool, Uninspectable> {
    let mut found = false;
    for field in call.query_and_body() {
        fields.budget.count_visit(0)?;
        if let Some(rest) = below_variable(&field.name, variable) {
            fields.add(&format!("{name}{rest}"), &field.value, field.shadow)?;
            found |= field.name.starts_with("variables.") && !field.shadow;
        }
    }
    Ok(found)
}

/// What follows `variables.NAME`, which a form spells `variables[NAME]` and Go takes in any case.
fn below_variable<'a>(name: &'a str, variable: &str) -> Option<&'a str> {
    const KEY: &[u8] = b"variables";
    let start = (name.as_bytes().windows(KEY.len())).position(|it| it.eq_ignore_ascii_case(KEY))?;
    let rest = match name[start + KEY.len()..].split_at_checked(1)? {
        (".", rest) => rest.strip_prefix(variable)?,
        ("[", rest) => rest.strip_prefix(variable)?.strip_prefix(']')?,
        _ => return None,
    };
    (rest.is_empty() || rest.starts_with(['.', '['])).then_some(rest)
}
