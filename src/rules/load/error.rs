//! What is wrong with a rule file, where, and what to do about it.

use std::fmt;

use crate::model::printable;

#[derive(Debug)]
pub(crate) struct LoadError {
    /// `FILE:LINE`, or the file alone if no line is to blame.
    place: String,
    cause: String,
    hint: String,
}

impl LoadError {
    pub(super) fn new(place: &str, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        let (place, cause, hint) = (place.to_owned(), cause.into(), hint.into());
        Self { place, cause, hint }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [place, cause, hint] = [&self.place, &self.cause, &self.hint].map(|s| printable(s));
        write!(f, "{place}: {cause}\nhint: {hint}")
    }
}

impl std::error::Error for LoadError {}

/// A `LoadError` that does not know its file yet.
pub(super) struct Problem {
    pub line: usize,
    pub cause: String,
    pub hint: String,
}

impl Problem {
    pub fn new(line: usize, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        let (cause, hint) = (cause.into(), hint.into());
        Self { line, cause, hint }
    }

    pub fn in_file(self, file: &str) -> LoadError {
        LoadError::new(&format!("{file}:{}", self.line), self.cause, self.hint)
    }
}

/// Names the choice that `given` is a slip for, or else all of them.
pub(super) fn suggest(given: &str, choices: &[&str]) -> String {
    let given: String = given.chars().take(64).collect();
    let likeness = |choice: &str| strsim::jaro_winkler(&given.to_lowercase(), choice);
    match choices
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    {
        Some(nearest) if likeness(nearest) > 0.85 => format!("did you mean `{nearest}`?"),
        _ => format!("use one of `{}`", choices.join("`, `")),
    }
}
