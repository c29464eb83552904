//! The parts of a held request that an approver can ask to see unmasked.

use serde::{Deserialize, Serialize};

/// `operation` is the `index` of an operation on the card, and `name` a field's name there.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "place", rename_all = "snake_case")]
pub(crate) enum RevealTarget {
    Url,
    Body,
    Header { name: String },
    Query { operation: usize, name: String },
    Field { operation: usize, name: String },
}

impl std::fmt::Display for RevealTarget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Url => write!(f, "the URL"),
            Self::Body => write!(f, "the body"),
            Self::Header { name } => write!(f, "the header {name:.200}"),
            Self::Query { name, .. } | Self::Field { name, .. } => {
                write!(f, "the field {name:.200}")
            }
        }
    }
}
