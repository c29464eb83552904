//! Puts a held request or message before the approvers, and waits for their decision.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, broadcast};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::store_watcher::{RETRY, StoreWatcher};
use crate::gate::plans::Plans;
use crate::gate::recorder::Recorder;
use crate::gate::{Notice, Refusal};
use crate::ledger::{HoldStatus, LedgerDown, MustHold, PendingHold, Permit, Receipt};
use crate::model::{Card, Decision, Event, HoldEvent, HoldId, HoldState, Outcome, RequestFacts};
use crate::store::Pool;
use crate::upstream::{Sendable, Subject};

/// Memory for all held requests together.
const MAX_HELD_MIB: usize = 128;
/// What a hold takes in memory beside its request.
const OVERHEAD_BYTES: usize = 32 << 10;

pub(in crate::gate) struct HoldQueue {
    plans: Arc<Plans>,
    recorder: Arc<Recorder>,
    notices: broadcast::Sender<Notice>,
    stopping: CancellationToken,
    watcher: Arc<StoreWatcher>,
    free_bytes: Arc<Semaphore>,
}

/// A hold that approvers can see.
pub(in crate::gate) struct QueuedHold {
    queue: Arc<HoldQueue>,
    id: HoldId,
    due: Timestamp,
    facts: Arc<RequestFacts>,
    decided: Arc<Notify>,
    _memory: OwnedSemaphorePermit,
    _in_flight: TaskTrackerToken,
}

impl HoldQueue {
    pub fn start(
        store: Pool,
        plans: &Arc<Plans>,
        recorder: &Arc<Recorder>,
        notices: &broadcast::Sender<Notice>,
        stopping: &CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            plans: Arc::clone(plans),
            recorder: Arc::clone(recorder),
            notices: notices.clone(),
            stopping: stopping.clone(),
            watcher: StoreWatcher::start(store, recorder.ledger.run().clone()),
            free_bytes: Arc::new(Semaphore::new(MAX_HELD_MIB << 20)),
        })
    }

    pub async fn add<T: Sendable>(
        self: &Arc<Self>,
        id: HoldId,
        request: MustHold<T>,
        card: Card,
    ) -> Result<(QueuedHold, PendingHold<T>), Refusal> {
        let in_flight = self.recorder.begin_request()?;
        let subject = request.request().subject();
        let memory = self.reserve_memory(&subject)?;
        let facts = Arc::clone(&card.facts);
        let settings = (self.plans.progress(&facts.task))
            .and_then(|progress| progress.plan.gate)
            .unwrap_or_else(|| self.recorder.settings());
        let ledger = &self.recorder.ledger;
        let (pending, hold) = ledger.hold(request, id.clone(), card, settings).await?;
        let queued = QueuedHold {
            queue: Arc::clone(self),
            decided: self.watcher.add(id.clone(), subject),
            id,
            due: hold.due,
            facts,
            _memory: memory,
            _in_flight: in_flight,
        };
        self.notices.send(Notice::Held(Arc::new(hold))).ok();
        Ok((queued, pending))
    }

    /// Stores the outcome of an approved hold for approvers, however long the store is down.
    pub async fn finish(&self, id: &HoldId, outcome: Outcome, status: Option<u16>) {
        let state = HoldState::Sending.after(HoldEvent::Finish(outcome));
        loop {
            let id = id.clone();
            let commit = self.recorder.ledger.commit(move |batch| {
                batch.store.close_hold(&id, state, status)?;
                batch.store.hold(&id)
            });
            match commit.await {
                Ok(Some(hold)) => {
                    self.notices.send(Notice::Ended(hold.into())).ok();
                    return;
                }
                Err(_) if !self.stopping.is_cancelled() => sleep(RETRY).await,
                _ => return,
            }
        }
    }

    pub(super) fn reserve_memory(
        &self,
        subject: &Subject,
    ) -> Result<OwnedSemaphorePermit, Refusal> {
        let bytes = u32::try_from(subject.bytes_in_memory() + OVERHEAD_BYTES).unwrap_or(u32::MAX);
        let reserved = Arc::clone(&self.free_bytes).try_acquire_many_owned(bytes);
        reserved.map_err(|_| {
            let reason = format!(
                "Nothing was sent or held: the held requests are at their limit of {MAX_HELD_MIB} MiB."
            );
            Refusal::not_now(Decision::Blocked, reason)
        })
    }
}

impl QueuedHold {
    /// Waits for a person. Time alone can end a hold, but it never gives a permit.
    pub async fn wait_for_decision<T: Clone>(
        &self,
        pending: PendingHold<T>,
        socket_closed: &CancellationToken,
    ) -> Result<(Permit<T>, Receipt), Refusal> {
        let queue = &self.queue;
        let mut overdue = false;
        let mut ledger_down = false;
        loop {
            let until_due =
                Duration::try_from(self.due.duration_since(Timestamp::now())).unwrap_or_default();
            let interrupt = tokio::select! {
                biased;
                () = queue.stopping.cancelled() => Some("the gate stopped"),
                () = socket_closed.cancelled() => Some("its WebSocket closed"),
                () = self.decided.notified() => None,
                () = sleep(RETRY), if ledger_down => None,
                () = sleep(until_due), if !overdue && !ledger_down => None,
            };
            let late = Timestamp::now() >= self.due;
            let status = pending.check(&queue.recorder.ledger, interrupt).await;
            ledger_down = status.is_err();
            match status {
                Ok(HoldStatus::Approved(permitted)) => {
                    if let Some(step) = &self.facts.step {
                        queue.plans.confirm(&self.facts.task, step);
                    }
                    return Ok(*permitted);
                }
                Ok(HoldStatus::EndedUnsent(hold)) => {
                    let refusal = Refusal::ended(&hold);
                    queue.notices.send(Notice::Ended(hold.into())).ok();
                    return Err(refusal);
                }
                Ok(HoldStatus::Missing) => return Err(self.record_missing()),
                Ok(HoldStatus::Pending(hold)) if late && !overdue => {
                    overdue = true;
                    queue.notices.send(Notice::Overdue(hold.into())).ok();
                }
                Err(error) if queue.stopping.is_cancelled() => return Err(error.into()),
                Err(_) if interrupt.is_some() => sleep(RETRY).await,
                Ok(HoldStatus::Pending(_)) | Err(_) => {}
            }
        }
    }

    fn record_missing(&self) -> Refusal {
        let reason = "The hold was interrupted: the store no longer has it. Nothing was sent.";
        let refusal = Refusal::forbidden(Decision::Aborted, reason).with_hold(&self.id);
        let event = Event {
            decision: Decision::Interrupted,
            hold: Some(self.id.clone()),
            ..refusal.event()
        };
        let ledger = &self.queue.recorder.ledger;
        ledger.append_retained(event.into_record(&self.facts));
        refusal
    }

    pub async fn set_client_present(&self, present: bool) -> Result<(), LedgerDown> {
        let id = self.id.clone();
        let ledger = &self.queue.recorder.ledger;
        ledger
            .commit(move |batch| batch.store.set_client_present(&id, present))
            .await
    }

    pub async fn finish(self, outcome: Outcome, status: Option<u16>) {
        self.queue.finish(&self.id, outcome, status).await;
    }
}

impl Drop for QueuedHold {
    fn drop(&mut self) {
        self.queue.watcher.remove(&self.id);
    }
}
