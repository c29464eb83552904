//! Why something was not sent, in words for the client.

use http::StatusCode;

use crate::ledger::{LedgerDown, NotPermitted};
use crate::model::{Decision, Event, Hold, HoldId, HoldState, Task, TaskState, Tier};

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    /// Never 408 or 421, which make Chromium send again.
    pub status: StatusCode,
    pub decision: Decision,
    pub reason: String,
    pub hold: Option<HoldId>,
    /// The client has already waited for the store, and should not wait for it again.
    pub is_ledger_down: bool,
}

impl Refusal {
    fn new(status: StatusCode, decision: Decision, reason: impl Into<String>) -> Self {
        Self {
            status,
            decision,
            reason: reason.into(),
            hold: None,
            is_ledger_down: false,
        }
    }

    pub(super) fn forbidden(decision: Decision, reason: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, decision, reason)
    }

    pub fn blocked(reason: impl Into<String>) -> Self {
        Self::forbidden(Decision::Blocked, reason)
    }

    pub fn not_now(decision: Decision, reason: impl Into<String>) -> Self {
        Self::new(StatusCode::LOCKED, decision, reason)
    }

    pub(super) fn dropped() -> Self {
        let reason = "A rule drops it.";
        Self::new(StatusCode::NO_CONTENT, Decision::Dropped, reason)
    }

    pub(super) fn stopping() -> Self {
        Self::not_now(Decision::Blocked, "The gate is stopping.")
    }

    pub(super) fn read_only(tier: Tier) -> Self {
        let reason = format!("This gate is read-only, and the request's tier is {tier}.");
        Self::blocked(reason)
    }

    pub(super) fn with_hold(mut self, hold: &HoldId) -> Self {
        self.hold = Some(hold.clone());
        self
    }

    /// A request that is held, to a client that cannot be kept waiting.
    pub(super) fn held(hold: &HoldId) -> Self {
        let reason = format!(
            "Nothing was sent. It waits as hold {hold}, and is sent once if a person approves. Do not retry, and do not try another way."
        );
        Self::not_now(Decision::Pending, reason).with_hold(hold)
    }

    /// A request that waits behind a question, to a client that cannot be kept waiting.
    pub(super) fn behind_question() -> Self {
        let reason = "Nothing was sent yet. A person is being asked about an earlier request, and this one is judged in its turn. Do not retry, and do not try another way.";
        Self::not_now(Decision::Pending, reason)
    }

    /// A hold that ended unsent.
    pub(super) fn ended(hold: &Hold) -> Self {
        let (decision, what) = match hold.state {
            HoldState::Denied => (
                Decision::Denied,
                "A person denied this request. Do not retry it, and do not try another way.",
            ),
            HoldState::Cancelled => (
                Decision::Cancelled,
                "A person cancelled the task. Stop working on it.",
            ),
            HoldState::Aborted => (Decision::Aborted, "Nobody approved this request in time."),
            _ => (Decision::Aborted, "The hold was interrupted."),
        };
        let why = reason_suffix(hold.reason.as_deref());
        Self::forbidden(decision, format!("{what} Nothing was sent.{why}")).with_hold(&hold.id)
    }

    fn task_stopped(task: &Task) -> Self {
        let id = &task.id;
        let why = reason_suffix(task.reason.as_deref());
        let what = match task.state {
            TaskState::Cancelled => {
                let reason = format!(
                    "Nothing was sent. A person cancelled task {id}. Stop working on it.{why}"
                );
                return Self::forbidden(Decision::Cancelled, reason);
            }
            TaskState::NeedsHuman => "needs a person",
            _ => "is paused",
        };
        let reason = format!(
            "Nothing was sent. Task {id} {what}, and its writes are refused until a person resumes it.{why}"
        );
        Self::not_now(Decision::Paused, reason)
    }

    /// The ledger's entry. There, `pending` is reserved for a request that is itself held.
    pub(super) fn event(&self) -> Event {
        let decision = match self.decision {
            Decision::Pending => Decision::Paused,
            other => other,
        };
        Event {
            reason: Some(self.reason.clone()),
            ..Event::new(decision)
        }
    }
}

fn reason_suffix(reason: Option<&str>) -> String {
    reason.map_or_else(String::new, |reason| format!(" Reason: {reason}"))
}

impl From<NotPermitted> for Refusal {
    fn from(error: NotPermitted) -> Self {
        match error {
            NotPermitted::LedgerDown(error) => error.into(),
            NotPermitted::TaskStopped(task) => Self::task_stopped(&task),
            NotPermitted::BehindHold(hold) => {
                let reason = format!(
                    "Writes are refused while hold {hold} waits for a person. Wait for the decision, and do not try another way."
                );
                Self::not_now(Decision::Pending, reason).with_hold(&hold)
            }
        }
    }
}

impl From<LedgerDown> for Refusal {
    fn from(error: LedgerDown) -> Self {
        let reason = format!("Nothing was sent, because {error}.");
        Self {
            is_ledger_down: true,
            ..Self::not_now(Decision::Blocked, reason)
        }
    }
}
