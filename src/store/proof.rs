//! The store as `verify`, `export` and `prune` see it: every row, as it is stored.

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::{Access, Store, Value};
use crate::audit::verify::prune::Cut;
use crate::audit::verify::{Columns, Listed, Pruned, Row, Source, Standing, Visitor};
use crate::model::{ChainHead, RunId};

const PAGE: u32 = 2000;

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
        let which = only.map_or("CAST(?1 AS text) IS NULL", |_| "run = ?1");
        let query = format!("{}AND {which} ORDER BY id LIMIT ?3", sql!("all_entries"));
        self.within(Access::Snapshot, |store| {
            let mut from = i64::MIN;
            visitor.runs(store.rows(sql!("all_runs"), params![only], |row| {
                if only.is_some() {
                    from = row.get("first_entry")?;
                }
                read_run(row, &dead)
            })?)?;
            loop {
                let visit = |row: &super::Row<'_>| {
                    let entry = read_entry(row)?;
                    let id = entry.id;
                    visitor.row(entry).map(|()| id)
                };
                let page = store.rows(&query, params![only, from, PAGE], visit)?;
                match page
                    .get(PAGE as usize - 1)
                    .and_then(|last| last.checked_add(1))
                {
                    Some(next) => from = next,
                    None => return Ok(()),
                }
            }
        })
    }

    /// Returns how many entries it removed.
    pub fn prune_run(&self, cut: &Cut, signature: &[u8]) -> Result<u64> {
        let ChainHead { seq, hash } = cut.head;
        let removed = self.change(
            sql!("prune_entries"),
            params![cut.run, seq as i64, cut.through, cut.after],
        )?;
        // Last, since it locks the row that a live run writes in each commit.
        self.set_pruned(
            &cut.run,
            &Pruned {
                seq,
                hash,
                signature: signature.into(),
            },
        )?;
        Ok(removed)
    }

    pub(super) fn set_pruned(&self, run: &RunId, pruned: &Pruned) -> Result<()> {
        self.execute(
            sql!("set_pruned"),
            params![run, pruned.seq as i64, pruned.hash, pruned.signature[..]],
        )
    }

    pub fn prune_holds_and_notes(&self, before: Timestamp) -> Result<()> {
        self.execute(sql!("prune_holds"), params![before])?;
        self.execute(sql!("prune_notes"), params![before])
    }
}

fn read_run(row: &super::Row<'_>, dead: &[RunId]) -> Result<Listed> {
    let id = row.get("id")?;
    let standing = match (row.get::<Option<i64>>("ended")?, row.get("crashed")?) {
        (Some(_), false) => Standing::Closed,
        (None, _) if !dead.contains(&id) => Standing::Live,
        _ => Standing::Crashed,
    };
    let pruned = |seq| {
        anyhow::Ok(Pruned {
            seq,
            hash: row.get("pruned_hash")?,
            signature: row.get("pruned_signature")?,
        })
    };
    Ok(Listed {
        id,
        standing,
        entries: row.get::<i64>("seq")? as u64,
        pruned: row
            .get::<Option<u64>>("pruned_seq")?
            .map(pruned)
            .transpose()?,
    })
}

/// A value of the wrong type is read as an empty one, which the checks then fail.
fn read_entry<'a>(row: &super::Row<'a>) -> Result<Row<'a>> {
    let &[
        _,
        body,
        hash,
        signature,
        run,
        seq,
        task,
        host,
        tier,
        decision,
        outcome,
        request,
    ] = row.values
    else {
        bail!("the store's table of entries is damaged");
    };
    let text = |value: Value<'a>| value.text().unwrap_or_default();
    Ok(Row {
        id: row.get("id")?,
        body: text(body),
        hash: hash.bytes().unwrap_or_default(),
        signature: signature.bytes(),
        columns: Some(Columns {
            run: text(run),
            seq: seq.int().unwrap_or(0) as u64,
            search: [task, host, tier, decision].map(text),
            outcome: text(outcome),
            request: request.int().map(|number| number as u64),
        }),
    })
}
