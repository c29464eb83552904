//! A caller's work in a shared commit, and the channel for its result.

use anyhow::Result;
use tokio::sync::oneshot;

use super::{Batch, LedgerDown};

pub(super) trait Job: Send {
    /// May be called again after a rollback.
    fn apply(&mut self, batch: &mut Batch<'_>) -> Result<()>;
    /// Marks this job as rolled back, even if the commit succeeds for the others.
    fn fail(&mut self, error: LedgerDown);
    fn finish(self: Box<Self>, committed: Result<(), LedgerDown>);
}

/// A job that runs a closure and sends back what it returns.
pub(super) struct Call<F, T> {
    pub work: F,
    pub result: Option<Result<T, LedgerDown>>,
    pub reply: oneshot::Sender<Result<T, LedgerDown>>,
}

impl<F: FnMut(&mut Batch<'_>) -> Result<T> + Send, T: Send> Job for Call<F, T> {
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
