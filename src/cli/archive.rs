//! `writegate export`, `import` and `prune`

use std::io::{BufWriter, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::StoreArg;
use super::keys::Keys;
use crate::audit::verify::{self, Question, Source, bundle, prune};
use crate::ledger::{Signer, recover};
use crate::model::{Claim, PublicKey, printable};
use crate::system::StateDir;
use crate::system::terminal::say;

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
    #[arg(long, value_name = "TIME|AGE", value_parser = moment)]
    pub before: Timestamp,
    #[command(flatten)]
    pub keys: Keys,
    #[command(flatten)]
    pub store: StoreArg,
}

pub(super) fn moment(text: &str) -> Result<Timestamp, String> {
    let ago = || {
        Timestamp::now()
            .checked_sub(humantime::parse_duration(text).ok()?)
            .ok()
    };
    text.parse().ok().or_else(ago).ok_or_else(|| {
        "write a time with its offset, such as 2026-01-31T09:00:00Z, or an age such as 2h".into()
    })
}

impl Export {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let (store, signer) = (self.store.open_existing(state)?, Signer::open(state)?);
        // A bundle that lacked them would pass for the whole ledger.
        ensure!(
            recover(&store, state)?.is_empty(),
            "nothing was exported, because a gate's last entries could not be added first"
        );
        let entries = match &self.file {
            None => bundle::export(&store, &signer, BufWriter::new(stdout().lock()))?,
            Some(path) => {
                let write = || {
                    let draft = tempfile::NamedTempFile::new_in(
                        std::path::absolute(path)?
                            .parent()
                            .unwrap_or(Path::new("/")),
                    )?;
                    let entries = bundle::export(&store, &signer, BufWriter::new(&draft))?;
                    draft.as_file().sync_all()?;
                    draft
                        .persist_noclobber(path)
                        .map_err(|failed| failed.error)?;
                    anyhow::Ok(entries)
                };
                write().with_context(|| format!("cannot write {}", path.display()))?
            }
        };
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
        let bundle = self.keys.bundle(self.bundle, state)?;
        let store = self.store.open(state)?;
        if let Some(flaw) = flaw(&bundle, bundle.keys.clone())? {
            say(format_args!(
                "writegate: nothing was imported, because the bundle does not verify: {flaw}"
            ));
            return Ok(ExitCode::FAILURE);
        }
        let entries = store.import(&bundle, &bundle.keys)?;
        say(format_args!(
            "Imported {entries} entries into {}.",
            store.location()
        ));
        Ok(ExitCode::SUCCESS)
    }
}

/// The first check that fails, a lack of traffic aside.
fn flaw(source: &dyn Source, keys: Vec<PublicKey>) -> Result<Option<String>> {
    let findings = verify::verify(
        source,
        &Question {
            keys,
            ..Question::default()
        },
        &mut |_| {},
    )?;
    let mut checks = findings
        .checks
        .iter()
        .filter(|check| check.name != "traffic");
    let failure = checks.find_map(|check| check.failure.as_ref());
    Ok(failure.map(|failure| printable(&failure.to_string()).to_string()))
}

impl Prune {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        match self.prune(state)? {
            Ok(removed) => {
                say(format_args!(
                    "Pruned {removed} entries from before {:.0}.",
                    self.before
                ));
                Ok(ExitCode::SUCCESS)
            }
            Err(refusal) => {
                say(format_args!("writegate: {refusal}"));
                Ok(ExitCode::FAILURE)
            }
        }
    }

    /// How many entries went, or why none may.
    pub fn prune(&self, state: &StateDir) -> Result<Result<u64, String>> {
        let (store, signer) = (self.store.open_existing(state)?, Signer::open(state)?);
        let cuts = prune::cuts(&store, self.before);
        // Pruning signs for what it removes, so it must never bury tampering.
        if let Some(flaw) = flaw(&store, self.keys.trusted(state, &store)?)? {
            return Ok(Err(format!(
                "nothing was pruned, because the ledger does not verify: {flaw}"
            )));
        }
        let mut removed = 0;
        for cut in cuts? {
            removed += store.transaction(|store| {
                store.register_key(signer.public_key())?;
                store.prune_run(&cut, &signer.sign(&Claim::Pruned(&cut.run, cut.head)))
            })?;
        }
        store.transaction(|store| store.prune_holds_and_notes(self.before))?;
        Ok(Ok(removed))
    }
}
