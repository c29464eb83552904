//! Finds, among flat fields, the objects that name a field and give it a value.

use std::collections::HashMap;

use super::path;
use crate::inspect::fields::is_among;
use crate::inspect::limits::Budget;
use crate::model::{Field, Uninspectable};

/// In-object editors send a field's name under such a key: X-editable `name`, jinplace `attribute`.
const LABELS: [&str; 14] = [
    "name",
    "field",
    "key",
    "property",
    "propertyname",
    "prop",
    "propname",
    "fieldid",
    "field_id",
    "fieldname",
    "field_name",
    "attribute",
    "attributename",
    "column",
];
const VALUES: [&str; 4] = ["value", "values", "newvalue", "new_value"];
const POINTER_OPS: [&str; 6] = ["add", "replace", "remove", "move", "copy", "test"];
const SCIM_OPS: [&str; 3] = ["add", "replace", "remove"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    JsonPatch,
    Scim,
    Pair,
}

/// One operation of a patch, or one pair.
#[derive(Default)]
pub(super) struct Step<'a> {
    /// The name of the object itself, such as `Operations[0]`.
    object: &'a str,
    ops: Vec<&'a Field>,
    paths: Vec<&'a Field>,
    labels: Vec<&'a Field>,
    /// Its `from` members.
    pub sources: Vec<&'a Field>,
    /// Each leaf of its value, with the part of the leaf's name that follows `value`.
    pub values: Vec<(&'a str, &'a Field)>,
}

/// The steps among `fields`, in the order in which they were sent.
pub(super) fn find<'a>(
    fields: &'a [Field],
    budget: &mut Budget,
) -> Result<Vec<Step<'a>>, Uninspectable> {
    let mut steps: Vec<Step> = Vec::new();
    let mut step_of_object = HashMap::new();
    for field in fields {
        let Some((object, member, _)) = members(&field.name).next_back() else {
            continue;
        };
        if is_among(member, &["op", "path"]) || is_among(member, &LABELS) {
            step_of_object.entry(object).or_insert_with(|| {
                steps.push(Step {
                    object,
                    ..Step::default()
                });
                steps.len() - 1
            });
        }
    }
    if steps.is_empty() {
        return Ok(steps);
    }
    for field in fields {
        for (object, member, below) in members(&field.name) {
            let is_value = is_among(member, &VALUES);
            if !is_value && !below.is_empty() {
                continue;
            }
            budget.count_visit(object.len())?;
            let Some(step) = step_of_object.get(object).map(|&at| &mut steps[at]) else {
                continue;
            };
            match member {
                _ if is_value => step.values.push((below, field)),
                _ if is_among(member, &["op"]) => step.ops.push(field),
                _ if is_among(member, &["path"]) => step.paths.push(field),
                _ if is_among(member, &["from"]) => step.sources.push(field),
                _ if is_among(member, &LABELS) => step.labels.push(field),
                _ => {}
            }
        }
    }
    steps.retain(|step| step.syntax() != Syntax::Pair || !step.values.is_empty());
    for pair in steps.iter_mut().filter(|it| it.syntax() == Syntax::Pair) {
        pair.sources.clear();
    }
    Ok(steps)
}

/// Each key in a name, with what stands before and after it.
fn members(name: &str) -> impl DoubleEndedIterator<Item = (&str, &str, &str)> {
    let keys = name.split(['.', '[', ']']).filter(|key| !key.is_empty());
    keys.map(move |key| {
        let start = key.as_ptr().addr() - name.as_ptr().addr();
        let below = &name[start + key.len()..];
        (
            name[..start].trim_end_matches(['.', '[']),
            key,
            below.strip_prefix(']').unwrap_or(below),
        )
    })
}

impl Step<'_> {
    pub fn syntax(&self) -> Syntax {
        let list = members(self.object).rev().nth(1);
        if self.ops.is_empty() {
            Syntax::Pair
        } else if list.is_some_and(|(_, list, _)| is_among(list, &["operations"])) {
            Syntax::Scim
        } else if self.paths.is_empty() {
            Syntax::Pair
        } else {
            Syntax::JsonPatch
        }
    }

    pub fn has_op(&self, op: &str) -> bool {
        (self.ops.iter()).any(|field| field.value.trim().eq_ignore_ascii_case(op))
    }

    pub fn only_tests(&self) -> bool {
        matches!(self.ops[..], [op] if op.value == "test") && self.syntax() == Syntax::JsonPatch
    }

    /// The names of the fields that it changes. The empty name is the whole record.
    pub fn targets(&self) -> impl Iterator<Item = String> {
        let is_pathless = self.syntax() == Syntax::Scim && self.paths.is_empty();
        let paths = self.paths.iter().map(|path| self.name_of(&path.value));
        // A pair names a member of the object that holds it.
        let labels = (self.labels.iter().filter(|_| !self.values.is_empty()))
            .map(|label| path::join(self.object, &format!(".{}", label.value)));
        paths.chain(labels).chain(is_pathless.then(String::new))
    }

    pub fn name_of(&self, path: &str) -> String {
        match path {
            "null" if self.syntax() == Syntax::Scim => String::new(),
            _ if path.starts_with('/') => path::of_pointer(path),
            _ => path::of_attribute(path),
        }
    }

    /// Whether its position and its spelling are exactly those of its RFC.
    pub fn is_standard(&self) -> bool {
        let [op] = self.ops[..] else {
            return false;
        };
        if self.paths.len() > 1 || self.sources.len() > 1 || !self.labels.is_empty() {
            return false;
        }
        let named = || self.ops.iter().chain(&self.paths).chain(&self.sources);
        let is_item_of = |list: &str| {
            (self.object.split_once('['))
                .filter(|(own, _)| own.eq_ignore_ascii_case(list))
                .and_then(|(_, rest)| rest.strip_suffix(']')?.parse::<usize>().ok())
                .is_some()
        };
        let is_pointer = |field: &&Field| field.value.is_empty() || field.value.starts_with('/');
        let has_own_value = |(below, field): &(&str, &Field)| {
            let member = &field.name[self.object.len()..field.name.len() - below.len()];
            member.eq_ignore_ascii_case(".value") && !field.in_form
        };
        named().all(|field| !field.shadow && !field.in_form)
            && self.values.iter().all(has_own_value)
            && match self.syntax() {
                Syntax::JsonPatch => {
                    is_item_of("")
                        && POINTER_OPS.contains(&&*op.value)
                        && self.paths.iter().chain(&self.sources).all(is_pointer)
                }
                Syntax::Scim => is_item_of("operations") && is_among(&op.value, &SCIM_OPS),
                Syntax::Pair => false,
            }
    }

    /// Whether it replaces the whole record, which also clears every field that it does not name.
    pub fn replaces_everything(&self) -> bool {
        let is_merged = self.syntax() == Syntax::Scim && !self.has_op("remove");
        !is_merged && !self.only_tests() && self.targets().any(|name| name.is_empty())
    }

    pub fn field_count(&self) -> usize {
        self.ops.len() + self.paths.len() + self.sources.len() + self.values.len()
    }
}
