//! The `operations` of a rule.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{BadPattern, Case, Glob, Segments, fold};

/// Names that come from a body's content. A pattern that starts with `*` matches none of them, so
/// that a rule for "any call" does not reach plain requests.
const CONTENT_PREFIXES: [&str; 4] = ["sql:", "xml:", "soap:", "xmlrpc:"];

#[derive(Debug)]
pub(crate) struct OperationNames {
    case: Case,
    /// A rule may list hundreds of plain names, so those are looked up rather than tried in turn.
    plain: HashSet<String>,
    globs: Vec<Segments>,
    /// The positions of the globs that start with `*`.
    open: Vec<usize>,
}

impl OperationNames {
    pub fn new(case: Case) -> Self {
        Self {
            case,
            plain: HashSet::new(),
            globs: Vec::new(),
            open: Vec::new(),
        }
    }

    pub fn add(&mut self, pattern: &str) -> Result<(), BadPattern> {
        if pattern.trim().starts_with('*') {
            self.open.push(self.globs.len());
        }
        match pattern.trim() {
            "" => return Err(BadPattern::new("an empty name", "name it, or remove it")),
            "*" => self.globs.push(Segments::parse("**", b':')?),
            name if Glob::is_plain(name) => {
                self.plain.insert(self.normalise(name).into_owned());
            }
            glob => self.globs.push(Segments::parse(glob, b':')?),
        }
        Ok(())
    }

    pub fn matches(&self, name: &str) -> bool {
        let is_content = CONTENT_PREFIXES.iter().any(|it| name.starts_with(it));
        let matches = |(at, glob): (usize, &Segments)| {
            glob.matches(name, self.case) && !(is_content && self.open.contains(&at))
        };
        self.plain.contains(&*self.normalise(name)) || self.globs.iter().enumerate().any(matches)
    }

    pub fn covers(&self, other: &Self) -> bool {
        let covered =
            |theirs: &Segments| self.globs.iter().any(|own| own.covers(theirs, other.case));
        let is_named = |name: &str| {
            self.plain.contains(&*self.normalise(name))
                || self.matches(name)
                    && Segments::parse(name, b':').is_ok_and(|name| covered(&name))
        };
        (self.case == Case::Folded || other.case == Case::Exact)
            && other.plain().all(is_named)
            && other.globs.iter().all(covered)
    }

    pub fn plain(&self) -> impl Iterator<Item = &str> {
        self.plain.iter().map(String::as_str)
    }

    pub fn globs(&self) -> &[Segments] {
        &self.globs
    }

    fn normalise<'a>(&self, name: &'a str) -> Cow<'a, str> {
        match self.case {
            Case::Exact => Cow::Borrowed(name),
            Case::Folded => fold(name),
        }
    }
}
