//! A rule's pattern for the name of a field or a header.
//!
//! A loose comparison treats `dryRun[]`, `[dryRun]` and `DRYRUN` all as `dryRun`. A site accepts
//! only some of these spellings, so anything that lets a request pass needs an exact comparison.

use super::condition::trim;
use super::spelling::{LITERAL_DOT, POSITION, Positions, Spelling};
use super::{BadPattern, Case, Segments};
use crate::model::Field;

/// The name of a field or header in a request.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    /// As `Field::key`.
    pub key: &'a str,
    pub spelled: &'a str,
    pub in_form: bool,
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

    /// `a`, `a.b` and `a.b[0]` for `a.b[0]`.
    pub fn and_parents(self) -> impl Iterator<Item = &'a str> {
        let name = self.spelled;
        let ends = name.match_indices(['.', '[']).map(|(end, _)| end);
        ends.chain([name.len()]).map(move |end| &name[..end])
    }

    /// Each list that it lies in, with its item there: `a` and `a[0]` for `a[0].b`.
    pub fn list_items(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let name = self.spelled;
        name.match_indices('[').filter_map(move |(open, _)| {
            let rest = name[open + 1..].trim_start_matches(|c: char| c.is_ascii_digit());
            let after = rest.strip_prefix(']')?;
            Some((&name[..open], &name[..name.len() - after.len()]))
        })
    }
}

#[derive(Debug)]
pub(crate) struct FieldKey {
    loose: Pattern,
    in_document: Pattern,
    in_form: Pattern,
    notation: Notation,
    /// The pattern names a key inside another, which shows that the site parses nested names.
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
        let pattern = pattern.trim().replace("\\.", LITERAL_DOT);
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
            loose: Pattern::parse(&[&keys.join(".").replace(LITERAL_DOT, ".")])?,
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
        self.matches_spelling(name, |pattern, path| {
            pattern.itself.matches(path, Case::Exact)
        })
    }

    /// Whether `name` is this key or lies under it. A site that does not parse nested form names
    /// treats `hide[x]` as unrelated to `hide`.
    pub fn exactly_covers(&self, name: Name) -> bool {
        if name.in_form && !self.is_nested {
            return self.exactly_is(name);
        }
        self.matches_spelling(name, |pattern, path| {
            pattern.or_below.matches(path, Case::Exact)
        })
    }

    /// For `only_fields`. It ignores list positions and notation, and a dot may also be part of a key,
    /// as in `labels.app.kubernetes.io/name`. That is safe, since an allowed key does no harm if the
    /// site ignores it.
    pub fn lists(&self, name: Name) -> bool {
        let matches = |path: &str| self.in_document.itself.matches(path, Case::Exact);
        self.spelling_of(name).is_some_and(|spelling| {
            let path = spelling.path(Positions::None);
            matches(&path) || matches(&path.replace(LITERAL_DOT, "."))
        })
    }

    fn spelling_of<'a>(&self, name: Name<'a>) -> Option<Spelling<'a>> {
        // This cheap check rules out most names before their spelling is parsed.
        if !self.loose.or_below.matches(name.key, Case::Exact) {
            return None;
        }
        match name.in_form {
            true => Spelling::in_form(name.spelled),
            false => Spelling::in_document(name.spelled),
        }
    }

    fn matches_spelling(&self, name: Name, matches: impl Fn(&Pattern, &str) -> bool) -> bool {
        let Some(spelling) = self.spelling_of(name) else {
            return false;
        };
        if !name.in_form {
            return matches(&self.in_document, &spelling.path(Positions::Last));
        }
        let positions = match self.notation {
            Notation::Dots => Positions::Last,
            Notation::Brackets if spelling.has_dots => return false,
            Notation::Brackets | Notation::Both => Positions::All,
        };
        matches(&self.in_form, &spelling.path(positions))
    }
}
