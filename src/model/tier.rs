//! The six tiers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Mildest first, so that the strictest of several is their `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Tier {
    #[serde(alias = "read_only")]
    Read,
    Support,
    Write,
    Drop,
    Irreversible,
    Block,
}

impl Tier {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Support => "support",
            Self::Write => "write",
            Self::Drop => "drop",
            Self::Irreversible => "irreversible",
            Self::Block => "block",
        }
    }

    pub fn stops(self) -> bool {
        self >= Self::Irreversible
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
