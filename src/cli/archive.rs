//! `writegate export`, `import` and `prune`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;

use super::StoreArg;
use super::keys::Keys;
use crate::audit::bundle::Bundle;
use crate::audit::{archive, prune};
use crate::ledger::Signer;
use crate::system::terminal::say;
use crate::system::{StateDir, time_or_age};

/// Write the whole ledger as a bundle that verifies on another machine
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  writegate export ledger.jsonl\n  writegate verify --bundle ledger.jsonl --key ledger.pub"
)]
pub(super) struct Export {
    /// A new file [default: standard output]
    file: Option<PathBuf>,
    #[command(flatten)]
    store: StoreArg,
}

/// Copy an exported ledger into a store that no gate has used
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  writegate export ledger.jsonl\n  writegate import ledger.jsonl --store postgres://gate@db.example.com/fleet"
)]
pub(super) struct Import {
    /// What `export` wrote
    bundle: PathBuf,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    store: StoreArg,
}

/// Remove old entries, leaving the rest provable
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  writegate prune --before 90d\n  writegate prune --before 2026-01-01T00:00:00Z"
)]
pub(super) struct Prune {
    /// A time with its offset, or an age such as 30d
    #[arg(long, value_name = "TIME|AGE", value_parser = time_or_age)]
    before: Timestamp,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    store: StoreArg,
}

impl Export {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let store = self.store.open_existing(state)?;
        let signer = Signer::open(state)?;
        let entries = archive::export(&store, state, &signer, self.file.as_deref())?;
        let own = signer.public_key();
        if store.keys()?.iter().all(|(key, _)| *key == own) {
            say(format_args!(
                "Exported {entries} entries. Verify them with:\n  writegate verify --bundle FILE --key {own}"
            ));
        } else {
            say(format_args!(
                "Exported {entries} entries, signed by several keys. Verify them with:\n  writegate keys > KEYS\n  writegate verify --bundle FILE --key KEYS"
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Import {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let bundle = Bundle::new(self.bundle, &self.keys.given, state)?;
        let store = self.store.open(state)?;
        let imported = archive::import(&bundle, &store)?;
        let location = store.location();
        Ok(announce(imported.map(|count| {
            format!("Imported {count} entries into {location}.")
        })))
    }
}

impl Prune {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let store = self.store.open_existing(state)?;
        let before = self.before;
        let pruned = prune::prune(&store, state, &self.keys.given, before)?;
        Ok(announce(pruned.map(|count| {
            format!("Pruned {count} entries from before {before:.0}.")
        })))
    }
}

/// Prints what was done, or why it was refused.
fn announce(result: Result<String, String>) -> ExitCode {
    match &result {
        Ok(done) => say(format_args!("{done}")),
        Err(refusal) => say(format_args!("writegate: {refusal}")),
    }
    ExitCode::from(u8::from(result.is_err()))
}
