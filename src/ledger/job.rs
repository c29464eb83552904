//! A caller's work in a shared commit, and the way back for its result.

use anyhow::Result;
use tokio::sync::oneshot;

use super::{Batch, LedgerDown};

pub(super) trait Commit: Send {
    /// May be called again after a rollback.
    fn apply(&mut self, batch: &mut Batch<'_>) -> Result<()>;
    /// The job was rolled back, whatever becomes of the others.
    fn fail(&mut self, error: LedgerDown);
    fn finish(self: Box<Self>, committed: Result<(), LedgerDown>);
}

pub(super) struct Job<F, T> {
    pub work: F,
    pub result: Option<Result<T, LedgerDown>>,
    pub reply: oneshot::Sender<Result<T, LedgerDown>>,
}

impl<F: FnMut(&mut Batch<'_>) -> Result<T> + Send, T: Send> Commit for Job<F, T> {
    fn apply(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        self.result = Some(Ok((self.work)(batch)?));
        Ok(())
    }

    fn fail(&mut self, error: LedgerDown) {
        self.result = Some(Err(error));
    }

    fn finish(self: Box<Self>, committed: Result<(), LedgerDown>) {
        let Self { result, reply, .. } = *self;
        let result = committed.map_or_else(|error| Some(Err(error)), |()| result);
        if let Some(result) = result {
            reply.send(result).ok();
        }
    }
}
