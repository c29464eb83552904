//! Collects fields within the request's limits.

use std::sync::Arc;

use super::json;
use super::limits::{self, Budget};
use crate::model::{Field, Uninspectable};

/// Sets off a JSON key that would otherwise pass for some other key, or for a position in a list.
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

pub(super) struct Fields<'a> {
    list: Vec<Field>,
    budget: &'a mut Budget,
}

impl<'a> Fields<'a> {
    pub fn new(budget: &'a mut Budget) -> Self {
        let list = Vec::new();
        Self { list, budget }
    }

    /// Adds a field whose value is taken as it stands.
    pub fn add(&mut self, name: &str, value: &str, shadow: bool) -> Result<(), Uninspectable> {
        let key = field_key(name);
        self.budget
            .spend_on_field(name.len() + key.len() + value.len())?;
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

    /// As `add_text`, under a name that a query or a form gave.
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
        self.mark_below(name, parent + 1);
        Ok(())
    }

    /// Adds the fields of any JSON in a file that a form gave under `name`.
    pub fn add_form_file(&mut self, name: &str, text: &str) -> Result<(), Uninspectable> {
        let first = self.list.len();
        json::expand(name, text, false, 0, self)?;
        self.mark_below(name, first);
        Ok(())
    }

    /// The dots and brackets in a form's name must not pass for those of the JSON in its value.
    fn mark_below(&mut self, form_name: &str, first: usize) {
        for field in &mut self.list[first..] {
            field.in_form = needs_quotes(form_name);
        }
    }

    /// Counts work that adds no field.
    pub fn spend(&mut self, bytes: usize) -> Result<(), Uninspectable> {
        self.budget.spend_on_field(bytes)
    }

    pub fn glance(&mut self) -> Result<(), Uninspectable> {
        self.budget.glance(0)
    }

    pub fn finish(self) -> Arc<[Field]> {
        if self.list.is_empty() {
            return Arc::default();
        }
        self.list.into()
    }
}
