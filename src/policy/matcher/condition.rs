//! One entry of a rule's `query`, `headers` or `fields`.

use std::borrow::Cow;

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

impl Condition {
    /// Whether it can hold only if the key is present.
    pub fn needs_key(&self) -> bool {
        !matches!(self.test, Test::Absent)
    }

    /// For a stopping rule: whether any server might find the condition true.
    pub fn may_hold<'a>(&self, mut params: impl Iterator<Item = Param<'a>>) -> bool {
        let key = &self.key;
        match &self.test {
            Test::Present => params.any(|p| key.loosely_covers(p.name.key)),
            Test::Absent => !params.any(|p| p.in_place && key.exactly_covers(p.name)),
            Test::AnyOf(globs) => {
                params.any(|p| key.loosely_is(p.name.key) && matches_loosely(globs, &p.value))
            }
            Test::NoneOf(globs) => {
                params.any(|p| key.loosely_covers(p.name.key) && !matches_exactly(globs, &p.value))
            }
        }
    }

    /// For a passing rule or an override: whether every server would find the condition true.
    pub fn must_hold<'a>(&self, params: impl Iterator<Item = Param<'a>> + Clone) -> bool {
        let key = &self.key;
        let mut in_place = params.clone().filter(|p| p.in_place);
        let mut same_key = params.filter(|p| key.loosely_covers(p.name.key));
        match &self.test {
            Test::Present => in_place.any(|p| key.exactly_covers(p.name)),
            Test::Absent => same_key.next().is_none(),
            Test::AnyOf(globs) => {
                in_place.any(|p| key.exactly_is(p.name))
                    && same_key.all(|p| matches_exactly(globs, &p.value))
            }
            Test::NoneOf(globs) => {
                in_place.any(|p| key.exactly_is(p.name))
                    && same_key.all(|p| !matches_loosely(globs, &p.value))
            }
        }
    }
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
