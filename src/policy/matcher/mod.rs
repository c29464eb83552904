//! One matcher for each key of a rule.

mod condition;
mod glob;
mod host;
mod key;
mod operation;
mod path;
mod segments;
mod spelling;
mod words;

pub(super) use condition::{Condition, Given, Test};
pub(super) use glob::{Case, Glob, fold};
pub(crate) use host::HostPattern;
pub(super) use key::{FieldKey, Name};
pub(super) use operation::OperationNames;
pub(super) use path::PathPattern;
pub(super) use segments::Segments;

#[derive(Debug, thiserror::Error)]
#[error("{cause}; {hint}")]
pub(crate) struct BadPattern {
    pub cause: String,
    pub hint: &'static str,
}

impl BadPattern {
    fn new(cause: impl Into<String>, hint: &'static str) -> Self {
        let cause = cause.into();
        Self { cause, hint }
    }
}
