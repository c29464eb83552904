//! The six tiers.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

/// Mildest first, so that the strictest of several is their `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
// Text forms.
#[derive(Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
        self.into()
    }

    pub fn stops(self) -> bool {
        self >= Self::Irreversible
    }
}
