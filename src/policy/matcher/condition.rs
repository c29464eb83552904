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

/// A name and value that the request gives.
#[derive(Clone)]
pub(crate) struct Given<'a> {
    pub name: Name<'a>,
    pub value: Cow<'a, str>,
    /// It stands where the condition says, under the plain reading of the bytes.
    pub in_place: bool,
}

impl Condition {
    /// For a stopping rule: whether any server might find the condition true.
    pub fn may_hold<'a>(&self, mut given: impl Iterator<Item = Given<'a>>) -> bool {
        let key = &self.key;
        match &self.test {
            Test::Present => given.any(|g| key.loosely_covers(g.name.key)),
            Test::Absent => !given.any(|g| g.in_place && key.exactly_covers(g.name)),
            Test::AnyOf(globs) => {
                given.any(|g| key.loosely_is(g.name.key) && loosely(globs, &g.value))
            }
            Test::NoneOf(globs) => {
                given.any(|g| key.loosely_covers(g.name.key) && !exactly(globs, &g.value))
            }
        }
    }

    /// For a passing rule or an override: whether every server would find the condition true.
    pub fn must_hold<'a>(&self, given: impl Iterator<Item = Given<'a>> + Clone) -> bool {
        let key = &self.key;
        let mut in_place = given.clone().filter(|g| g.in_place);
        let mut rivals = given.filter(|g| key.loosely_covers(g.name.key));
        match &self.test {
            Test::Present => in_place.any(|g| key.exactly_covers(g.name)),
            Test::Absent => rivals.next().is_none(),
            Test::AnyOf(globs) => {
                in_place.any(|g| key.exactly_is(g.name)) && rivals.all(|g| exactly(globs, &g.value))
            }
            Test::NoneOf(globs) => {
                in_place.any(|g| key.exactly_is(g.name))
                    && rivals.all(|g| !loosely(globs, &g.value))
            }
        }
    }
}

fn exactly(globs: &[Glob], value: &str) -> bool {
    globs.iter().any(|glob| glob.matches(value, Case::Exact))
}

fn loosely(globs: &[Glob], value: &str) -> bool {
    let trimmed = trim(value);
    exactly(globs, value) || globs.iter().any(|glob| glob.matches(trimmed, Case::Folded))
}

pub(crate) fn trim(text: &str) -> &str {
    let is_visible = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_visible(text.as_bytes().first()) && is_visible(text.as_bytes().last()) {
        return text;
    }
    text.trim_matches(|c: char| c.is_whitespace() || c.is_control())
}
