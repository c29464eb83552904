//! Adding and finding ledger entries.

use anyhow::{Context, Result};

use super::{NewEntry, Store, Value};
use crate::model::{Decision, Entry, Outcome, Record, TaskId, Tier};

#[derive(Clone, Debug, Default)]
pub(crate) struct Search {
    pub task: Option<TaskId>,
    pub host: Option<String>,
    pub tier: Option<Tier>,
    pub decision: Option<Decision>,
    /// Positions in the store, which bound the search and are not included.
    pub after: Option<i64>,
    pub before: Option<i64>,
    pub newest_first: bool,
    /// Every entry as it is stored: also the start and close of runs, and each `sending` entry.
    pub everything: bool,
}

impl Store {
    /// Returns the position of the last.
    pub fn add_entries(&self, entries: &[NewEntry]) -> Result<i64> {
        self.db.add_entries(entries)
    }

    /// Whoever follows the ledger stops here, since an entry may yet appear before a later one.
    pub fn settled(&self) -> Result<i64> {
        self.db.settled()
    }

    /// Up to `limit` entries, each with its position in the store.
    pub fn entries(&self, search: &Search, limit: u32) -> Result<Vec<(i64, Entry)>> {
        let (after, before) = (search.after.unwrap_or(0), search.before.unwrap_or(i64::MAX));
        let (tier, decision) = (
            search.tier.map(Tier::as_str),
            search.decision.map(Decision::as_str),
        );
        let mut query = sql!("entries").to_owned();
        let mut values = vec![
            Value::Int(after),
            Value::Int(before),
            Value::Int(limit.into()),
        ];
        let filters = [
            ("task", search.task.as_ref().map(TaskId::as_str)),
            ("host", search.host.as_deref()),
            ("tier", tier),
            ("decision", decision),
        ];
        for (column, wanted) in filters {
            if let Some(wanted) = wanted {
                values.push(Value::Text(wanted));
                query += &format!("AND {column} = ?{}\n", values.len());
            }
        }
        // A partial index is taken only if the query repeats its condition.
        if search.tier.is_some_and(|tier| tier != Tier::Read) {
            query += "AND tier <> 'read'\n";
        }
        if search
            .decision
            .is_some_and(|decision| decision != Decision::Passed)
        {
            query += "AND decision <> 'passed'\n";
        }
        if !search.everything {
            query += sql!("entries_folded");
        }
        query += if search.newest_first {
            "ORDER BY id DESC LIMIT ?3"
        } else {
            "ORDER BY id LIMIT ?3"
        };
        self.rows(&query, &values, |row| {
            let id = row.get("id")?;
            let mut entry = serde_json::from_str(row.get("body")?)
                .with_context(|| format!("entry {id} of the ledger is damaged"))?;
            if !search.everything {
                self.settle_if_orphaned(&mut entry)?;
            }
            Ok((id, entry))
        })
    }

    /// A run that died while sending will never record the outcome.
    fn settle_if_orphaned(&self, entry: &mut Entry) -> Result<()> {
        if let Record::Request { event, .. } = &mut entry.record
            && event.outcome == Outcome::Sending
            && !self.is_alive(&entry.run)?
        {
            event.outcome = Outcome::Unknown;
        }
        Ok(())
    }
}
