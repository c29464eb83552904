//! Removes old entries at points where the rest of each chain can still be verified.

use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Deserialize;

use super::keys;
use super::verify::integrity_failure;
use crate::ledger::Signer;
use crate::model::{ChainHead, RunId, Statement};
use crate::store::scan::{RunSummary, Source, StoredEntry, Visitor};
use crate::store::{Cut, Store};
use crate::system::StateDir;

/// How many positions one cut spans at most, so that no gate waits long for its transaction.
const WIDEST: i64 = 20_000;

/// Returns how many entries it removed, or why it refuses to remove any.
pub(crate) fn prune(
    store: &Store,
    state: &StateDir,
    given_keys: &[String],
    before: Timestamp,
) -> Result<Result<u64, String>> {
    let signer = Signer::open(state)?;
    let mut finder = Finder {
        before,
        runs: HashMap::new(),
    };
    // If the ledger is damaged, verification explains that better than this walk's error.
    let walked = store.walk(&mut finder);
    // Pruning signs for what it removes, so it must never hide tampering.
    if let Some(failure) = integrity_failure(store, keys::trusted(given_keys, state, store)?)? {
        return Ok(Err(format!(
            "nothing was pruned, because the ledger does not verify: {failure}"
        )));
    }
    walked?;
    let mut removed = 0;
    for cut in finder.runs.values().flat_map(|run| &run.cuts) {
        removed += store.transaction(|store| {
            store.register_key(signer.public_key())?;
            store.prune_run(cut, signer.sign(&Statement::Pruned(&cut.run, cut.head)))
        })?;
    }
    store.transaction(|store| store.prune_holds_and_notes(before))?;
    Ok(Ok(removed))
}

/// Finds the cuts. Each falls between commits, and spares a run's first entry and its last commit.
struct Finder {
    before: Timestamp,
    runs: HashMap<RunId, RunCuts>,
}

#[derive(Default)]
struct RunCuts {
    /// The position before the commit that is being read.
    before_commit: Option<i64>,
    /// The last old commit, which can go once an entry follows it.
    candidate: Option<Cut>,
    cuts: Vec<Cut>,
    reached_new: bool,
}

#[derive(Deserialize)]
struct EntryHeader {
    ts: Timestamp,
    run: RunId,
    seq: u64,
}

impl Visitor for Finder {
    fn runs(&mut self, _: Vec<RunSummary>) -> Result<()> {
        Ok(())
    }

    fn entry(&mut self, row: StoredEntry<'_>) -> Result<()> {
        let header: EntryHeader = serde_json::from_str(row.body)?;
        let found = self.runs.entry(header.run.clone()).or_default();
        match (found.candidate.take(), found.cuts.last_mut()) {
            (Some(cut), Some(last)) if cut.through.saturating_sub(last.after) <= WIDEST => {
                last.through = cut.through;
                last.head = cut.head;
            }
            (cut, _) => found.cuts.extend(cut),
        }
        found.reached_new |= header.ts >= self.before;
        if found.reached_new || header.seq <= 1 {
            return Ok(());
        }
        let after = *found.before_commit.get_or_insert(row.id.saturating_sub(1));
        if row.signature.is_some() {
            found.before_commit = None;
            found.candidate = Some(Cut {
                run: header.run,
                after,
                through: row.id,
                head: ChainHead {
                    seq: header.seq,
                    hash: row.hash.try_into().context("a hash is damaged")?,
                },
            });
        }
        Ok(())
    }
}
