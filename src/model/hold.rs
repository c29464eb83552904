//! A hold as approvers see it, and the states it goes through. Pure.
//!
//! `pending -> approved -> sending -> sent | failed | unknown`

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use super::{
    Decision, Event, HoldId, Note, NoteKind, OperationFacts, Outcome, RedactedField, RequestFacts,
    RunId, SnapshotValues,
};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum HoldState {
    Pending,
    Approved,
    Sending,
    Sent,
    Failed,
    Unknown,
    Denied,
    Aborted,
    Cancelled,
    Interrupted,
}

impl HoldState {
    pub fn can_become(self, next: Self) -> bool {
        use HoldState::*;
        matches!(
            (self, next),
            (Pending, Approved | Denied | Aborted)
                | (Pending | Approved, Cancelled | Interrupted)
                | (Approved, Sending)
                | (Sending, Sent | Failed | Unknown)
        )
    }

    /// What a stored state amounts to. A run that died or is stuck cannot say so itself.
    pub fn in_effect(self, run_alive: bool, past_abort: bool) -> Self {
        match self {
            Self::Pending | Self::Approved if !run_alive => Self::Interrupted,
            Self::Sending if !run_alive => Self::Unknown,
            Self::Pending if past_abort => Self::Aborted,
            state => state,
        }
    }

    pub fn decision(self) -> Decision {
        match self {
            Self::Pending => Decision::Pending,
            Self::Approved | Self::Sending | Self::Sent | Self::Failed | Self::Unknown => {
                Decision::Approved
            }
            Self::Denied => Decision::Denied,
            Self::Aborted => Decision::Aborted,
            Self::Cancelled => Decision::Cancelled,
            Self::Interrupted => Decision::Interrupted,
        }
    }

    pub fn after(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Sent => Self::Sent,
            Outcome::NotSent | Outcome::Failed => Self::Failed,
            Outcome::Sending | Outcome::Unknown => Self::Unknown,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Hold {
    pub id: HoldId,
    pub state: HoldState,
    #[serde(flatten)]
    pub card: Card,
    pub run: RunId,
    /// Its run has yet to act on its decision.
    #[serde(skip)]
    pub open: bool,
    pub created: Timestamp,
    pub due: Timestamp,
    pub overdue: bool,
    /// The time in `expires` has passed while it waits.
    pub expired: bool,
    pub client_present: bool,
    /// The last hold with the same method and URL.
    pub repeats: Option<HoldId>,
    pub decided_by: Option<String>,
    pub decided_at: Option<Timestamp>,
    pub reason: Option<String>,
    /// The site's status code, once it has answered.
    pub status: Option<u16>,
    /// Oldest first.
    pub notes: Vec<Note>,
}

/// What a person needs in order to decide, redacted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Card {
    #[serde(flatten)]
    pub facts: Arc<RequestFacts>,
    pub category: Option<String>,
    pub impact: Option<String>,
    pub headers: Vec<RedactedField>,
    pub operations: Vec<CardOperation>,
    /// Operations of a batch past the number that a card lists.
    pub more_operations: usize,
    pub expires: Option<Expiry>,
    /// What the rule's snapshot found when the request was held.
    pub current: Option<SnapshotValues>,
}

/// When the request's own token or signature says that it runs out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Expiry {
    pub what: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CardOperation {
    /// Its position in the request.
    pub index: usize,
    #[serde(flatten)]
    pub facts: OperationFacts,
    pub query: Vec<RedactedField>,
    pub fields: Vec<RedactedField>,
    /// Fields past the number that a card lists.
    pub more_fields: usize,
    /// Why the body has no fields to show, if there is a body.
    pub unread: Option<String>,
}

impl Hold {
    /// The ledger's word for where this hold stands.
    pub fn event(&self) -> Event {
        Event {
            hold: Some(self.id.clone()),
            decided_by: self.decided_by.clone(),
            decided_at: self.decided_at,
            reason: self.reason.clone(),
            ..Event::new(self.state.decision())
        }
    }

    /// Its state, in a few words for a person.
    pub fn progress(&self) -> String {
        let by = self
            .decided_by
            .as_ref()
            .map(|by| format!(" by {by}"))
            .unwrap_or_default();
        match (self.state, self.status) {
            (HoldState::Pending, _) if self.overdue => "pending, and overdue".into(),
            (HoldState::Sent, Some(status)) => {
                format!("approved{by} and sent; the site answered {status}")
            }
            (HoldState::Sent, None) => format!("approved{by} and sent"),
            (HoldState::Sending, _) => format!("approved{by}; the site has not answered yet"),
            (HoldState::Failed, _) => format!("approved{by}, but sending failed and nothing left"),
            (HoldState::Unknown, _) => {
                format!("approved{by}; it is unknown whether the site acted on it")
            }
            (HoldState::Interrupted, _) => "interrupted; nothing was sent".into(),
            (HoldState::Pending | HoldState::Approved, _) => format!("{}{by}", self.state),
            (state, _) => format!("{state}{by}; nothing was sent"),
        }
    }

    /// An approver has asked for one, and none has come since.
    pub fn wants_screenshot(&self) -> bool {
        let last = self
            .notes
            .iter()
            .rfind(|note| matches!(note.kind, NoteKind::ScreenshotAsked | NoteKind::Screenshot));
        self.state == HoldState::Pending
            && last.is_some_and(|note| note.kind == NoteKind::ScreenshotAsked)
    }

    pub fn title(&self) -> String {
        let facts = &self.card.facts;
        facts
            .summary
            .clone()
            .unwrap_or_else(|| format!("{} {}", facts.method, facts.url))
    }
}

#[cfg(test)]
mod tests {
    use crate::model::HoldState::{self, *};

    const ALL: [HoldState; 10] = [
        Pending,
        Approved,
        Sending,
        Sent,
        Failed,
        Unknown,
        Denied,
        Aborted,
        Cancelled,
        Interrupted,
    ];

    fn ways_into(state: HoldState) -> Vec<HoldState> {
        ALL.into_iter()
            .filter(|from| from.can_become(state))
            .collect()
    }

    #[test]
    fn the_only_way_to_sending_is_one_approval_of_a_pending_hold() {
        assert_eq!(ways_into(Sending), [Approved]);
        assert_eq!(ways_into(Approved), [Pending]);
        assert_eq!(ways_into(Pending), []);
    }

    #[test]
    fn neither_time_nor_a_crash_leaves_a_hold_that_can_be_sent() {
        for state in ALL {
            let after_crash = state.in_effect(false, false);
            assert!(
                ALL.iter().all(|next| !after_crash.can_become(*next)),
                "{state}"
            );
        }
        assert_eq!(Pending.in_effect(true, true), Aborted);
        assert_eq!(Sending.in_effect(false, false), Unknown);
    }
}
