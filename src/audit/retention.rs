//! `--retain`: prunes old entries in the background, at intervals.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::keys;
use super::prune::prune;
use crate::ledger::Signer;
use crate::store::Store;
use crate::system::metrics::COUNTS;
use crate::system::terminal::say;
use crate::system::{StateDir, diagnostics};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct Pruner {
    age: Duration,
    keys: Vec<String>,
    state: StateDir,
    store_url: Option<String>,
}

impl Pruner {
    /// Reads the keys once, so that a bad one is reported before a gate starts.
    pub fn new(
        age: Duration,
        mut keys: Vec<String>,
        state: &StateDir,
        store_url: Option<String>,
    ) -> Result<Self> {
        if !keys.is_empty() {
            // The state folder's key signs each cut, so the next pass must trust it.
            keys.push(Signer::open(state)?.public_key().to_string());
            keys::given_or_own(&keys, state)?;
        }
        Ok(Self {
            age,
            keys,
            state: state.clone(),
            store_url,
        })
    }

    /// The thread ends with the process. Each cut is a transaction, so none is left half made.
    pub fn start(self) -> Result<()> {
        let repeat = move || loop {
            if let Err(error) = self.prune_once() {
                COUNTS.prune_failures.inc();
                diagnostics::warn(format_args!("--retain: {error:#}"));
            }
            std::thread::sleep((self.age / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        };
        std::thread::Builder::new()
            .name("retain".into())
            .spawn(repeat)?;
        Ok(())
    }

    fn prune_once(&self) -> Result<()> {
        let before = Timestamp::now()
            .checked_sub(self.age)
            .unwrap_or(Timestamp::MIN);
        let store = Store::open_existing(&self.state, self.store_url.as_deref())?;
        let removed =
            prune(&store, &self.state, &self.keys, before)?.map_err(anyhow::Error::msg)?;
        if removed > 0 {
            COUNTS.entries_pruned.inc_by(removed);
            say(format_args!(
                "Pruned {removed} entries from before {before:.0}."
            ));
        }
        Ok(())
    }
}
