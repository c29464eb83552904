//! The `operations` of a rule.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{BadPattern, Case, Glob, Segments, fold};

#[derive(Debug)]
pub(crate) struct OperationNames {
    case: Case,
    /// A rule may list hundreds of plain names, so those are looked up rather than tried in turn.
    plain: HashSet<String>,
    globs: Vec<Segments>,
}

impl OperationNames {
    pub fn new(case: Case) -> Self {
        Self {
            case,
            plain: HashSet::new(),
            globs: Vec::new(),
        }
    }

    pub fn add(&mut self, pattern: &str) -> Result<(), BadPattern> {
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
        self.plain.contains(&*self.normalise(name))
            || self.globs.iter().any(|glob| glob.matches(name, self.case))
    }

    pub fn covers(&self, other: &Self) -> bool {
        let covered =
            |theirs: &Segments| self.globs.iter().any(|own| own.covers(theirs, other.case));
        let is_named = |name: &str| {
            self.plain.contains(&*self.normalise(name))
                || Segments::parse(name, b':').is_ok_and(|name| covered(&name))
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
