//! A hold's time in the store: from being queued to a permit or an end.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::record::{self, Conclusion, Receipt};
use super::watch::HELD_MIB;
use super::{Gate, Notice, Permit, Refusal};
use crate::ledger::Batch;
use crate::model::{Card, Decision, Event, Hold, HoldId, HoldState, Outcome, RequestFacts};
use crate::upstream::Subject;

const RETRY: Duration = Duration::from_millis(500);
/// What a hold takes in memory beside its request.
const OVERHEAD: usize = 32 << 10;

/// A hold that approvers can see.
pub(super) struct Queued {
    gate: Arc<Gate>,
    pub id: HoldId,
    due: Timestamp,
    facts: Arc<RequestFacts>,
    decided: Arc<Notify>,
    _room: OwnedSemaphorePermit,
    _in_flight: TaskTrackerToken,
}

impl Gate {
    pub(super) async fn enqueue(
        self: &Arc<Self>,
        id: HoldId,
        card: Card,
        subject: Subject,
    ) -> Result<Queued, Refusal> {
        let in_flight = self.enter()?;
        let full = || {
            Refusal::not_now(
                Decision::Blocked,
                format!(
                    "Nothing was sent or held: the held requests are at their limit of {HELD_MIB} MiB."
                ),
            )
        };
        let bytes = u32::try_from(subject.bytes_in_memory() + OVERHEAD).map_err(|_| full())?;
        let room = Arc::clone(&self.queue.room)
            .try_acquire_many_owned(bytes)
            .map_err(|_| full())?;
        let settings = self
            .plan_progress(&card.facts.task)
            .and_then(|plan_progress| plan_progress.plan.gate)
            .unwrap_or_else(|| self.settings());
        let facts = Arc::clone(&card.facts);
        let commit = self.ledger.commit_in_time(move |batch| {
            if let Some(refusal) = Refusal::for_task(&batch.store.task(&card.facts.task)?) {
                return Ok(Err(refusal));
            }
            let hold = batch
                .store
                .add_hold(&id, batch.run, &card, settings, batch.now)?;
            batch.append(
                Event {
                    decision: Decision::Pending,
                    ..hold.event()
                }
                .into_record(&card.facts),
            )?;
            let id = id.clone();
            batch.on_unconfirmed_commit(move |batch| {
                record::take_decision(batch, &id, Some("the store did not confirm it")).map(drop)
            });
            Ok(Ok(hold))
        });
        let hold = commit.await??;
        let queued = Queued {
            gate: Arc::clone(self),
            id: hold.id.clone(),
            due: hold.due,
            facts,
            decided: self.queue.add(hold.id.clone(), subject),
            _room: room,
            _in_flight: in_flight,
        };

        self.notices.send(Notice::Held(Arc::new(hold))).ok();
        Ok(queued)
    }
}

impl Queued {
    /// Waits for a person. Time alone can end a hold, but it never gives a permit.
    pub async fn decision<T: Clone>(
        &self,
        request: T,
        socket_closed: &CancellationToken,
    ) -> Result<(Permit<T>, Receipt), Refusal> {
        let gate = &self.gate;
        let mut overdue = false;
        let mut ledger_down = false;
        loop {
            let until_due =
                Duration::try_from(self.due.duration_since(Timestamp::now())).unwrap_or_default();
            let interrupt = tokio::select! {
                biased;
                () = gate.stopping.cancelled() => Some("the gate stopped"),
                () = socket_closed.cancelled() => Some("its WebSocket closed"),
                () = self.decided.notified() => None,
                () = tokio::time::sleep(RETRY), if ledger_down => None,
                () = tokio::time::sleep(until_due), if !overdue && !ledger_down => None,
            };
            let late = Timestamp::now() >= self.due;
            let concluded =
                record::conclude(&gate.ledger, &self.id, interrupt, request.clone()).await;
            ledger_down = concluded.is_err();
            match concluded {
                Ok(Conclusion::Approved(approved)) => {
                    if let Some(step) = &self.facts.step {
                        gate.judge.plans.update(&self.facts.task, |plan_progress| {
                            plan_progress.confirm(step)
                        });
                    }
                    return Ok(*approved);
                }
                Ok(Conclusion::Stopped(hold)) => {
                    let refusal = Refusal::ended(&hold);
                    gate.notices.send(Notice::Ended(hold.into())).ok();
                    return Err(refusal);
                }
                Ok(Conclusion::Missing) => {
                    let refusal = Refusal {
                        decision: Decision::Aborted,
                        hold: Some(self.id.clone()),
                        ..Refusal::blocked(
                            "The hold was interrupted: the store no longer has it. Nothing was sent.",
                        )
                    };
                    let event = Event {
                        decision: Decision::Interrupted,
                        hold: Some(self.id.clone()),
                        ..refusal.event()
                    };
                    gate.ledger.append_retained(event.into_record(&self.facts));
                    return Err(refusal);
                }
                Ok(Conclusion::StillPending(hold)) if late && !overdue => {
                    overdue = true;
                    gate.notices.send(Notice::Overdue(hold.into())).ok();
                }
                Ok(Conclusion::StillPending(_)) => {}
                Err(error) if gate.stopping.is_cancelled() => return Err(error.into()),
                Err(_) if interrupt.is_some() => tokio::time::sleep(RETRY).await,
                Err(_) => {}
            }
        }
    }

    pub async fn tell_presence(&self, present: bool) -> bool {
        let id = self.id.clone();
        self.gate
            .ledger
            .commit(move |batch| batch.store.set_client_present(&id, present))
            .await
            .is_ok()
    }

    /// Tells approvers what became of an approved hold, however long the store takes to come back.
    pub async fn finish(&self, outcome: Outcome, status: Option<u16>) {
        loop {
            let id = self.id.clone();
            let close = self.gate.ledger.commit(move |batch| {
                batch
                    .store
                    .close_hold(&id, HoldState::after(outcome), status)?;
                batch.store.hold(&id)
            });
            match close.await {
                Ok(Some(hold)) => {
                    return drop(self.gate.notices.send(Notice::Ended(Arc::new(hold))));
                }
                Err(_) if !self.gate.stopping.is_cancelled() => tokio::time::sleep(RETRY).await,
                _ => return,
            }
        }
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        self.gate.queue.remove(&self.id);
    }
}

/// A run that died could not write how its holds ended, so the next one to start does.
pub(super) fn end_holds_of_dead_runs(batch: &mut Batch<'_>) -> anyhow::Result<()> {
    for run in batch.store.dead_runs()? {
        if !batch.store.end_crashed_run(&run.id, batch.now)? {
            continue;
        }
        for hold in batch.store.open_holds(&run.id)? {
            let reason = hold
                .reason
                .clone()
                .or_else(|| Some(format!("its gate, run {}, died", run.id)));
            let hold = Hold { reason, ..hold };
            // Request numbers belong to a run, and this request was not this run's.
            batch.append(hold.event().into_record(&Arc::new(RequestFacts {
                request: 0,
                ..(*hold.card.facts).clone()
            })))?;
            batch.store.close_hold(&hold.id, hold.state, None)?;
        }
    }
    Ok(())
}
