//! `--key` and `writegate keys`: whose signatures count.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::StoreArg;
use crate::audit::verify::bundle::Bundle;
use crate::ledger::Signer;
use crate::model::{PUBLIC_FILE, PublicKey};
use crate::store::Store;
use crate::system::terminal::{self, say};
use crate::system::{StateDir, diagnostics};

/// List the public keys that have signed in the store, and this state folder's own
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  writegate keys > fleet.pub\n  writegate verify --key fleet.pub"
)]
pub(super) struct List {
    /// With the time when each was first used
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

#[derive(clap::Args, Default)]
pub(super) struct Keys {
    /// Trust only runs signed by this public key, or by those in this file; may be repeated [default: ledger.pub in the state folder, and the keys that a PostgreSQL store lists]
    #[arg(long = "key", value_name = "KEY|FILE")]
    pub keys: Vec<String>,
}

impl List {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let registered = self.store.open_existing(state)?.keys()?;
        let mut keys: Vec<_> = registered
            .into_iter()
            .map(|(key, added)| (key, Some(added)))
            .collect();
        for own in own(state)? {
            if keys.iter().all(|(key, _)| *key != own) {
                keys.push((own, None));
            }
        }
        if self.json {
            let keys = keys
                .iter()
                .map(|(key, added)| json!({"key": key, "added": added}));
            writeln!(stdout(), "{}", terminal::json(&keys.collect::<Vec<_>>())?)?;
        } else {
            keys.iter()
                .try_for_each(|(key, _)| writeln!(stdout(), "{key}"))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Keys {
    pub fn trusted(&self, state: &StateDir, store: &Store) -> Result<Vec<PublicKey>> {
        let mut keys = self.given_or_own(state)?;
        if self.keys.is_empty() {
            keys.extend(store.fleet_keys()?);
        }
        Ok(keys)
    }

    pub fn say_if_unpinned(&self, store: &Store) {
        if self.keys.is_empty() && store.location().file().is_none() {
            say(format_args!(
                "Trusting every key that the store lists, to which whoever can write to it can add. --key pins them."
            ));
        }
    }

    pub fn bundle(&self, path: PathBuf, state: &StateDir) -> Result<Bundle> {
        let keys = self.given_or_own(state)?;
        ensure!(
            !keys.is_empty(),
            "a bundle proves nothing without its signer's public key; give that gate's {PUBLIC_FILE} with --key"
        );
        Ok(Bundle { path, keys })
    }

    pub fn given_or_own(&self, state: &StateDir) -> Result<Vec<PublicKey>> {
        if self.keys.is_empty() {
            return own(state);
        }
        let read = |key: &String| {
            if key.trim().to_ascii_lowercase().starts_with("ed25519:") {
                Ok(vec![key.parse()?])
            } else {
                read_keys(key.as_ref())
            }
        };
        Ok(self
            .keys
            .iter()
            .map(read)
            .collect::<Result<Vec<_>>>()?
            .concat())
    }
}

/// The key for recording what a person does, with a warning if the ledger's readers may not know it.
pub(super) fn signer_for(store: &Store, state: &StateDir) -> Result<Signer> {
    let signer = Signer::open(state)?;
    let own = signer.public_key();
    let known = store.keys()?;
    if !known.is_empty() && known.iter().all(|(key, _)| *key != own) {
        diagnostics::warn(format_args!(
            "this is recorded under {own}, a key that is new to the store; `verify --key` will need it too"
        ));
    }
    Ok(signer)
}

fn own(state: &StateDir) -> Result<Vec<PublicKey>> {
    let file = state.join(PUBLIC_FILE);
    if file.exists() {
        read_keys(&file)
    } else {
        Ok(Vec::new())
    }
}

fn read_keys(path: &Path) -> Result<Vec<PublicKey>> {
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read the key {}", path.display()))?;
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty());
    let keys = lines
        .map(|(line, number)| {
            line.parse()
                .with_context(|| format!("{}:{number}", path.display()))
        })
        .collect::<Result<Vec<_>>>()?;
    ensure!(!keys.is_empty(), "{} holds no key", path.display());
    Ok(keys)
}
