//! Adding and finding ledger entries.

use anyhow::{Context, Result};

use super::{NewEntry, Store, Value};
use crate::model::{Decision, Entry, FALLBACK, Outcome, Record, TaskId, Tier};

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

impl Search {
    fn to_sql(&self, limit: u32) -> (String, Vec<Value<'_>>) {
        let mut query = sql!("entries").to_owned();
        let mut values = vec![
            Value::Int(self.after.unwrap_or(0)),
            Value::Int(self.before.unwrap_or(i64::MAX)),
            Value::Int(limit.into()),
        ];
        let filters = [
            ("task", self.task.as_ref().map(TaskId::as_str)),
            ("host", self.host.as_deref()),
            ("tier", self.tier.map(Tier::as_str)),
            ("decision", self.decision.map(Decision::as_str)),
        ];
        for (column, wanted) in filters {
            if let Some(wanted) = wanted {
                values.push(Value::Text(wanted));
                query += &format!("AND {column} = ?{}\n", values.len());
            }
        }
        // A partial index is used only if the query repeats its condition.
        if self.tier.is_some_and(|tier| tier != Tier::Read) {
            query += "AND tier <> 'read'\n";
        }
        if self.decision.is_some_and(|it| it != Decision::Passed) {
            query += "AND decision <> 'passed'\n";
        }
        if !self.everything {
            query += sql!("entries_folded");
        }
        let order = if self.newest_first { "id DESC" } else { "id" };
        (format!("{query}ORDER BY {order} LIMIT ?3"), values)
    }
}

impl Store {
    /// Returns the position of the last entry.
    pub fn add_entries(&self, entries: &[NewEntry]) -> Result<i64> {
        self.db.add_entries(entries)
    }

    /// The position at or before which no entry can still appear. A reader that follows the ledger
    /// must stop there, since gates commit out of order.
    pub fn settled(&self) -> Result<i64> {
        self.db.settled()
    }

    /// Up to `limit` entries, each with its position in the store.
    pub fn entries(&self, search: &Search, limit: u32) -> Result<Vec<(i64, Entry)>> {
        let (query, values) = search.to_sql(limit);
        self.rows(&query, &values, |row| {
            let id = row.get("id")?;
            let mut entry = serde_json::from_str(row.get("body")?)
                .with_context(|| format!("entry {id} of the ledger is damaged"))?;
            if !search.everything {
                self.mark_unknown_if_orphaned(&mut entry)?;
            }
            Ok((id, entry))
        })
    }

    /// The recent requests that no rule named, newest first.
    pub fn blocked_by_fallback(&self) -> Result<Vec<Entry>> {
        self.rows(sql!("blocked_by_fallback"), params![FALLBACK], |row| {
            Ok(serde_json::from_str(row.get("body")?)?)
        })
    }

    /// A run that died while sending will never record the outcome.
    fn mark_unknown_if_orphaned(&self, entry: &mut Entry) -> Result<()> {
        if let Record::Request { event, .. } = &mut entry.record
            && event.outcome == Outcome::Sending
            && !self.is_alive(&entry.run)?
        {
            event.outcome = Outcome::Unknown;
        }
        Ok(())
    }
}
