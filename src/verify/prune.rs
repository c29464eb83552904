//! Where each run's old entries can be cut off without harm to the proof of the rest.

use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Deserialize;

use super::{Listed, Row, Source, Visitor};
use crate::id::RunId;
use crate::ledger::Head;

/// The run's entries after the one at `after`, its first, and up to the one at `through` can go.
pub(crate) struct Cut {
    pub run: RunId,
    pub after: i64,
    pub through: i64,
    pub head: Head,
}

/// A cut falls between commits, and spares a run's first entry and its last commit.
pub(crate) fn cuts(source: &dyn Source, before: Timestamp) -> Result<Vec<Cut>> {
    let mut finder = Finder {
        before,
        runs: HashMap::new(),
    };
    source.walk(&mut finder)?;
    let cut = |(run, found): (RunId, Found)| {
        found.cut.map(|(through, head)| Cut {
            run,
            after: found.first,
            through,
            head,
        })
    };
    Ok(finder.runs.into_iter().filter_map(cut).collect())
}

struct Finder {
    before: Timestamp,
    runs: HashMap<RunId, Found>,
}

#[derive(Default)]
struct Found {
    first: i64,
    /// The end of the last old commit, which becomes the cut once an entry follows it.
    candidate: Option<(i64, Head)>,
    cut: Option<(i64, Head)>,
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
        let found = self.runs.entry(place.run).or_insert_with(|| Found {
            first: row.id,
            ..Found::default()
        });
        found.cut = found.candidate.take().or(found.cut);
        found.reached_new |= place.ts >= self.before;
        if !found.reached_new && place.seq > 1 && row.signature.is_some() {
            found.candidate = Some((
                row.id,
                Head {
                    seq: place.seq,
                    hash: row.hash.try_into().context("a hash is damaged")?,
                },
            ));
        }
        Ok(())
    }
}
