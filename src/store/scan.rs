//! Reads a whole ledger exactly as it is stored, for `verify`, `export`, `import` and `prune`.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::packing::unpack;
use super::{Access, Labels, Row, Store, Value};
use crate::model::{Entry, Record, RunId, TaskId};

const PAGE: u32 = 2000;
const DAMAGED: &str = "the store's table of entries is damaged";

/// A ledger in a store or in a bundle.
pub(crate) trait Source {
    /// Gives the visitor the list of runs, and then every entry in order.
    fn walk(&self, visitor: &mut dyn Visitor) -> Result<()>;
}

pub(crate) trait Visitor {
    fn runs(&mut self, runs: Vec<RunSummary>) -> Result<()>;
    fn entry(&mut self, entry: StoredEntry<'_>) -> Result<()>;
}

/// A row of the table of runs. It is not signed, so `verify` uses it only to find missing entries.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunSummary {
    pub id: RunId,
    #[serde(rename = "standing")]
    pub state: RunState,
    pub entries: u64,
    pub pruned: Option<PruneMark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum RunState {
    Live,
    Closed,
    Crashed,
}

/// The last entry that was pruned from a run, and the signature of whoever pruned it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PruneMark {
    pub seq: u64,
    #[serde(with = "hex")]
    pub hash: [u8; 32],
    #[serde(with = "hex")]
    pub signature: Vec<u8>,
}

pub(crate) struct StoredEntry<'a> {
    pub id: i64,
    pub body: &'a str,
    pub hash: &'a [u8],
    pub signature: Option<&'a [u8]>,
    /// None in a bundle.
    pub columns: Option<Columns<'a>>,
}

/// The store's copies of parts of an entry. A wrong one would hide the entry from a search.
pub(crate) struct Columns<'a> {
    run: &'a str,
    seq: u64,
    /// Task, host, tier, decision and outcome.
    labels: [&'a str; 5],
    request: Option<u64>,
}

impl Columns<'_> {
    pub fn agree_with(&self, entry: &Entry) -> bool {
        let expected = Labels::of(&entry.record);
        let labels = [
            expected.task.as_ref().map(TaskId::as_str),
            expected.host.as_deref(),
            expected.tier,
            expected.decision,
            expected.outcome,
        ];
        // A missing number hides no entry. A wrong one hides another request's `sending` entry.
        let is_own_number = |number| match &entry.record {
            Record::Request { facts, .. } => facts.request == number,
            _ => expected.request == Some(number),
        };
        self.run == entry.run.as_str()
            && self.seq == entry.seq
            && self.labels == labels.map(Option::unwrap_or_default)
            && self.request.is_none_or(is_own_number)
    }
}

/// One run of a store. The cost of reading it does not grow with the rest of the ledger.
pub(crate) struct OneRun<'a>(pub &'a Store, pub RunId);

impl Source for OneRun<'_> {
    fn walk(&self, visitor: &mut dyn Visitor) -> Result<()> {
        self.0.walk_runs(Some(&self.1), visitor)
    }
}

impl Source for Store {
    fn walk(&self, visitor: &mut dyn Visitor) -> Result<()> {
        self.walk_runs(None, visitor)
    }
}

impl Store {
    fn walk_runs(&self, only: Option<&RunId>, visitor: &mut dyn Visitor) -> Result<()> {
        // Read before the snapshot, so that a run that closes meanwhile is not taken for crashed.
        let dead: Vec<_> = self.dead_runs()?.into_iter().map(|run| run.id).collect();
        let filter = only.map_or("CAST(?1 AS text) IS NULL", |_| "run = ?1");
        let query = format!("{}AND {filter} ORDER BY id LIMIT ?3", sql!("all_entries"));
        self.within(Access::Snapshot, |store| {
            let mut first = i64::MIN;
            visitor.runs(store.rows(sql!("all_runs"), params![only], |row| {
                if only.is_some() {
                    first = row.get("first_entry")?;
                }
                read_run(row, &dead)
            })?)?;
            let mut next = Some(first);
            while let Some(from) = next {
                let ids: Vec<i64> = store.rows(&query, params![only, from, PAGE], |row| {
                    visit_entry(row, visitor)?;
                    row.get("id")
                })?;
                let last_of_full_page = ids.get(PAGE as usize - 1);
                next = last_of_full_page.and_then(|id| id.checked_add(1));
            }
            Ok(())
        })
    }
}

fn read_run(row: &Row<'_>, dead: &[RunId]) -> Result<RunSummary> {
    let id = row.get("id")?;
    let state = match (row.get::<Option<i64>>("ended")?, row.get("crashed")?) {
        (Some(_), false) => RunState::Closed,
        (None, _) if !dead.contains(&id) => RunState::Live,
        _ => RunState::Crashed,
    };
    let pruned = match row.get("pruned_seq")? {
        Some(seq) => Some(PruneMark {
            seq,
            hash: row.get("pruned_hash")?,
            signature: row.get("pruned_signature")?,
        }),
        None => None,
    };
    Ok(RunSummary {
        id,
        state,
        entries: row.get::<i64>("seq")? as u64,
        pruned,
    })
}

/// A value of the wrong type is read as an empty one, which then fails verification.
fn visit_entry<'a>(row: &Row<'a>, visitor: &mut dyn Visitor) -> Result<()> {
    let &[_id, body, hash, signature, run, seq, ref rest @ ..] = row.values else {
        bail!(DAMAGED);
    };
    let &[task, host, tier, decision, outcome, request] = rest else {
        bail!(DAMAGED);
    };
    let text = |value: Value<'a>| value.text().unwrap_or_default();
    visitor.entry(StoredEntry {
        id: row.get("id")?,
        body: &unpack(text(body), [run, task, host].map(text)),
        hash: hash.bytes().unwrap_or_default(),
        signature: signature.bytes(),
        columns: Some(Columns {
            run: text(run),
            seq: seq.int().unwrap_or(0) as u64,
            labels: [task, host, tier, decision, outcome].map(text),
            request: request.int().map(i64::cast_unsigned),
        }),
    })
}
