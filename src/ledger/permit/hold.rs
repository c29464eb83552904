//! Records a hold, and turns its approval into a permit at most once.

use std::sync::Arc;

use anyhow::Result;

use super::{MustHold, NotPermitted, Permit, Receipt, Route, never_sent};
use crate::ledger::{Batch, Ledger, LedgerDown};
use crate::model::{
    Card, Decision, Event, GateSettings, Hold, HoldEvent, HoldId, HoldState, RequestFacts,
    TaskState,
};

/// A request whose hold is in the store, where approvers can see it.
pub(crate) struct PendingHold<T> {
    id: HoldId,
    request: T,
}

pub(crate) enum HoldStatus<T> {
    Pending(Box<Hold>),
    Approved(Box<(Permit<T>, Receipt)>),
    EndedUnsent(Box<Hold>),
    /// It was pruned while its gate seemed dead, or lost in a failover to a lagging standby.
    Missing,
}

impl Ledger {
    pub async fn hold<T>(
        &self,
        MustHold { request, facts }: MustHold<T>,
        id: HoldId,
        card: Card,
        settings: GateSettings,
    ) -> Result<(PendingHold<T>, Hold), NotPermitted> {
        // Approvers see the facts of the request that their approval would send.
        let hold = self
            .commit_hold(id.clone(), Card { facts, ..card }, settings)
            .await?;
        Ok((PendingHold { id, request }, hold))
    }

    async fn commit_hold(
        &self,
        id: HoldId,
        card: Card,
        settings: GateSettings,
    ) -> Result<Hold, NotPermitted> {
        let commit = self.commit_in_time(move |batch| {
            let store = batch.store;
            let task = store.task(&card.facts.task)?;
            if task.state != TaskState::Active {
                return Ok(Err(NotPermitted::TaskStopped(task.into())));
            }
            let hold = store.add_hold(&id, batch.run, &card, settings, batch.now)?;
            let event = Event {
                decision: Decision::Pending,
                ..hold.event()
            };
            batch.append(event.into_record(&card.facts))?;
            let id = id.clone();
            batch.on_unconfirmed_commit(move |batch| {
                claim(batch, &id, Some("the store did not confirm it")).map(drop)
            });
            Ok(Ok(hold))
        });
        commit.await?
    }

    /// Permits a request under the approval of hold `id`, if the site last answered that same
    /// request with a 401. The hold is `Sending` again, so each 401 gives at most one permit.
    pub async fn carry_approval<T: Clone>(
        &self,
        retry: &MustHold<T>,
        id: &HoldId,
    ) -> Result<Option<(Permit<T>, Receipt)>, LedgerDown> {
        let id = id.clone();
        let facts = Arc::clone(&retry.facts);
        let commit = self.commit_in_time(move |batch| claim_again(batch, &id, &facts));
        let Some(event) = commit.await? else {
            return Ok(None);
        };
        let permit = Permit {
            request: retry.request.clone(),
            route: Route::Fresh,
        };
        let receipt = Receipt::new(self, Arc::clone(&retry.facts), event);
        Ok(Some((permit, receipt)))
    }

    /// A run that died could not record how its holds ended, so the next one to start does.
    pub async fn end_holds_of_dead_runs(&self) -> Result<(), LedgerDown> {
        self.commit(|batch| {
            for run in batch.store.dead_runs()? {
                if !batch.store.end_crashed_run(&run.id, batch.now)? {
                    continue;
                }
                for mut hold in batch.store.open_holds(&run.id)? {
                    hold.reason
                        .get_or_insert_with(|| format!("its gate, run {}, died", run.id));
                    // Request numbers belong to a run, and this request was not this run's.
                    let facts = Arc::new(RequestFacts {
                        request: 0,
                        ..(*hold.card.facts).clone()
                    });
                    batch.append(hold.event().into_record(&facts))?;
                    batch.store.close_hold(&hold.id, hold.state, None)?;
                }
            }
            Ok(())
        })
        .await
    }
}

impl<T: Clone> PendingHold<T> {
    /// Records the hold's decision, if it has one. With `interrupt`, it first ends the hold for
    /// that reason, unless it is too late.
    pub async fn check(
        &self,
        ledger: &Ledger,
        interrupt: Option<&'static str>,
    ) -> Result<HoldStatus<T>, LedgerDown> {
        let id = self.id.clone();
        let commit = ledger.commit(move |batch| claim(batch, &id, interrupt));
        let Some(hold) = commit.await? else {
            return Ok(HoldStatus::Missing);
        };
        Ok(match hold.state {
            HoldState::Pending => HoldStatus::Pending(hold.into()),
            HoldState::Sending => {
                let permit = Permit {
                    request: self.request.clone(),
                    route: Route::Fresh,
                };
                let receipt = Receipt::new(ledger, Arc::clone(&hold.card.facts), hold.event());
                HoldStatus::Approved(Box::new((permit, receipt)))
            }
            _ => HoldStatus::EndedUnsent(hold.into()),
        })
    }
}

fn claim_again(
    batch: &mut Batch<'_>,
    id: &HoldId,
    facts: &Arc<RequestFacts>,
) -> Result<Option<Event>> {
    let Some(hold) = batch.store.locked_hold(id)? else {
        return Ok(None);
    };
    let was_challenged = hold.state == HoldState::Sent && hold.status == Some(401);
    let is_stopped = batch.task_status(&facts.task)?.task.state != TaskState::Active;
    if !was_challenged || is_stopped || !hold.card.facts.is_same_request(facts) {
        return Ok(None);
    }
    let event = Event {
        reason: Some("the same approval, since the site asked the client to sign in".into()),
        ..hold.event()
    };
    batch.append(event.clone().sending().into_record(facts))?;
    batch.store.close_hold(id, HoldState::Sending, None)?;
    batch.store.renumber_hold(&hold, facts.request)?;
    batch.needs_lease = true;
    let facts = Arc::clone(facts);
    batch.on_unconfirmed_commit(move |batch| {
        batch.append(never_sent(hold.event()).into_record(&facts))?;
        batch.store.close_hold(&hold.id, HoldState::Failed, None)
    });
    Ok(Some(event))
}

/// Returns a `Sending` hold only from the one transaction that made it so.
fn claim(batch: &mut Batch<'_>, id: &HoldId, interrupt: Option<&str>) -> Result<Option<Hold>> {
    let Some(mut hold) = batch.store.locked_hold(id)? else {
        return Ok(None);
    };
    let facts = Arc::clone(&hold.card.facts);
    if let Some(reason) = interrupt
        && hold.apply(HoldEvent::Interrupt)
    {
        hold.reason = Some(reason.into());
    }
    // A cancellation misses a hold that is being added at the same moment.
    if batch.task_status(&facts.task)?.task.state == TaskState::Cancelled {
        hold.apply(HoldEvent::Decide(HoldState::Cancelled));
    }
    let changed = hold.apply(HoldEvent::Claim);
    match hold.state {
        HoldState::Pending => return Ok(Some(hold)),
        HoldState::Failed if !changed => return Ok(Some(hold)),
        HoldState::Failed => batch.append(never_sent(hold.event()).into_record(&facts))?,
        HoldState::Sending => {
            batch.append(hold.event().into_record(&facts))?;
            batch.append(hold.event().sending().into_record(&facts))?;
            batch.needs_lease = true;
        }
        _ => batch.append(hold.event().into_record(&facts))?,
    }
    batch.store.close_hold(id, hold.state, None)?;
    Ok(Some(hold))
}
