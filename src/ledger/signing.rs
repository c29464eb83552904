//! Ed25519 signatures over a chain's head.

use std::sync::Arc;

use anyhow::{Context, Result};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};

use crate::model::{Claim, PUBLIC_FILE, PublicKey};
use crate::system::StateDir;

const PRIVATE_FILE: &str = "ledger.key";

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
