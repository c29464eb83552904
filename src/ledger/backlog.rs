//! What a run has yet to commit. It is kept across failed commits until it is stored exactly once.

use anyhow::Result;

use super::batch::Correction;
use super::spill::Tail;
use super::{Batch, UnchainedEntry};
use crate::model::{ChainHead, Record};

#[derive(Default)]
pub(super) struct Backlog {
    /// The end of the chain, as far as commits have been confirmed.
    pub head: ChainHead,
    /// For a commit that reported failure and was then found in the store.
    corrections: Vec<Correction>,
    /// Corrections for commits whose callers stopped waiting.
    pub abandoned: Vec<Correction>,
    pub entries: Vec<UnchainedEntry>,
    pub lost: u64,
    unconfirmed: Option<UnconfirmedCommit>,
}

/// A commit that may have reached the disk, even if it reports failure.
struct UnconfirmedCommit {
    head: ChainHead,
    corrections: Vec<Correction>,
    // How much of the backlog it holds.
    entries: usize,
    abandoned: usize,
    lost: u64,
}

impl Backlog {
    /// Adds what every commit starts with: the corrections and the count of lost entries.
    pub fn begin(&self, batch: &mut Batch<'_>) -> Result<()> {
        for correction in self.corrections.iter().chain(&self.abandoned) {
            correction(batch)?;
        }
        if self.lost > 0 {
            batch.append(Record::Lost { count: self.lost })?;
        }
        Ok(())
    }

    /// Call just before committing a batch that holds the whole backlog.
    pub fn await_confirmation(&mut self, head: ChainHead, corrections: Vec<Correction>) {
        self.unconfirmed = Some(UnconfirmedCommit {
            head,
            corrections,
            entries: self.entries.len(),
            abandoned: self.abandoned.len(),
            lost: self.lost,
        });
    }

    pub fn confirm(&mut self) {
        if let Some(commit) = self.unconfirmed.take() {
            self.remove_committed(&commit);
        }
    }

    /// Settles an unconfirmed commit by reading where the chain ends in the store.
    pub fn resolve(&mut self, read_head: impl FnOnce() -> Result<ChainHead>) -> Result<()> {
        if self.unconfirmed.is_none() {
            return Ok(());
        }
        let stored = read_head()?;
        if let Some(commit) = self.unconfirmed.take().filter(|it| it.head == stored) {
            self.remove_committed(&commit);
            self.corrections = commit.corrections;
        }
        Ok(())
    }

    fn remove_committed(&mut self, commit: &UnconfirmedCommit) {
        self.head = commit.head;
        self.corrections.clear();
        self.abandoned.drain(..commit.abandoned);
        self.entries.drain(..commit.entries);
        self.lost -= commit.lost;
    }

    /// What the chain lacks, for each end that it may have in the store. The longest comes first.
    pub fn tails(&self) -> Vec<Tail<'_>> {
        let mut tails = vec![Tail {
            after: self.head,
            entries: &self.entries,
            lost: self.lost,
        }];
        tails.extend(self.unconfirmed.as_ref().map(|commit| Tail {
            after: commit.head,
            entries: &self.entries[commit.entries..],
            lost: self.lost - commit.lost,
        }));
        tails.retain(|tail| tail.count() > 0);
        tails
    }
}
