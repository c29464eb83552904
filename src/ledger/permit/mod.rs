//! The only code that can make a `Permit`, which `upstream` needs in order to send anything.
//!
//! ```text
//! Judged::MayPass  --Ledger::permit-------------------------> Permit
//! Judged::MustHold --Ledger::hold--> PendingHold --approval--> Permit
//! ```
//!
//! Each type owns the request and has private fields, so no step can be skipped and the request
//! cannot be swapped on the way. `gate/compile_fail.rs` lists the shortcuts that do not compile.

mod hold;
mod receipt;

use std::sync::Arc;

pub(crate) use hold::{HoldStatus, PendingHold};
pub(crate) use receipt::Receipt;

use super::{Ledger, LedgerDown, UnchainedEntry};
use crate::model::{
    Decision, Event, HoldId, Outcome, RequestFacts, Task, TaskState, Tier, WhilePending,
};

/// A request under its verdict. A verdict that refuses the request does not keep it.
pub(crate) enum Judged<T> {
    MayPass(MayPass<T>),
    MustHold(MustHold<T>),
    Dropped,
    Blocked,
}

/// A request that may be sent without an approval.
pub(crate) struct MayPass<T> {
    request: T,
    facts: Arc<RequestFacts>,
}

/// A request that may be sent only once a person approves it.
pub(crate) struct MustHold<T> {
    request: T,
    facts: Arc<RequestFacts>,
}

impl<T> Judged<T> {
    /// The tier that decides here is the one that the ledger records. Only the gate's judge may
    /// call this, which `clippy.toml` enforces.
    pub fn new(request: T, facts: Arc<RequestFacts>) -> Self {
        match facts.tier {
            Tier::Read | Tier::Support | Tier::Write => Self::MayPass(MayPass { request, facts }),
            Tier::Irreversible => Self::MustHold(MustHold { request, facts }),
            Tier::Drop => Self::Dropped,
            Tier::Block => Self::Blocked,
        }
    }
}

impl<T> MayPass<T> {
    pub fn request(&self) -> &T {
        &self.request
    }

    pub fn facts(&self) -> &Arc<RequestFacts> {
        &self.facts
    }
}

impl<T> MustHold<T> {
    pub fn request(&self) -> &T {
        &self.request
    }
}

/// Authorises sending one request. It cannot be cloned, and sending consumes it.
pub(crate) struct Permit<T> {
    request: T,
    route: Route,
}

/// Which connection a request may use, and whether it may be retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// A plain read, which may be tried again.
    Read,
    /// Sent once, on a connection that its client already has if there is one.
    Reused,
    /// Sent once on a new connection, which the site cannot have closed for being idle. The
    /// exception is a client that is logged in on an existing connection.
    Fresh,
}

impl<T> Permit<T> {
    pub fn request(&self) -> &T {
        &self.request
    }

    pub fn into_parts(self) -> (T, Route) {
        (self.request, self.route)
    }
}

/// Why a request was not recorded as passed or held, although its verdict allows that.
pub(crate) enum NotPermitted {
    LedgerDown(LedgerDown),
    TaskStopped(Box<Task>),
    /// The task's writes are refused while this hold is pending.
    BehindHold(HoldId),
}

impl From<LedgerDown> for NotPermitted {
    fn from(error: LedgerDown) -> Self {
        Self::LedgerDown(error)
    }
}

impl Ledger {
    /// Anything but a plain read is on disk before this returns.
    pub async fn permit<T>(
        &self,
        MayPass { request, facts }: MayPass<T>,
        while_pending: WhilePending,
    ) -> Result<(Permit<T>, Receipt), NotPermitted> {
        let route = if facts.is_plain_read() {
            Route::Read
        } else {
            self.commit_pass(Arc::clone(&facts), while_pending).await?;
            Route::Reused
        };
        let receipt = Receipt::new(self, facts, Event::new(Decision::Passed));
        Ok((Permit { request, route }, receipt))
    }

    /// The task is checked in the same transaction, so that no write slips past a pause or a hold
    /// that another process made.
    async fn commit_pass(
        &self,
        facts: Arc<RequestFacts>,
        while_pending: WhilePending,
    ) -> Result<(), NotPermitted> {
        let record = Event::new(Decision::Passed).sending().into_record(&facts);
        let entry = UnchainedEntry::now(record);
        let commit = self.commit_in_time(move |batch| {
            if facts.tier == Tier::Write {
                let status = batch.task_status(&facts.task)?;
                if status.task.state != TaskState::Active {
                    return Ok(Err(NotPermitted::TaskStopped(status.task.clone().into())));
                }
                if while_pending == WhilePending::RefuseWrites
                    && let Some(hold) = status.pending_hold.clone()
                {
                    return Ok(Err(NotPermitted::BehindHold(hold)));
                }
            }
            batch.add(&entry)?;
            let facts = Arc::clone(&facts);
            batch.on_unconfirmed_commit(move |batch| {
                batch.append(never_sent(Event::new(Decision::Passed)).into_record(&facts))
            });
            Ok(Ok(()))
        });
        commit.await?
    }
}

/// Corrects a `sending` entry whose commit reported failure, so that no permit was made.
fn never_sent(event: Event) -> Event {
    Event {
        outcome: Outcome::Failed,
        reason: Some("the store did not confirm its entry, so it was not sent".into()),
        ..event
    }
}
