//! The store as `verify`, `export` and `prune` see it: every row, as it is stored.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::params;

use super::Store;
use crate::id::RunId;
use crate::verify::prune::Cut;
use crate::verify::{Columns, Listed, Pruned, Row, Source, Standing, Visitor};

/// One run of a store, which costs no more to verify however long the ledger has grown.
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
        // Asked first: a run that was dead before the snapshot cannot have closed within it.
        let dead: Vec<_> = self.dead_runs()?.into_iter().map(|run| run.id).collect();
        let _snapshot = self.db.unchecked_transaction()?;
        visitor.runs(self.rows(sql!("all_runs"), [only], |row| {
            let id: RunId = row.get("id")?;
            let standing = match (row.get::<_, Option<i64>>("ended")?, row.get("crashed")?) {
                (Some(_), false) => Standing::Closed,
                (None, _) if !dead.contains(&id) => Standing::Live,
                _ => Standing::Crashed,
            };
            let pruned = match row.get::<_, Option<i64>>("pruned_seq")? {
                Some(seq) => Some(Pruned {
                    seq: seq as u64,
                    hash: row.get("pruned_hash")?,
                    signature: row.get("pruned_signature")?,
                }),
                None => None,
            };
            Ok(Listed {
                id,
                standing,
                entries: row.get::<_, i64>("seq")? as u64,
                pruned,
            })
        })?)?;
        let mut statement = self.db.prepare(sql!("all_entries"))?;
        let mut rows = statement.query([only])?;
        while let Some(row) = rows.next()? {
            // A value of the wrong type is read as an empty one, which the checks then fail.
            let text = |column| {
                row.get_ref(column)
                    .ok()
                    .and_then(|value| value.as_str().ok())
                    .unwrap_or_default()
            };
            let bytes = |column| {
                row.get_ref(column)
                    .ok()
                    .and_then(|value| value.as_blob().ok())
            };
            let columns = Columns {
                run: text(4),
                seq: row.get::<_, i64>(5).unwrap_or(0) as u64,
                search: [6, 7, 8, 9].map(text),
                outcome: text(10),
                request: row.get::<_, i64>(11).ok().map(|number| number as u64),
            };
            visitor.row(Row {
                id: row.get(0)?,
                body: text(1),
                hash: bytes(2).unwrap_or_default(),
                signature: bytes(3),
                columns: Some(columns),
            })?;
        }
        Ok(())
    }

    /// The first entry of the newest run.
    pub fn last_run(&self) -> Result<Option<(RunId, [u8; 32])>> {
        Ok(self
            .rows(sql!("last_run"), [], |row| Ok((row.get(0)?, row.get(1)?)))?
            .pop())
    }

    pub fn sign_entry(&self, id: i64, signature: &[u8]) -> Result<()> {
        self.execute(sql!("sign_entry"), params![id, signature])
    }

    /// Returns how many entries it removed.
    pub fn prune_run(&self, cut: &Cut, signature: &[u8]) -> Result<usize> {
        let seq = cut.head.seq as i64;
        self.execute(
            sql!("set_pruned"),
            params![cut.run, seq, cut.head.hash, signature],
        )?;
        Ok(self
            .db
            .prepare_cached(sql!("prune_entries"))?
            .execute(params![cut.run, seq, cut.through, cut.after])?)
    }

    pub fn prune_holds_and_notes(&self, before: Timestamp) -> Result<()> {
        self.execute(sql!("prune_holds"), [before.as_millisecond()])?;
        self.execute(sql!("prune_notes"), [before.as_millisecond()])
    }
}
