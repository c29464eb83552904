//! A rule's pattern for the name of a field or a header.
//!
//! Loosely, every spelling of a key is the same key: `dryRun[]`, `[dryRun]` and `DRYRUN` are all
//! `dryRun`. A site reads only some of them, so whatever loosens needs the exact spelling.

use super::condition::trim;
use super::spelling::{OWN_DOT, POSITION, Positions, Spelling};
use super::{BadPattern, Case, Segments};
use crate::model::Field;

/// A name that a request gives.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    /// As `Field::key`.
    pub key: &'a str,
    spelled: &'a str,
    in_form: bool,
}

impl<'a> Name<'a> {
    pub fn of(field: &'a Field) -> Self {
        Self {
            key: &field.key,
            spelled: &field.name,
            in_form: field.in_form,
        }
    }

    pub fn of_header(name: &'a str) -> Self {
        Self {
            key: name,
            spelled: name,
            in_form: true,
        }
    }
}

#[derive(Debug)]
pub(crate) struct FieldKey {
    loose: Pattern,
    in_document: Pattern,
    in_form: Pattern,
    notation: Notation,
    /// It names a key inside another, so the site reads nested names.
    is_nested: bool,
}

/// How the rule joins the parts of its key, which decides the names that a form may use.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Notation {
    /// `post.status`, the neutral way: it also takes `post[status]` and `post[0][status]`.
    Dots,
    /// `post[status]`, `items[][id]`.
    Brackets,
    /// `items[].id`.
    Both,
}

#[derive(Debug)]
struct Pattern {
    itself: Segments,
    /// An object is present when any field under it is.
    or_below: Segments,
}

impl Pattern {
    fn parse(parts: &[&str]) -> Result<Self, BadPattern> {
        let itself = Segments::parse(&parts.join("."), b'.')?;
        let or_below = itself.clone().or_below();
        Ok(Self { itself, or_below })
    }
}

impl FieldKey {
    /// Takes `post.status`, `post[status]`, `tags[]`, and `odata\.type` for a key with a dot in it.
    pub fn parse(pattern: &str) -> Result<Self, BadPattern> {
        let bad = |cause| BadPattern::new(cause, "write a key such as `status` or `post.status`");
        if pattern.matches('[').count() != pattern.matches(']').count() {
            return Err(bad("a bracket is not closed"));
        }
        let pattern = pattern.trim().replace("\\.", OWN_DOT);
        let part = |part| match str::strip_suffix(part, ']') {
            Some(inner) if inner.bytes().all(|byte| byte.is_ascii_digit()) => POSITION,
            _ => part.trim_end_matches(']'),
        };
        let pieces = pattern.split(['.', '[']).filter(|piece| !piece.is_empty());
        let parts: Vec<_> = pieces.map(part).collect();
        let mut keys = parts.clone();
        keys.retain(|part| *part != POSITION);
        if keys.is_empty() {
            return Err(bad("an empty key"));
        }
        let path = pattern.trim_end_matches("[]");
        let notation = match (path.contains('['), path.contains('.')) {
            (false, _) => Notation::Dots,
            (true, false) => Notation::Brackets,
            (true, true) => Notation::Both,
        };
        Ok(Self {
            loose: Pattern::parse(&[&keys.join(".").replace(OWN_DOT, ".")])?,
            in_document: Pattern::parse(&keys)?,
            in_form: Pattern::parse(&parts)?,
            notation,
            is_nested: keys.iter().filter(|key| **key != "**").count() > 1,
        })
    }

    pub fn segments(&self) -> &Segments {
        &self.loose.itself
    }

    pub fn loosely_is(&self, key: &str) -> bool {
        self.loose.itself.matches(trim(key), Case::Folded)
    }

    pub fn loosely_covers(&self, key: &str) -> bool {
        self.loose.or_below.matches(trim(key), Case::Folded)
    }

    pub fn exactly_is(&self, name: Name) -> bool {
        self.spells(name, |pattern, path| {
            pattern.itself.matches(path, Case::Exact)
        })
    }

    /// To a site that reads flat names, `hide[x]` is no more `hide` than `hidex` is.
    pub fn exactly_covers(&self, name: Name) -> bool {
        if name.in_form && !self.is_nested {
            return self.exactly_is(name);
        }
        self.spells(name, |pattern, path| {
            pattern.or_below.matches(path, Case::Exact)
        })
    }

    /// For `only_fields`, where a dot may also be a key's own, as in `labels.app.kubernetes.io/name`.
    /// Nothing there depends on the site's reading the key.
    pub fn lists(&self, name: Name) -> bool {
        self.spells(name, |pattern, path| {
            pattern.itself.matches(path, Case::Exact)
                || (pattern.itself).matches(&path.replace(OWN_DOT, "."), Case::Exact)
        })
    }

    fn spells(&self, name: Name, matches: impl Fn(&Pattern, &str) -> bool) -> bool {
        // Most names end here, before the work of reading how they are spelled.
        if !self.loose.or_below.matches(name.key, Case::Exact) {
            return false;
        }
        if !name.in_form {
            return Spelling::in_document(name.spelled).is_some_and(|spelling| {
                matches(&self.in_document, &spelling.path(Positions::Last))
            });
        }
        Spelling::in_form(name.spelled).is_some_and(|spelling| {
            let positions = match self.notation {
                Notation::Dots => Positions::Last,
                Notation::Brackets if spelling.has_dots => return false,
                Notation::Brackets | Notation::Both => Positions::All,
            };
            matches(&self.in_form, &spelling.path(positions))
        })
    }
}
