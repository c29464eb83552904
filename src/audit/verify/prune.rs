//! Where each run's old entries can be cut off without harm to the proof of the rest.

use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Deserialize;

use super::{Listed, Row, Source, Visitor};
use crate::model::{ChainHead, RunId};

/// How many positions one cut spans at most, so that no gate waits long for its transaction.
const WIDEST: i64 = 20_000;

/// The run's entries after position `after` and up to `through` can go, once its earlier cuts have.
pub(crate) struct Cut {
    pub run: RunId,
    pub after: i64,
    pub through: i64,
    pub head: ChainHead,
}

/// A cut falls between commits, and spares a run's first entry and its last commit.
pub(crate) fn cuts(source: &dyn Source, before: Timestamp) -> Result<Vec<Cut>> {
    let mut finder = Finder {
        before,
        runs: HashMap::new(),
    };
    source.walk(&mut finder)?;
    Ok(finder
        .runs
        .into_values()
        .flat_map(|found| found.cuts)
        .collect())
}

struct Finder {
    before: Timestamp,
    runs: HashMap<RunId, Found>,
}

#[derive(Default)]
struct Found {
    /// The position before the commit that is being read.
    before_commit: Option<i64>,
    /// The last old commit, which can go once an entry follows it.
    candidate: Option<Cut>,
    cuts: Vec<Cut>,
    reached_new: bool,
}

#[derive(Deserialize)]
struct Place {
    ts: Timestamp,
    run: RunId,
    seq: u64,
}

impl Visitor for Finder {
    fn runs(&mut self, _: Vec<Listed>) -> Result<()> {
        Ok(())
    }

    fn row(&mut self, row: Row<'_>) -> Result<()> {
        let place: Place = serde_json::from_str(row.body)?;
        let found = self.runs.entry(place.run.clone()).or_default();
        match (found.candidate.take(), found.cuts.last_mut()) {
            (Some(cut), Some(last)) if cut.through.saturating_sub(last.after) <= WIDEST => {
                (last.through, last.head) = (cut.through, cut.head);
            }
            (cut, _) => found.cuts.extend(cut),
        }
        found.reached_new |= place.ts >= self.before;
        if found.reached_new || place.seq <= 1 {
            return Ok(());
        }
        let after = *found.before_commit.get_or_insert(row.id.saturating_sub(1));
        if row.signature.is_some() {
            found.before_commit = None;
            found.candidate = Some(Cut {
                run: place.run,
                after,
                through: row.id,
                head: ChainHead {
                    seq: place.seq,
                    hash: row.hash.try_into().context("a hash is damaged")?,
                },
            });
        }
        Ok(())
    }
}
