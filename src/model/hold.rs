//! A hold as approvers see it, and the states it goes through. Pure.
//!
//! `pending -> approved -> sending -> sent | failed | unknown`

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use super::{
    Decision, Event, Evidence, HoldId, Note, NoteKind, OperationFacts, Outcome, Proposal,
    RedactedField, RequestFacts, RunId, SnapshotValues,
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

/// What can happen to a hold.
#[derive(Clone, Copy, Debug)]
pub(crate) enum HoldEvent {
    /// A person approves or denies it, or cancels its task.
    Decide(HoldState),
    /// Its time is up, and the rules say to abort.
    TimeOut,
    /// Its gate is stopping, or its WebSocket closed.
    Interrupt,
    /// Its gate takes the approval, in order to send the request.
    Claim,
    /// The attempt to send it ended.
    Finish(Outcome),
    RunDied,
}

/// How many of a site's challenges to sign in one approval outlasts. NTLM needs two, and one more
/// if the client tries Negotiate first.
pub(crate) const MAX_SIGN_IN_STEPS: u8 = 3;

impl RequestFacts {
    /// Whether both have the same task, method, URL and body.
    pub fn is_same_request(&self, other: &Self) -> bool {
        self.task == other.task
            && self.method == other.method
            && self.url == other.url
            && self.body_digest == other.body_digest
    }
}

impl HoldState {
    /// Every transition of a hold, but for `Sent` to `Sending` after a challenge to sign in.
    /// An event that does not apply leaves the state as it is.
    pub fn after(self, event: HoldEvent) -> Self {
        use HoldEvent::*;
        use HoldState::*;
        match (self, event) {
            (Pending, Decide(decided @ (Approved | Denied))) => decided,
            (Pending, TimeOut) => Aborted,
            (Pending | Approved, Decide(Cancelled)) => Cancelled,
            (Pending | Approved, Interrupt | RunDied) => Interrupted,
            (Approved, Claim) => Sending,
            // A gate claims again only if its first commit landed but reported failure. It made no
            // permit then, and it gets none now.
            (Sending, Claim) => Failed,
            (Sending, Finish(Outcome::Sent)) => Sent,
            (Sending, Finish(Outcome::NotSent | Outcome::Failed)) => Failed,
            (Sending, Finish(Outcome::Sending | Outcome::Unknown) | RunDied) => Unknown,
            _ => self,
        }
    }

    /// Applies to a stored state the events that a dead or stuck run cannot store itself.
    pub fn in_effect(self, run_alive: bool, timed_out: bool) -> Self {
        match (run_alive, timed_out) {
            (false, _) => self.after(HoldEvent::RunDied),
            (true, true) => self.after(HoldEvent::TimeOut),
            (true, false) => self,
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
    /// Why the site's answer counts as a failure, which it may do whatever its status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// The built-in rule's own summary, if the site's words have taken its place as the title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule_summary: Option<String>,
    /// The rule that an approver may save with the approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Proposal>,
    /// The last time that a person denied this task the same request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denied_before: Option<Denial>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Denial {
    pub hold: HoldId,
    pub by: Option<String>,
    pub at: Option<Timestamp>,
    pub reason: Option<String>,
}

impl Card {
    /// Whether two requests with one method and URL ask for the same thing. Masked values may
    /// differ, since a form often has a new token each time.
    pub fn has_same_content(&self, other: &Self) -> bool {
        let has_same_body = self.facts.body_digest == other.facts.body_digest;
        let is_same = |(ours, theirs): (&CardOperation, &CardOperation)| {
            let is_shown =
                ours.unread.is_none() && ours.more_fields == 0 && !ours.fields.is_empty();
            // A header may name the operation, so an equal body does not settle it.
            let (one, other) = (&ours.facts, &theirs.facts);
            (&one.method, &one.path, &one.name) == (&other.method, &other.path, &other.name)
                && (has_same_body || is_shown && ours.fields == theirs.fields)
        };
        (has_same_body || self.more_operations == 0)
            && self.operations.len() == other.operations.len()
            && self.operations.iter().zip(&other.operations).all(is_same)
    }

    /// Whether it is held only because no rule names it.
    pub fn is_question(&self) -> bool {
        self.facts.rule.is_none()
    }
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
    /// Returns whether the event changed its state.
    pub fn apply(&mut self, event: HoldEvent) -> bool {
        let before = self.state;
        self.state = before.after(event);
        self.state != before
    }

    /// The ledger event for its current state.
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
    use super::HoldEvent::{self, *};
    use super::HoldState::{self, *};
    use super::Outcome;

    const APPROVE: (HoldEvent, HoldState) = (Decide(Approved), Approved);
    const CLAIM: (HoldEvent, HoldState) = (Claim, Sending);

    /// Each step is an event, and the state that it must lead to.
    #[track_caller]
    fn transcript(steps: &[(HoldEvent, HoldState)]) {
        let mut state = Pending;
        for (event, expected) in steps {
            state = state.after(*event);
            assert_eq!(state, *expected, "after {event:?}");
        }
    }

    #[test]
    fn an_approved_hold_is_sent_and_ends_with_its_outcome() {
        transcript(&[
            (Claim, Pending),
            APPROVE,
            CLAIM,
            (Finish(Outcome::Sent), Sent),
        ]);
        transcript(&[APPROVE, CLAIM, (Finish(Outcome::Failed), Failed)]);
        transcript(&[APPROVE, CLAIM, (Finish(Outcome::Unknown), Unknown)]);
    }

    #[test]
    fn the_first_decision_wins() {
        transcript(&[(Decide(Denied), Denied), (Decide(Approved), Denied)]);
        transcript(&[(TimeOut, Aborted), (Decide(Approved), Aborted)]);
        transcript(&[APPROVE, (Decide(Denied), Approved), (TimeOut, Approved)]);
    }

    #[test]
    fn a_cancellation_or_an_interruption_works_until_the_hold_is_claimed() {
        transcript(&[APPROVE, (Decide(Cancelled), Cancelled), (Claim, Cancelled)]);
        transcript(&[APPROVE, (Interrupt, Interrupted), (Claim, Interrupted)]);
        transcript(&[
            APPROVE,
            CLAIM,
            (Decide(Cancelled), Sending),
            (Interrupt, Sending),
        ]);
    }

    #[test]
    fn a_second_claim_or_a_crash_never_sends() {
        transcript(&[APPROVE, CLAIM, (Claim, Failed), (Claim, Failed)]);
        transcript(&[APPROVE, (RunDied, Interrupted), (Claim, Interrupted)]);
        transcript(&[APPROVE, CLAIM, (RunDied, Unknown), (Claim, Unknown)]);
        assert_eq!(Pending.in_effect(true, true), Aborted);
        assert_eq!(Sending.in_effect(false, false), Unknown);
    }

    #[test]
    fn the_only_way_to_sending_is_one_approval_of_a_pending_hold() {
        let open = [Pending, Approved, Sending];
        let ended = [
            Sent,
            Failed,
            Unknown,
            Denied,
            Aborted,
            Cancelled,
            Interrupted,
        ];
        let states = [&open[..], &ended].concat();
        let mut events = vec![TimeOut, Interrupt, Claim, RunDied];
        events.extend([Outcome::Sent, Outcome::Failed, Outcome::Unknown].map(Finish));
        events.extend(states.iter().copied().map(Decide));
        for from in states {
            assert!(ended.contains(&from.after(RunDied)), "{from}");
            for event in events.iter().copied() {
                let to = from.after(event);
                let is_allowed = match to {
                    _ if to == from => true,
                    Pending => false,
                    Approved => from == Pending && matches!(event, Decide(Approved)),
                    Sending => from == Approved && matches!(event, Claim),
                    _ => open.contains(&from),
                };
                assert!(is_allowed, "{event:?} leads from {from} to {to}");
            }
        }
    }
}
