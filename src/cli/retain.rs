//! `--retain`: `writegate prune`, again and again.

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::StoreArg;
use super::archive::Prune;
use super::keys::Keys;
use crate::ledger::Signer;
use crate::runner::environment;
use crate::system::metrics::COUNTS;
use crate::system::terminal::say;
use crate::system::{StateDir, diagnostics};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 60 * 60);
const LONGEST_AGE: Duration = Duration::from_secs(1000 * 366 * 24 * 60 * 60);

#[derive(clap::Args)]
pub(super) struct Retention {
    /// Prune entries, ended holds and notes once they are this old, such as 90d [default: keep all]
    #[arg(long, value_name = "AGE", env = "WRITEGATE_RETAIN", value_parser = age)]
    retain: Option<Duration>,
    /// Also trust runs signed by this public key, or by those in this file, when pruning; may be repeated
    #[arg(long, value_name = "KEY|FILE", requires = "retain")]
    retain_key: Vec<String>,
}

fn age(text: &str) -> Result<Duration> {
    // A slip between the two would remove months of the ledger.
    let mut units = text.split(|character: char| !character.is_alphabetic());
    ensure!(
        !units.any(|unit| unit.eq_ignore_ascii_case("m")),
        "`m` could be minutes or months; write `min` or `months`"
    );
    let age = humantime::parse_duration(text.trim())?;
    ensure!(
        (SHORTEST_PAUSE..=LONGEST_AGE).contains(&age),
        "write an age from a second to 1000 years; to keep everything, leave --retain out"
    );
    Ok(age)
}

impl Retention {
    /// Finds bad input before a gate starts a run that it would leave unclosed.
    pub fn check(self, state: &StateDir, store: Option<String>) -> Result<Option<Pruner>> {
        let Some(age) = self.retain else {
            return Ok(None);
        };
        ensure!(
            std::env::var_os(environment::RUN).is_none(),
            "--retain is for a person, and does not work inside `writegate run`"
        );
        let mut keys = Keys::default();
        if !self.retain_key.is_empty() {
            // This key signs each cut, so the next pass must trust it.
            keys.keys = vec![Signer::open(state)?.public_key().to_string()];
            keys.keys.extend(self.retain_key);
            keys.given_or_own(state)?;
        }
        let job = Prune {
            before: Timestamp::MIN,
            keys,
            store: StoreArg { store },
        };
        let state = state.clone();
        Ok(Some(Pruner { age, job, state }))
    }
}

pub(super) struct Pruner {
    age: Duration,
    job: Prune,
    state: StateDir,
}

impl Pruner {
    /// The thread ends with the process. Each cut is a transaction, so none is left half made.
    pub fn start(mut self) -> Result<()> {
        let repeat = move || loop {
            let before = Timestamp::now().checked_sub(self.age);
            self.job.before = before.unwrap_or(Timestamp::MIN);
            prune_once(&self.job, &self.state);
            std::thread::sleep((self.age / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        };
        std::thread::Builder::new()
            .name("retain".into())
            .spawn(repeat)?;
        Ok(())
    }
}

fn prune_once(job: &Prune, state: &StateDir) {
    let pruned = job.prune(state);
    match pruned.unwrap_or_else(|error| Err(format!("{error:#}"))) {
        Ok(0) => {}
        Ok(removed) => {
            COUNTS.entries_pruned.inc_by(removed);
            say(format_args!(
                "Pruned {removed} entries from before {:.0}.",
                job.before
            ));
        }
        Err(why) => {
            COUNTS.prune_failures.inc();
            diagnostics::warn(format_args!("--retain: {why}"));
        }
    }
}
