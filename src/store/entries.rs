//! Adding and finding ledger entries.

use anyhow::{Context, Result};
use rusqlite::{ToSql, params};

use super::Store;
use crate::id::TaskId;
use crate::ledger::{Decision, Entry, Outcome, Record};
use crate::policy::Tier;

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
    /// Returns its position in the store.
    pub fn add_entry(&self, entry: &Entry, body: &str, hash: &[u8]) -> Result<i64> {
        let (run, seq) = (&entry.run, entry.seq as i64);
        let none = rusqlite::types::Null;
        match &entry.record {
            Record::Request { facts, event } => {
                // A read that was answered at once has one entry, and nothing to be joined with.
                let alone = facts.is_plain_read()
                    && event.outcome != Outcome::Sending
                    && !event.follows_sending();
                let request = (!alone).then_some(facts.request as i64);
                let (tier, decision, outcome) = (
                    facts.tier.as_str(),
                    event.decision.as_str(),
                    event.outcome.as_str(),
                );
                let row = params![
                    run, seq, body, hash, request, facts.task, facts.host, tier, decision, outcome
                ];
                self.execute(sql!("add_entry"), row)
            }
            Record::Progress { task, .. } => self.execute(
                sql!("add_entry"),
                params![run, seq, body, hash, none, task, none, none, none, none],
            ),
            other => {
                let outcome = matches!(other, Record::Lost { .. }).then_some("lost");
                self.execute(
                    sql!("add_entry"),
                    params![run, seq, body, hash, none, none, none, none, none, outcome],
                )
            }
        }?;
        Ok(self.db.last_insert_rowid())
    }

    /// Up to `limit` entries, each with its position in the store.
    pub fn entries(&self, search: &Search, limit: u32) -> Result<Vec<(i64, Entry)>> {
        let (after, before) = (search.after.unwrap_or(0), search.before.unwrap_or(i64::MAX));
        let (tier, decision) = (
            search.tier.map(Tier::as_str),
            search.decision.map(Decision::as_str),
        );
        let mut query = sql!("entries").to_owned();
        let mut values: Vec<(&str, &dyn ToSql)> =
            vec![(":after", &after), (":before", &before), (":limit", &limit)];
        let filters: [(bool, &str, &dyn ToSql); 4] = [
            (search.task.is_some(), ":task", &search.task),
            (search.host.is_some(), ":host", &search.host),
            (tier.is_some(), ":tier", &tier),
            (decision.is_some(), ":decision", &decision),
        ];
        for (_, name, value) in filters.into_iter().filter(|(given, ..)| *given) {
            query += &format!("AND {} = {name}\n", &name[1..]);
            values.push((name, value));
        }
        // SQLite takes a partial index only if the query repeats its condition.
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
            "ORDER BY id DESC LIMIT :limit"
        } else {
            "ORDER BY id LIMIT :limit"
        };
        self.rows(&query, &*values, |row| {
            let id = row.get(0)?;
            let mut entry = serde_json::from_str(row.get_ref(1)?.as_str()?)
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
