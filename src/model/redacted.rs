//! A name and value after redaction.

use serde::{Deserialize, Serialize};

/// A field or header, fit to store and to show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RedactedField {
    pub name: String,
    pub value: String,
    /// Some or all of the value was taken out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// An approver should notice it: a role, a webhook, an amount.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}
