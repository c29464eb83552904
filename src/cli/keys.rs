//! `--key` and `writegate keys`: whose signatures count.

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;

use super::StoreArg;
use crate::audit::keys;
use crate::model::PublicKey;
use crate::store::Store;
use crate::system::{StateDir, terminal};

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
    pub given: Vec<String>,
}

impl List {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let known = keys::known(&self.store.open_existing(state)?, state)?;
        if self.json {
            writeln!(stdout(), "{}", terminal::json(&known)?)?;
        } else {
            for known in known {
                writeln!(stdout(), "{}", known.key)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Keys {
    pub fn trusted(&self, state: &StateDir, store: &Store) -> Result<Vec<PublicKey>> {
        keys::trusted(&self.given, state, store)
    }
}
