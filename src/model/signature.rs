//! The statements that are signed in the ledger, and the public key that checks them.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use super::{ChainHead, RunId};

pub(crate) const PUBLIC_FILE: &str = "ledger.pub";
const PREFIX: &str = "ed25519:";

/// What is signed. Each kind has its own prefix, so that a signature of one cannot serve for
/// another.
pub(crate) enum Statement<'a> {
    /// The run's chain up to here.
    Checkpoint(&'a RunId, ChainHead),
    /// The run's entries after its first and up to here were removed on purpose.
    Pruned(&'a RunId, ChainHead),
    /// A bundle whose lines have this SHA-256.
    Bundle(&'a [u8]),
}

impl Statement<'_> {
    pub fn text(&self) -> String {
        let position = |head: &ChainHead| format!("{} {}", head.seq, hex::encode(head.hash));
        match self {
            Self::Checkpoint(run, head) => format!("writegate checkpoint {run} {}", position(head)),
            Self::Pruned(run, head) => format!("writegate pruned {run} {}", position(head)),
            Self::Bundle(digest) => format!("writegate bundle {}", hex::encode(digest)),
        }
    }
}

/// Written as `ed25519:` and 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct PublicKey(pub [u8; 32]);

impl PublicKey {
    pub fn has_signed(&self, statement: &Statement<'_>, signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, self.0)
            .verify(statement.text().as_bytes(), signature)
            .is_ok()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", hex::encode(self.0))
    }
}

impl FromStr for PublicKey {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text
            .trim_start_matches('\u{feff}')
            .trim()
            .to_ascii_lowercase();
        let key = text
            .strip_prefix(PREFIX)
            .and_then(|digits| hex::FromHex::from_hex(digits).ok());
        key.map(Self).with_context(|| {
            format!("a public key is `{PREFIX}` and 64 hex digits, as in {PUBLIC_FILE}")
        })
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for PublicKey {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
