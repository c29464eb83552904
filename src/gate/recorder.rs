//! Records passes and refusals, and counts the requests in flight for a gate that is stopping.

use std::sync::Arc;

use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Refusal;
use super::judge::Judge;
use crate::ledger::{Ledger, LedgerDown, MayPass, Permit, Receipt};
use crate::model::{Decision, GateSettings, RequestFacts, SLOW_READ, WhilePending};

pub(super) struct Recorder {
    pub ledger: Ledger,
    pub in_flight: TaskTracker,
    judge: Arc<Judge>,
    /// Overrides the rules' setting.
    while_pending: Option<WhilePending>,
}

impl Recorder {
    pub fn new(
        ledger: &Ledger,
        judge: &Arc<Judge>,
        while_pending: Option<WhilePending>,
    ) -> Arc<Self> {
        Arc::new(Self {
            ledger: ledger.clone(),
            in_flight: TaskTracker::new(),
            judge: Arc::clone(judge),
            while_pending,
        })
    }

    pub fn settings(&self) -> GateSettings {
        let mut settings = self.judge.policy().settings();
        settings.while_pending = self.while_pending.unwrap_or(settings.while_pending);
        settings
    }

    /// A stopping gate waits a few seconds for the token to drop before it closes the ledger.
    pub fn begin_request(&self) -> Result<TaskTrackerToken, Refusal> {
        let token = self.in_flight.token();
        if self.in_flight.is_closed() {
            return Err(Refusal::stopping());
        }
        Ok(token)
    }

    pub async fn permit<T>(&self, request: MayPass<T>) -> Result<(Permit<T>, Receipt), Refusal> {
        let while_pending = self.settings().while_pending;
        Ok(self.ledger.permit(request, while_pending).await?)
    }

    /// Whoever reads the log after a refusal finds it there, unless the store is slow or down.
    pub async fn refuse(&self, facts: &Arc<RequestFacts>, refusal: &Refusal) {
        tracing::debug!(method = ?facts.method, url = ?facts.url, reason = ?refusal.reason, "refused");
        self.ledger.append_lossy(refusal.event().into_record(facts));
        if refusal.decision != Decision::Dropped && !refusal.is_ledger_down {
            let flushed = flush(&self.ledger);
            tokio::time::timeout(SLOW_READ, flushed).await.ok();
        }
    }
}

/// Returns once all that has been appended is on disk.
pub(super) async fn flush(ledger: &Ledger) -> Result<(), LedgerDown> {
    ledger.commit_in_time(|_| Ok(())).await
}
