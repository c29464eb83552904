//! Which public keys are trusted. `given` is what `--key` named: keys, or files of keys.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use crate::model::{PUBLIC_FILE, PublicKey};
use crate::store::Store;
use crate::system::StateDir;

#[derive(Serialize)]
pub(crate) struct KnownKey {
    pub key: PublicKey,
    /// When it first signed in the store, if it has.
    pub added: Option<Timestamp>,
}

/// The keys that have signed in the store, and then the state folder's own if it has not.
pub(crate) fn known(store: &Store, state: &StateDir) -> Result<Vec<KnownKey>> {
    let mut known = Vec::new();
    for (key, added) in store.keys()? {
        let added = Some(added);
        known.push(KnownKey { key, added });
    }
    for key in own(state)? {
        if known.iter().all(|other| other.key != key) {
            known.push(KnownKey { key, added: None });
        }
    }
    Ok(known)
}

/// The given keys. With none given, the state folder's own and those that a shared store lists.
pub(crate) fn trusted(given: &[String], state: &StateDir, store: &Store) -> Result<Vec<PublicKey>> {
    let mut keys = given_or_own(given, state)?;
    if given.is_empty() {
        keys.extend(store.fleet_keys()?);
    }
    Ok(keys)
}

pub(super) fn given_or_own(given: &[String], state: &StateDir) -> Result<Vec<PublicKey>> {
    if given.is_empty() {
        return own(state);
    }
    let mut keys = Vec::new();
    for text in given {
        if text.trim().to_ascii_lowercase().starts_with("ed25519:") {
            keys.push(text.parse()?);
        } else {
            keys.extend(read_file(text.as_ref())?);
        }
    }
    Ok(keys)
}

fn own(state: &StateDir) -> Result<Vec<PublicKey>> {
    let file = state.join(PUBLIC_FILE);
    if !file.exists() {
        return Ok(Vec::new());
    }
    read_file(&file)
}

fn read_file(path: &Path) -> Result<Vec<PublicKey>> {
    let name = path.display();
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read the key {name}"))?;
    let mut keys = Vec::new();
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        if !line.trim().is_empty() {
            keys.push(line.parse().with_context(|| format!("{name}:{number}"))?);
        }
    }
    ensure!(!keys.is_empty(), "{name} holds no key");
    Ok(keys)
}
