//! `--retain` and `--retain-key`

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::audit::retention::Pruner;
use crate::runner::environment;
use crate::system::StateDir;

const SHORTEST_AGE: Duration = Duration::from_secs(1);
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
    // Mixing up minutes and months would remove months of the ledger.
    let mut units = text.split(|character: char| !character.is_alphabetic());
    ensure!(
        !units.any(|unit| unit.eq_ignore_ascii_case("m")),
        "`m` could be minutes or months; write `min` or `months`"
    );
    let age = humantime::parse_duration(text.trim())?;
    ensure!(
        (SHORTEST_AGE..=LONGEST_AGE).contains(&age),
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
        Pruner::new(age, self.retain_key, state, store).map(Some)
    }
}
