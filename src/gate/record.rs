//! The recording step: the only code that can make a `Permit`.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use http::header::LOCATION;
use jiff::Timestamp;

use super::Refusal;
use crate::ledger::{Batch, Ledger, LedgerDown, PreparedEntry};
use crate::model::{
    Decision, Event, Hold, HoldId, HoldState, Outcome, RequestFacts, TaskState, Tier, WhilePending,
    headers,
};
use crate::redact;
use crate::upstream::{Reply, SendError};

/// Leave to send exactly this, once. It cannot be copied, and sending spends it.
pub(crate) struct Permit<T> {
    request: T,
    route: Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// A plain read, which may be tried again.
    Read,
    /// Sent once, on a connection that its client already has if there is one.
    Reused,
    /// On a new connection, which no site can have closed for being idle, unless its client has
    /// one that holds a login.
    Fresh,
}

impl<T> Permit<T> {
    pub fn spend(self) -> (T, Route) {
        (self.request, self.route)
    }
}

/// Permits a request whose tier passes. All but a plain read are on disk first.
pub(super) async fn pass<T>(
    ledger: &Ledger,
    facts: &Arc<RequestFacts>,
    while_pending: WhilePending,
    request: T,
) -> Result<(Permit<T>, Receipt), Refusal> {
    let event = Event::new(Decision::Passed).sending();
    if facts.is_plain_read() {
        return Ok((
            Permit {
                request,
                route: Route::Read,
            },
            Receipt::new(ledger, facts, event),
        ));
    }
    let recorded = Arc::clone(facts);
    let draft = PreparedEntry::of(&event.clone().into_record(facts), Timestamp::now())
        .map_err(LedgerDown::from)?;
    // Checked in the same transaction, so that no write slips past a pause or a hold made elsewhere.
    let commit = ledger.commit_in_time(move |batch| {
        if recorded.tier == Tier::Write {
            let standing = batch.task_status(&recorded.task)?;
            if let Some(refusal) = Refusal::for_task(&standing.task) {
                return Ok(Err(refusal));
            }
            if while_pending == WhilePending::RefuseWrites
                && let Some(hold) = standing.pending_hold.clone()
            {
                return Ok(Err(Refusal::behind(hold)));
            }
        }
        batch.add(&draft)?;
        let recorded = Arc::clone(&recorded);
        batch.on_unconfirmed_commit(move |batch| {
            batch.append(never_left(Event::new(Decision::Passed)).into_record(&recorded))
        });
        Ok(Ok(()))
    });
    commit.await??;
    Ok((
        Permit {
            request,
            route: Route::Reused,
        },
        Receipt::new(ledger, facts, event),
    ))
}

/// Takes back a `sending` entry whose commit reported failure, so that no permit was made.
fn never_left(event: Event) -> Event {
    Event {
        outcome: Outcome::Failed,
        reason: Some("the store did not confirm its entry, so it was not sent".into()),
        ..event
    }
}

pub(super) enum Conclusion<T> {
    StillPending(Box<Hold>),
    Stopped(Box<Hold>),
    /// Pruned while its gate was taken for dead, or lost with a standby that lagged.
    Missing,
    Approved(Box<(Permit<T>, Receipt)>),
}

/// Acts on a hold's state in the store, after first interrupting it if asked to and not too late.
pub(super) async fn conclude<T>(
    ledger: &Ledger,
    id: &HoldId,
    interrupt: Option<&'static str>,
    request: T,
) -> Result<Conclusion<T>, LedgerDown> {
    let id = id.clone();
    let hold = ledger
        .commit(move |batch| take_decision(batch, &id, interrupt))
        .await?;
    let Some(hold) = hold else {
        return Ok(Conclusion::Missing);
    };
    Ok(match hold.state {
        HoldState::Pending => Conclusion::StillPending(Box::new(hold)),
        HoldState::Sending => {
            let receipt = Receipt::new(ledger, &hold.card.facts, hold.event().sending());
            Conclusion::Approved(Box::new((
                Permit {
                    request,
                    route: Route::Fresh,
                },
                receipt,
            )))
        }
        _ => Conclusion::Stopped(Box::new(hold)),
    })
}

