//! What there is to verify: a list of runs and then every entry, from a store or from a bundle.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::{Record, RunId, words};

pub(crate) trait Source {
    fn walk(&self, visitor: &mut dyn Visitor) -> Result<()>;
}

pub(crate) trait Visitor {
    fn runs(&mut self, runs: Vec<Listed>) -> Result<()>;
    fn row(&mut self, row: Row<'_>) -> Result<()>;
}

/// What the store says of a run. It is not signed, so it can only add to what must be found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub id: RunId,
    pub standing: Standing,
    pub entries: u64,
    pub pruned: Option<Pruned>,
}

words! {
    Standing {
        Live = "live",
        Closed = "closed",
        Crashed = "crashed",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pruned {
    pub seq: u64,
    #[serde(with = "hex")]
    pub hash: [u8; 32],
    #[serde(with = "hex")]
    pub signature: Vec<u8>,
}

pub(crate) struct Row<'a> {
    pub id: i64,
    pub body: &'a str,
    pub hash: &'a [u8],
    pub signature: Option<&'a [u8]>,
    pub columns: Option<Columns<'a>>,
}

/// The store's copies of parts of an entry. A wrong one would hide the entry from a search.
pub(crate) struct Columns<'a> {
    pub run: &'a str,
    pub seq: u64,
    /// Task, host, tier and decision.
    pub search: [&'a str; 4],
    pub outcome: &'a str,
    pub request: Option<u64>,
}

impl Columns<'_> {
    /// `log` leaves out an entry with no outcome, and a `sending` one with a later one of its request.
    pub fn would_hide(&self, record: &Record) -> bool {
        match record {
            Record::Request { facts, event } => {
                self.outcome != event.outcome.as_str()
                    || self.request.is_some_and(|number| number != facts.request)
            }
            Record::Lost { .. } => self.outcome != "lost",
            _ => self.request.is_some() || !self.outcome.is_empty(),
        }
    }
}
