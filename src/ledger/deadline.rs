//! Commits for a client who is waiting, and who gets a refusal if the store takes too long.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use parking_lot::Mutex;

use super::batch::Correction;
use super::{Batch, Ledger, LedgerDown};

/// Includes the wait behind other commits, and leaves time to refuse within 3 s.
const DEADLINE: Duration = Duration::from_millis(2750);

/// What a commit shares with the caller who may give up on it.
#[derive(Default)]
struct Attempt {
    has_begun: AtomicBool,
    is_abandoned: AtomicBool,
    corrections: Mutex<Vec<Correction>>,
}

impl Attempt {
    fn run<T>(
        self: Arc<Self>,
        batch: &mut Batch<'_>,
        work: impl FnOnce(&mut Batch<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.has_begun.store(true, Ordering::SeqCst);
        if self.is_abandoned.load(Ordering::SeqCst) {
            return Ok(None);
        }
        let of_other_jobs = batch.corrections.len();
        let result = work(batch)?;
        *self.corrections.lock() = batch.corrections.split_off(of_other_jobs);
        batch.on_unconfirmed_commit(move |batch| self.correct(batch));
        Ok(Some(result))
    }

    fn correct(&self, batch: &mut Batch<'_>) -> Result<()> {
        self.corrections
            .lock()
            .iter()
            .try_for_each(|correction| correction(batch))
    }
}

impl Ledger {
    /// Like `commit`, with a limit on the wait. Work that has not begun by then never runs. Work
    /// that has begun and commits late is corrected, as after any commit that was not confirmed.
    pub async fn commit_in_time<T: Send + 'static>(
        &self,
        mut work: impl FnMut(&mut Batch<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T, LedgerDown> {
        let attempt = Arc::new(Attempt::default());
        let mut commit = Box::pin({
            let ledger = self.clone();
            let attempt = Arc::clone(&attempt);
            let run = move |batch: &mut Batch<'_>| Arc::clone(&attempt).run(batch, &mut work);
            async move { ledger.commit(run).await }
        });
        if let Ok(answer) = tokio::time::timeout(DEADLINE, &mut commit).await {
            return answer?.ok_or_else(LedgerDown::late);
        }
        attempt.is_abandoned.store(true, Ordering::SeqCst);
        if !attempt.has_begun.load(Ordering::SeqCst) {
            return Err(LedgerDown::late());
        }
        // The writer answers each commit before it begins the next, so by then this is known.
        let committed = commit.map(|answer| matches!(answer, Ok(Some(_)))).shared();
        self.correct_first(Box::new(move |batch| {
            match committed.clone().now_or_never() {
                Some(true) => attempt.correct(batch),
                _ => Ok(()),
            }
        }));
        Err(LedgerDown::late())
    }
}

impl LedgerDown {
    fn late() -> Self {
        Self("the store is locked, or too slow to answer".into())
    }
}