/// Returns a `Sending` hold only from the one transaction that made it so.
pub(super) fn take_decision(
    batch: &mut Batch<'_>,
    id: &HoldId,
    interrupt: Option<&str>,
) -> Result<Option<Hold>> {
    let Some(mut hold) = batch.store.locked_hold(id)? else {
        return Ok(None);
    };
    if let Some(reason) = interrupt.filter(|_| hold.state.can_become(HoldState::Interrupted)) {
        hold.state = HoldState::Interrupted;
        hold.reason = Some(reason.into());
    }
    // Its task was cancelled while it was being made.
    if hold.state.can_become(HoldState::Cancelled)
        && batch.task_status(&hold.card.facts.task)?.task.state == TaskState::Cancelled
    {
        hold.state = HoldState::Cancelled;
    }
    match hold.state {
        HoldState::Pending | HoldState::Failed => return Ok(Some(hold)),
        HoldState::Approved => {
            batch.append(hold.event().into_record(&hold.card.facts))?;
            batch.append(hold.event().sending().into_record(&hold.card.facts))?;
            hold.state = HoldState::Sending;
            batch.needs_lease = true;
        }
        // An earlier attempt committed and reported failure. Its permit is gone for good.
        HoldState::Sending => {
            hold.state = HoldState::Failed;
            batch.append(never_left(hold.event()).into_record(&hold.card.facts))?;
        }
        _ => batch.append(hold.event().into_record(&hold.card.facts))?,
    }
    batch.store.close_hold(id, hold.state, None)?;
    Ok(Some(hold))
}

/// Records the outcome of what was permitted when it is dropped: `unknown`, unless told better.
pub(super) struct Receipt {
    ledger: Ledger,
    facts: Arc<RequestFacts>,
    event: Event,
    started: Instant,
}

impl Receipt {
    fn new(ledger: &Ledger, facts: &Arc<RequestFacts>, event: Event) -> Self {
        let event = Event {
            outcome: Outcome::Unknown,
            ..event
        };
        Self {
            ledger: ledger.clone(),
            facts: Arc::clone(facts),
            event,
            started: Instant::now(),
        }
    }

    /// For a read whose answer is slow: it is in the ledger within a second all the same.
    pub fn note_unanswered(&self) {
        self.ledger
            .append_lossy(self.event.clone().sending().into_record(&self.facts));
    }

    pub fn settle(mut self, reply: &Reply) -> (Outcome, Option<u16>) {
        self.event.attempt = reply.attempts;
        match &reply.response {
            Ok(response) => {
                self.event.outcome = Outcome::Sent;
                self.event.status = Some(response.status().as_u16());
                let location = headers::text(response.headers(), LOCATION)
                    .filter(|_| response.status().is_redirection());
                self.event.location =
                    location.map(|location| super::describe::clip(redact::url(location)));
            }
            Err(error) => {
                self.event.outcome = error.outcome();
                self.event.reason = Some(error.to_string());
                if let (SendError::OwnAddress, Decision::Passed) = (error, self.event.decision) {
                    self.event.decision = Decision::Blocked;
                }
            }
        }
        (self.event.outcome, self.event.status)
    }

    /// A WebSocket message has no answer: it is sent once the socket has taken it.
    pub fn settle_message(mut self, taken: bool) -> Outcome {
        if taken {
            self.event.outcome = Outcome::Sent;
        }
        self.event.outcome
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        let millis = Some(self.started.elapsed().as_millis() as u64);
        let record = Event {
            millis,
            ..self.event.clone()
        }
        .into_record(&self.facts);
        if self.facts.is_plain_read() {
            self.ledger.append_lossy(record);
        } else {
            self.ledger.append_retained(record);
        }
    }
}
