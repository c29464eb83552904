//! Flat fields: their keys, collecting them within the request's limits, and finding them again.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::body::json;
use super::limits::{self, Budget};
use crate::model::{Field, Uninspectable};

/// Surrounds a JSON key that could be mistaken for another key, or for a position in a list.
pub(super) const QUOTE: char = '"';

/// Whether `key` would read as something other than one key if it stood bare in a name.
pub(super) fn needs_quotes(key: &str) -> bool {
    key.is_empty() || key.contains(['.', '[', ']', QUOTE])
}

/// The key that rules know a field by: `post[status]` is `post.status`, `a[0][b]` is `a.b`.
pub(crate) fn field_key(name: &str) -> String {
    let mut key = String::with_capacity(name.len());
    for (index, part) in name.split(['.', '[', ']']).enumerate() {
        let part = part.trim_matches(QUOTE);
        let is_position = index > 0 && part.bytes().all(|byte| byte.is_ascii_digit());
        if part.is_empty() || is_position {
            continue;
        }
        if !key.is_empty() {
            key.push('.');
        }
        key.push_str(part);
    }
    key
}

/// Whether `word` is one of `known`, in any letter case.
pub(super) fn is_among(word: impl AsRef<[u8]>, known: &[&str]) -> bool {
    known
        .iter()
        .any(|it| word.as_ref().eq_ignore_ascii_case(it.as_bytes()))
}

/// Every value of a key. Go's JSON parser ignores letter case, so this does too.
pub(super) fn values<'a>(fields: &'a [Field], key: &'a str) -> impl Iterator<Item = &'a str> {
    fields
        .iter()
        .filter(move |field| field.key.eq_ignore_ascii_case(key))
        .map(|field| field.value.as_str())
}

pub(super) fn renamed(field: &Field, name: String) -> Field {
    Field {
        key: field_key(&name),
        name,
        value: field.value.clone(),
        ..*field
    }
}

/// The field as seen from inside `parent`: `body.title` and `body[title]` are both `title`.
pub(super) fn within(field: &Field, parent: &str) -> Option<Field> {
    let rest = field.name.strip_prefix(parent)?;
    let name = match split_bracket(rest) {
        Some((first, deeper)) if first.parse::<usize>().is_err() => format!("{first}{deeper}"),
        Some(_) => rest.to_owned(),
        None => rest.strip_prefix('.')?.to_owned(),
    };
    Some(renamed(field, name))
}

/// Splits `[a].b` into `a` and `.b`.
pub(super) fn split_bracket(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix('[')?.split_once(']')
}

/// The fields of each item of the list called `list`, and the fields outside it.
pub(super) fn items(fields: &[Field], list: &str) -> (Vec<Vec<Field>>, Vec<Field>) {
    let in_item = |field: &Field| {
        let (position, rest) = split_bracket(field.name.strip_prefix(list)?)?;
        let item = field.name.strip_suffix(rest)?;
        position.parse().ok().zip(within(field, item))
    };
    let (items, others) = group(fields, &in_item);
    (items.into_values().collect(), others)
}

/// Groups fields by the position that `in_item` gives them. The others are returned apart.
pub(super) fn group(
    fields: &[Field],
    in_item: &dyn Fn(&Field) -> Option<(usize, Field)>,
) -> (BTreeMap<usize, Vec<Field>>, Vec<Field>) {
    let mut items = BTreeMap::<_, Vec<_>>::new();
    let mut others = Vec::new();
    for field in fields {
        match in_item(field) {
            Some((position, field)) => items.entry(position).or_default().push(field),
            None => others.push(field.clone()),
        }
    }
    (items, others)
}

/// Collects fields, and counts each against the request's limits.
pub(super) struct Fields<'a> {
    list: Vec<Field>,
    pub budget: &'a mut Budget,
}

impl<'a> Fields<'a> {
    pub fn new(budget: &'a mut Budget) -> Self {
        let list = Vec::new();
        Self { list, budget }
    }

    /// Adds a field without looking for JSON in its value.
    pub fn add(&mut self, name: &str, value: &str, shadow: bool) -> Result<(), Uninspectable> {
        let key = field_key(name);
        self.budget
            .count_field(name.len() + key.len() + value.len())?;
        self.list.push(Field {
            name: name.to_owned(),
            key,
            value: value.to_owned(),
            shadow,
            in_form: false,
        });
        Ok(())
    }

    /// Adds a string found `depth` levels down, and the fields of any JSON that it holds.
    pub fn add_text(
        &mut self,
        name: &str,
        value: &str,
        shadow: bool,
        depth: usize,
    ) -> Result<(), Uninspectable> {
        limits::check_depth(depth)?;
        let parent = self.list.len();
        self.add(name, value, shadow)?;
        if json::expand(name, value, shadow, depth, self)? && !name.is_empty() {
            self.list[parent].shadow = true;
        }
        Ok(())
    }

    /// Like `add_text`, for a name that comes from a query or a form.
    pub fn add_form_text(
        &mut self,
        name: &str,
        value: &str,
        shadow: bool,
        depth: usize,
    ) -> Result<(), Uninspectable> {
        let parent = self.list.len();
        self.add_text(name, value, shadow, depth)?;
        self.list[parent].in_form = true;
        self.mark_nested_fields(name, parent + 1);
        Ok(())
    }

    /// Adds the fields of any JSON in a file that a form uploads as `name`.
    pub fn add_form_file(&mut self, name: &str, text: &str) -> Result<(), Uninspectable> {
        let first = self.list.len();
        json::expand(name, text, false, 0, self)?;
        self.mark_nested_fields(name, first);
        Ok(())
    }

    /// The dots and brackets in a form's name must not be mistaken for those of the JSON in its value.
    fn mark_nested_fields(&mut self, form_name: &str, first: usize) {
        for field in &mut self.list[first..] {
            field.in_form = needs_quotes(form_name);
        }
    }

    pub fn finish(self) -> Arc<[Field]> {
        if self.list.is_empty() {
            return Arc::default();
        }
        self.list.into()
    }
}
