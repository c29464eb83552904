//! One entry of a rule's `query`, `headers` or `fields`.

use std::borrow::Cow;

use super::{BadPattern, Case, Glob, Segments};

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

/// A key and value that the request gives.
#[derive(Clone)]
pub(crate) struct Given<'a> {
    pub key: &'a str,
    pub value: Cow<'a, str>,
    /// It stands where the condition says, under the plain reading of the bytes.
    pub in_place: bool,
}

impl Condition {
    /// For a stopping rule: whether any server might find the condition true.
    pub fn may_hold<'a>(&self, mut given: impl Iterator<Item = Given<'a>>) -> bool {
        let key = &self.key;
        match &self.test {
            Test::Present => given.any(|g| key.loosely_covers(g.key)),
            Test::Absent => !given.any(|g| g.in_place && key.covers(g.key)),
            Test::AnyOf(globs) => given.any(|g| key.loosely_is(g.key) && loosely(globs, &g.value)),
            Test::NoneOf(globs) => {
                given.any(|g| key.loosely_covers(g.key) && !exactly(globs, &g.value))
            }
        }
    }

    /// For a passing rule: whether every server would find the condition true.
    pub fn must_hold<'a>(&self, given: impl Iterator<Item = Given<'a>> + Clone) -> bool {
        let key = &self.key;
        let mut in_place = given.clone().filter(|g| g.in_place);
        let mut rivals = given.filter(|g| key.loosely_covers(g.key));
        match &self.test {
            Test::Present => in_place.any(|g| key.covers(g.key)),
            Test::Absent => rivals.next().is_none(),
            Test::AnyOf(globs) => {
                in_place.any(|g| key.is(g.key)) && rivals.all(|g| exactly(globs, &g.value))
            }
            Test::NoneOf(globs) => {
                in_place.any(|g| key.is(g.key)) && rivals.all(|g| !loosely(globs, &g.value))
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

fn trim(text: &str) -> &str {
    let is_visible = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_visible(text.as_bytes().first()) && is_visible(text.as_bytes().last()) {
        return text;
    }
    text.trim_matches(|c: char| c.is_whitespace() || c.is_control())
}

/// A pattern for `Field::key`, or for a header's name.
#[derive(Debug)]
pub(crate) struct FieldKey {
    itself: Segments,
    /// An object is present when any field under it is.
    or_below: Segments,
}

impl FieldKey {
    /// Takes `post[status]` for `post.status`, and `items[0].id` for `items.id`.
    pub fn parse(pattern: &str) -> Result<Self, BadPattern> {
        let bad = |cause| BadPattern::new(cause, "write a key such as `status` or `post.status`");
        if pattern.matches('[').count() != pattern.matches(']').count() {
            return Err(bad("a bracket is not closed"));
        }
        let is_position = |part: &str| {
            let digits = part.strip_suffix(']');
            digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
        };
        let parts: Vec<_> = (pattern.trim().split(['.', '[']))
            .filter(|part| !part.is_empty() && !is_position(part))
            .map(|part| part.trim_end_matches(']'))
            .collect();
        if parts.is_empty() {
            return Err(bad("an empty key"));
        }
        let itself = Segments::parse(&parts.join("."), b'.')?;
        let or_below = itself.clone().or_below();
        Ok(Self { itself, or_below })
    }

    pub fn segments(&self) -> &Segments {
        &self.itself
    }

    pub fn is(&self, key: &str) -> bool {
        self.itself.matches(key, Case::Exact)
    }

    pub fn loosely_is(&self, key: &str) -> bool {
        self.itself.matches(trim(key), Case::Folded)
    }

    fn covers(&self, key: &str) -> bool {
        self.or_below.matches(key, Case::Exact)
    }

    fn loosely_covers(&self, key: &str) -> bool {
        self.or_below.matches(trim(key), Case::Folded)
    }
}
