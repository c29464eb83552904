//! The ids of runs, holds and tasks, and random bytes.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub(crate) struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id!(
    /// One gate process, from its start to its end.
    RunId
);
id!(HoldId);
id!(TaskId);

impl RunId {
    pub fn random() -> Self {
        Self(random_hex::<6>().into())
    }
}

impl HoldId {
    /// Random, so that a mistyped id names no other hold.
    pub fn random() -> Self {
        Self(random_hex::<5>().into())
    }
}

impl Default for TaskId {
    fn default() -> Self {
        Self::from("default")
    }
}

pub(crate) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("AWS-LC aborts rather than fail to give randomness");
    bytes
}

pub(crate) fn random_hex<const BYTES: usize>() -> String {
    hex::encode(random_bytes::<BYTES>())
}
