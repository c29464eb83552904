//! Why something was not sent, in words for whoever asked.

use http::StatusCode;

use crate::ledger::LedgerDown;
use crate::model::{Decision, Event, Hold, HoldId, HoldState, Task, TaskState};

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
    pub fn blocked(reason: impl Into<String>) -> Self {
        Self {
            status: StatusCode::FORBIDDEN,
            decision: Decision::Blocked,
            reason: reason.into(),
            hold: None,
            is_ledger_down: false,
        }
    }

    pub fn not_now(decision: Decision, reason: impl Into<String>) -> Self {
        Self {
            status: StatusCode::LOCKED,
            decision,
            reason: reason.into(),
            hold: None,
            is_ledger_down: false,
        }
    }

    pub(super) fn dropped() -> Self {
        Self {
            status: StatusCode::NO_CONTENT,
            decision: Decision::Dropped,
            reason: "A rule drops it.".into(),
            hold: None,
            is_ledger_down: false,
        }
    }

    pub(super) fn stopping() -> Self {
        Self::not_now(Decision::Blocked, "The gate is stopping.")
    }

    /// Why this task may not write, if it may not.
    pub(super) fn for_task(task: &Task) -> Option<Self> {
        let why = task
            .reason
            .as_ref()
            .map(|reason| format!(" Reason: {reason}"))
            .unwrap_or_default();
        let paused = |what| {
            Self::not_now(
                Decision::Paused,
                format!(
                    "Nothing was sent. Task {} {what}, and its writes are refused until a person resumes it.{why}",
                    task.id
                ),
            )
        };
        match task.state {
            TaskState::Active => None,
            TaskState::Paused => Some(paused("is paused")),
            TaskState::NeedsHuman => Some(paused("needs a person")),
            TaskState::Cancelled => Some(Self {
                decision: Decision::Cancelled,
                ..Self::blocked(format!(
                    "Nothing was sent. A person cancelled task {}. Stop working on it.{why}",
                    task.id
                ))
            }),
        }
    }

    /// A write from a task that is waiting for a person.
    pub(super) fn behind(hold: HoldId) -> Self {
        let reason = format!(
            "Writes are refused while hold {hold} waits for a person. Wait for the decision, and do not try another way."
        );
        Self {
            hold: Some(hold),
            ..Self::not_now(Decision::Pending, reason)
        }
    }

    /// A request that is held, to a client that cannot be kept waiting.
    pub(super) fn held(hold: &HoldId) -> Self {
        let reason = format!(
            "Nothing was sent. It waits as hold {hold}, and is sent once if a person approves. Do not retry, and do not try another way."
        );
        Self {
            hold: Some(hold.clone()),
            ..Self::not_now(Decision::Pending, reason)
        }
    }

    /// A hold that ended unsent.
    pub(super) fn ended(hold: &Hold) -> Self {
        let what = match hold.state {
            HoldState::Denied => {
                "A person denied this request. Do not retry it, and do not try another way."
            }
            HoldState::Cancelled => "A person cancelled the task. Stop working on it.",
            HoldState::Aborted => "Nobody approved this request in time.",
            _ => "The hold was interrupted.",
        };
        let decision = match hold.state {
            HoldState::Denied | HoldState::Cancelled => hold.state.decision(),
            _ => Decision::Aborted,
        };
        let why = hold
            .reason
            .as_ref()
            .map(|reason| format!(" Reason: {reason}"))
            .unwrap_or_default();
        Self {
            decision,
            hold: Some(hold.id.clone()),
            ..Self::blocked(format!("{what} Nothing was sent.{why}"))
        }
    }

    /// For the ledger, where `pending` is kept for a request that is itself held.
    pub(super) fn event(&self) -> Event {
        let decision = if self.decision == Decision::Pending {
            Decision::Paused
        } else {
            self.decision
        };
        Event {
            reason: Some(self.reason.clone()),
            ..Event::new(decision)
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
