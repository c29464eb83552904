//! Copying a ledger into an empty store, with its positions, hashes and signatures as they are.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::scan::{RunSummary, Source, StoredEntry, Visitor};
use super::{Labels, NewEntry, Store};
use crate::model::{ChainHead, Entry, PublicKey, Record, RunId};

const ENTRIES_AT_ONCE: usize = 500;

impl Store {
    /// Imports in one transaction. Returns how many entries it added.
    pub fn import(&self, source: &dyn Source, keys: &[PublicKey]) -> Result<u64> {
        self.transaction(|store| {
            ensure!(
                store.last_run()?.is_none(),
                "{} already has a ledger; import into a store that no gate has used, since each run names the one before it",
                store.location
            );
            let mut import = Import {
                store,
                listed: Vec::new(),
                ends: HashMap::new(),
                unwritten: Vec::new(),
                added: 0,
            };
            source.walk(&mut import)?;
            keys.iter().try_for_each(|key| store.register_key(*key))?;
            import.finish()
        })
    }
}

struct Import<'a> {
    store: &'a Store,
    listed: Vec<RunSummary>,
    ends: HashMap<RunId, RunEnd>,
    unwritten: Vec<NewEntry>,
    added: u64,
}

struct RunEnd {
    head: ChainHead,
    ts: Timestamp,
    closed: bool,
}

impl Visitor for Import<'_> {
    fn runs(&mut self, runs: Vec<RunSummary>) -> Result<()> {
        self.listed = runs;
        Ok(())
    }

    fn entry(&mut self, row: StoredEntry<'_>) -> Result<()> {
        let entry: Entry = serde_json::from_str(row.body)?;
        let head = ChainHead {
            seq: entry.seq,
            hash: row.hash.try_into().context("a hash is damaged")?,
        };
        if let Record::Start(start) = &entry.record {
            self.store.add_run(&entry.run, start, entry.ts)?;
            self.store.set_head(&entry.run, head, row.id, None)?;
        }
        let end = RunEnd {
            head,
            ts: entry.ts,
            closed: matches!(entry.record, Record::Close),
        };
        self.ends.insert(entry.run.clone(), end);
        self.unwritten.push(NewEntry {
            id: Some(row.id),
            labels: Labels::of(&entry.record),
            run: entry.run,
            body: row.body.into(),
            head,
            signature: row.signature.map(Vec::from),
        });
        if self.unwritten.len() >= ENTRIES_AT_ONCE {
            self.flush()?;
        }
        Ok(())
    }
}

impl Import<'_> {
    fn flush(&mut self) -> Result<()> {
        self.store.add_entries(&self.unwritten)?;
        self.added += self.unwritten.drain(..).len() as u64;
        Ok(())
    }

    /// A run that was live when it was exported cannot continue in this store, so it counts as
    /// crashed.
    fn finish(mut self) -> Result<u64> {
        self.flush()?;
        for (run, end) in &self.ends {
            self.store.set_head(run, end.head, 0, None)?;
            self.store
                .execute(sql!("end_run"), params![run, end.ts, !end.closed])?;
        }
        for run in &self.listed {
            if let Some(pruned) = &run.pruned {
                self.store.set_pruned(&run.id, pruned)?;
            }
        }
        Ok(self.added)
    }
}
