//! What is wrong with a rule file, where, and what to do about it.

use crate::model::printable;

#[derive(Debug, thiserror::Error)]
#[error("{}: {}\nhint: {}", printable(.place), printable(.cause), printable(.hint))]
pub(crate) struct LoadError {
    /// `FILE:LINE`, or the file alone if no line is to blame.
    place: String,
    cause: String,
    hint: String,
}

impl LoadError {
    pub(super) fn new(place: &str, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            place: place.into(),
            cause: cause.into(),
            hint: hint.into(),
        }
    }
}

/// A `LoadError` that does not know its file yet.
pub(super) struct Problem {
    pub line: usize,
    pub cause: String,
    pub hint: String,
}

impl Problem {
    pub fn new(line: usize, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            line,
            cause: cause.into(),
            hint: hint.into(),
        }
    }

    pub fn with_hint(self, hint: &str) -> Self {
        Self::new(self.line, self.cause, hint)
    }

    pub fn in_file(self, file: &str) -> LoadError {
        LoadError::new(&format!("{file}:{}", self.line), self.cause, self.hint)
    }
}

/// A hint that names the choice that `given` is a typo of, or else lists all choices.
pub(super) fn suggest(given: &str, choices: &[&str]) -> String {
    let given: String = given.chars().take(64).collect();
    let similarity = |choice: &str| strsim::jaro_winkler(&given.to_lowercase(), choice);
    let nearest = (choices.iter()).max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    match nearest {
        Some(nearest) if similarity(nearest) > 0.85 => format!("did you mean `{nearest}`?"),
        _ => format!("use one of `{}`", choices.join("`, `")),
    }
}
