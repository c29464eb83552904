//! Ed25519 signatures over a chain's head.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result};
use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use super::Head;
use crate::id::RunId;
use crate::state::StateDir;

const PRIVATE_FILE: &str = "ledger.key";
pub(crate) const PUBLIC_FILE: &str = "ledger.pub";
const PREFIX: &str = "ed25519:";

/// What a signature vouches for. Each kind has its own words, so that none passes for another.
pub(crate) enum Claim<'a> {
    /// The run's chain up to here.
    Checkpoint(&'a RunId, Head),
    /// The run's entries after its first and up to here were removed on purpose.
    Pruned(&'a RunId, Head),
    /// A bundle whose lines have this SHA-256.
    Bundle(&'a [u8]),
}

impl Claim<'_> {
    fn text(&self) -> String {
        match self {
            Self::Checkpoint(run, head) => format!(
                "writegate checkpoint {run} {} {}",
                head.seq,
                hex::encode(head.hash)
            ),
            Self::Pruned(run, head) => format!(
                "writegate pruned {run} {} {}",
                head.seq,
                hex::encode(head.hash)
            ),
            Self::Bundle(digest) => format!("writegate bundle {}", hex::encode(digest)),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Signer(Arc<Ed25519KeyPair>);

impl Signer {
    /// Makes the key on first use.
    pub fn open(state: &StateDir) -> Result<Self> {
        let make = || {
            Ok(pem::encode(&pem::Pem::new(
                "PRIVATE KEY",
                Ed25519KeyPair::generate()?.to_pkcs8v1()?.as_ref(),
            )))
        };
        let text = state.read_or_create(PRIVATE_FILE, make)?;
        let key = pem::parse(text)
            .ok()
            .and_then(|pem| Ed25519KeyPair::from_pkcs8(pem.contents()).ok());
        let signer = Self(Arc::new(key.with_context(|| {
            format!(
                "{} is not an Ed25519 key in PEM",
                state.join(PRIVATE_FILE).display()
            )
        })?));
        let public: PublicKey = state
            .read_or_create(PUBLIC_FILE, || Ok(format!("{}\n", signer.public_key())))?
            .parse()?;
        anyhow::ensure!(
            public == signer.public_key(),
            "{PUBLIC_FILE} and {PRIVATE_FILE} in {} do not match; restore the key, or move {PUBLIC_FILE} aside and give it to `verify --key` for the older runs",
            state.path().display()
        );
        Ok(signer)
    }

    #[cfg(test)]
    pub fn ephemeral() -> Self {
        Self(Arc::new(Ed25519KeyPair::generate().unwrap()))
    }

    pub fn public_key(&self) -> PublicKey {
        let mut key = [0; 32];
        key.copy_from_slice(self.0.public_key().as_ref());
        PublicKey(key)
    }

    pub fn sign(&self, claim: &Claim<'_>) -> Vec<u8> {
        self.0.sign(claim.text().as_bytes()).as_ref().to_vec()
    }
}

/// Written as `ed25519:` and 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct PublicKey([u8; 32]);

impl PublicKey {
    pub fn signed(&self, claim: &Claim<'_>, signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, self.0)
            .verify(claim.text().as_bytes(), signature)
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
