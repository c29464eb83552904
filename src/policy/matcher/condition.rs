//! One entry of a rule's `query`, `headers` or `fields`.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{Case, FieldKey, Glob, Name};

#[derive(Debug)]
pub(crate) struct Condition {
    pub key: FieldKey,
    pub test: Test,
}

#[derive(Debug)]
pub(crate) enum Test {
    Present,
    Absent,
    AnyOf(Vec<Glob>),
    NoneOf(Vec<Glob>),
}

/// A header, a query parameter or a field of the body.
#[derive(Clone)]
pub(crate) struct Param<'a> {
    pub name: Name<'a>,
    pub value: Cow<'a, str>,
    /// On the plain reading, it is in the part of the request that the condition asks about.
    pub in_place: bool,
}

impl Param<'_> {
    /// Many servers take JSON's `null`, `{}` and `[]` for a key that is not given.
    fn is_empty(&self) -> bool {
        !self.name.in_form && matches!(&*self.value, "null" | "{}" | "[]")
    }

    /// The key whose value it may wrap, as `{"status": {"set": "x"}}` wraps that of `status`.
    fn wrapped_key(&self) -> Option<&str> {
        let (outer, last) = self.name.key.rsplit_once('.')?;
        let is_wrapper = last.eq_ignore_ascii_case("set") || last.eq_ignore_ascii_case("value");
        is_wrapper.then_some(outer)
    }
}

impl Condition {
    /// Whether it can hold only if the key is present.
    pub fn needs_key(&self) -> bool {
        !matches!(self.test, Test::Absent)
    }

    /// For a stopping rule: whether any server might find the condition true.
    pub fn may_hold<'a>(&self, mut params: impl Iterator<Item = Param<'a>> + Clone) -> bool {
        let key = &self.key;
        match &self.test {
            Test::Present => params.any(|p| key.loosely_covers(p.name.key)),
            Test::Absent => {
                let in_place = params.filter(|p| p.in_place);
                let is_key = |name: Name| key.exactly_covers(name);
                // Where a key is given twice, an empty value may replace all that the other holds.
                let empty = in_place.clone().filter(Param::is_empty);
                let empty: HashSet<_> = empty.map(|p| p.name.spelled).collect();
                let is_emptied = |name: Name| name.and_parents().any(|it| empty.contains(it));
                let has_value = in_place
                    .clone()
                    .any(|p| is_key(p.name) && !is_emptied(p.name));
                !has_value || !is_given(in_place.map(|p| p.name), is_key)
            }
            Test::AnyOf(globs) => params.any(|p| {
                let is_key = key.loosely_is(p.name.key)
                    || p.wrapped_key().is_some_and(|outer| key.loosely_is(outer));
                is_key && matches_loosely(globs, &p.value)
            }),
            Test::NoneOf(globs) => {
                params.any(|p| key.loosely_covers(p.name.key) && !matches_exactly(globs, &p.value))
            }
        }
    }

    /// For a passing rule or an override: whether every server would find the condition true.
    pub fn must_hold<'a>(&self, params: impl Iterator<Item = Param<'a>> + Clone) -> bool {
        let key = &self.key;
        let names = params.clone().filter(|p| p.in_place).map(|p| p.name);
        let mut same_key = params.filter(|p| key.loosely_covers(p.name.key));
        match &self.test {
            Test::Present => is_given(names, |name| key.exactly_covers(name)),
            Test::Absent => same_key.next().is_none(),
            Test::AnyOf(globs) => {
                is_given(names, |name| key.exactly_is(name))
                    && same_key.all(|p| matches_exactly(globs, &p.value))
            }
            Test::NoneOf(globs) => {
                is_given(names, |name| key.exactly_is(name))
                    && same_key.all(|p| !matches_loosely(globs, &p.value))
            }
        }
    }
}

/// Whether a key is given, and if it is in a list, given in every item of that list.
fn is_given<'a>(
    names: impl Iterator<Item = Name<'a>> + Clone,
    is_key: impl Fn(Name) -> bool,
) -> bool {
    let mut found = names.clone().filter(|name| is_key(*name)).peekable();
    if found.peek().is_none() {
        return false;
    }
    let (lists, items): (HashSet<_>, HashSet<_>) = found.flat_map(Name::list_items).unzip();
    let mut every_item = names.flat_map(Name::list_items);
    lists.is_empty() || every_item.all(|(list, item)| !lists.contains(list) || items.contains(item))
}

fn matches_exactly(globs: &[Glob], value: &str) -> bool {
    globs.iter().any(|glob| glob.matches(value, Case::Exact))
}

fn matches_loosely(globs: &[Glob], value: &str) -> bool {
    let trimmed = trim(value);
    matches_exactly(globs, value) || globs.iter().any(|glob| glob.matches(trimmed, Case::Folded))
}

pub(crate) fn trim(text: &str) -> &str {
    let is_visible = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_visible(text.as_bytes().first()) && is_visible(text.as_bytes().last()) {
        return text;
    }
    text.trim_matches(|c: char| c.is_whitespace() || c.is_control())
}
