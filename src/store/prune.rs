//! Removes old entries, holds and notes.

use anyhow::Result;
use jiff::Timestamp;

use super::Store;
use super::scan::PruneMark;
use crate::model::{ChainHead, RunId};

/// The run's entries after position `after` and up to `through`. A run's cuts are made in order.
pub(crate) struct Cut {
    pub run: RunId,
    pub after: i64,
    pub through: i64,
    pub head: ChainHead,
}

impl Store {
    /// Returns how many entries it removed.
    pub fn prune_run(&self, cut: &Cut, signature: Vec<u8>) -> Result<u64> {
        let ChainHead { seq, hash } = cut.head;
        let removed = self.execute_counted(
            sql!("prune_entries"),
            params![cut.run, seq, cut.through, cut.after],
        )?;
        let mark = PruneMark {
            seq,
            hash,
            signature,
        };
        // Last, since it locks the row that a live run writes in each commit.
        self.set_pruned(&cut.run, &mark)?;
        Ok(removed)
    }

    pub(super) fn set_pruned(&self, run: &RunId, mark: &PruneMark) -> Result<()> {
        self.execute(
            sql!("set_pruned"),
            params![run, mark.seq, mark.hash, mark.signature],
        )
    }

    pub fn prune_holds_and_notes(&self, before: Timestamp) -> Result<()> {
        self.execute(sql!("prune_holds"), params![before])?;
        self.execute(sql!("prune_notes"), params![before])
    }
}
