//! Ed25519 signatures over a chain's head.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};

use crate::model::{PUBLIC_FILE, PublicKey, Statement};
use crate::store::{Run, Store};
use crate::system::{StateDir, diagnostics};

const PRIVATE_FILE: &str = "ledger.key";

#[derive(Clone)]
pub(crate) struct Signer(Arc<Ed25519KeyPair>);

impl Signer {
    /// Makes the key on first use.
    pub fn open(state: &StateDir) -> Result<Self> {
        let text = state.read_or_create(PRIVATE_FILE, || {
            let key = Ed25519KeyPair::generate()?.to_pkcs8v1()?;
            Ok(pem::encode(&pem::Pem::new("PRIVATE KEY", key.as_ref())))
        })?;
        let pem = pem::parse(text).ok();
        let Some(key) = pem.and_then(|pem| Ed25519KeyPair::from_pkcs8(pem.contents()).ok()) else {
            let path = state.join(PRIVATE_FILE);
            bail!("{} is not an Ed25519 key in PEM", path.display());
        };
        let signer = Self(Arc::new(key));
        let public: PublicKey = state
            .read_or_create(PUBLIC_FILE, || Ok(format!("{}\n", signer.public_key())))?
            .parse()?;
        ensure!(
            public == signer.public_key(),
            "{PUBLIC_FILE} and {PRIVATE_FILE} in {} do not match; restore the key, or move {PUBLIC_FILE} aside and give it to `verify --key` for the older runs",
            state.path().display()
        );
        Ok(signer)
    }

    /// Like `open`, for recording what a person does. Warns if the key is new to the store.
    pub fn for_actions(store: &Store, state: &StateDir) -> Result<Self> {
        let signer = Self::open(state)?;
        let own = signer.public_key();
        let known = store.keys()?;
        if !known.is_empty() && known.iter().all(|(key, _)| *key != own) {
            diagnostics::warn(format_args!(
                "this is recorded under {own}, a key that is new to the store; `verify` calls it unproven unless it trusts that key"
            ));
        }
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

    pub fn sign(&self, statement: &Statement<'_>) -> Vec<u8> {
        self.0.sign(statement.text().as_bytes()).as_ref().to_vec()
    }
}

/// The live runs on this machine. In a shared store, those that sign with this state folder's key.
pub(crate) fn local_runs(store: &Store, state: &StateDir) -> Result<Vec<Run>> {
    let mut runs = store.live_runs()?;
    if store.location().file().is_none() {
        let own = store.runs_signed_with(Signer::open(state)?.public_key())?;
        runs.retain(|run| own.contains(&run.id));
    }
    Ok(runs)
}
