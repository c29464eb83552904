//! The two ways in which reading can fail.

use crate::model::Uninspectable;

/// Why a body was not read to its end.
pub(super) enum ReadError {
    /// The rules still judge the request. The reason is static so that it cannot quote the content.
    Unreadable(&'static str),
    /// The request is blocked whatever the rules say.
    Refused(Uninspectable),
}

impl ReadError {
    /// The reason why the body is unreadable. A refusal stays an error.
    pub fn reason(self) -> Result<&'static str, Uninspectable> {
        match self {
            Self::Unreadable(reason) => Ok(reason),
            Self::Refused(refusal) => Err(refusal),
        }
    }
}

impl From<Uninspectable> for ReadError {
    fn from(refusal: Uninspectable) -> Self {
        Self::Refused(refusal)
    }
}

/// Refuses a call that could not be read. Without its name, only a milder rule would match it.
pub(super) fn unreadable_call(description: &str, why: &str) -> Uninspectable {
    Uninspectable(format!(
        "the request is {description} that cannot be read: {why}"
    ))
}
