//! One matcher for each key of a rule, and `RequestMatcher`, which combines them.

mod cause;
mod condition;
mod fragments;
mod glob;
mod host;
mod key;
mod operation;
mod path;
mod request;
mod segments;
mod spelling;
mod words;

pub(crate) use condition::{Condition, Param, Test};
pub(crate) use fragments::rarest;
pub(crate) use glob::{ANY_ID, Case, Glob, fold};
pub(crate) use host::HostPattern;
pub(crate) use key::{FieldKey, Name};
pub(crate) use operation::OperationNames;
pub(crate) use path::{PathPattern, WildcardTest};
pub(crate) use request::{MatchResult, Mode, RequestMatcher};
pub(crate) use segments::Segments;
pub(crate) use words::{Place, Words, spaced};

#[derive(Debug, thiserror::Error)]
#[error("{cause}; {hint}")]
pub(crate) struct BadPattern {
    pub cause: String,
    pub hint: &'static str,
}

impl BadPattern {
    pub fn new(cause: impl Into<String>, hint: &'static str) -> Self {
        let cause = cause.into();
        Self { cause, hint }
    }
}
