//! What the waiting page says. A pending navigation freezes browser automation, so a held one is
//! answered at once with this page.

use http::{Response, StatusCode};

use super::held::{HeldRequest, Stage};
use super::result::HoldResult;
use crate::gate::answer::{About, Page};
use crate::gate::{Refusal, ReplyFormat};
use crate::model::{Decision, Hold, HoldState, Outcome, RequestFacts};
use crate::system::body::Body;

const SENT: &str = "Approved and sent";
const UNANSWERED: &str = "Approved, but the site did not answer";
const OUTCOME_UNKNOWN: &str =
    "The outcome is unknown: the site may have acted on it. Do not send it again.";

impl Stage {
    /// The page stays in view when the answer is a download or a 204, so these
    /// words must still be true then.
    pub(super) fn title_and_detail(&self, facts: &RequestFacts) -> (&'static str, &'static str) {
        // A request that waited behind a question may pass by a rule, with no approval.
        let (sent, unanswered) = if facts.tier.stops() {
            (SENT, UNANSWERED)
        } else {
            ("Sent", "The site did not answer")
        };
        match self {
            Self::BehindQuestion => (
                "Waiting for a person to answer",
                "Nothing was sent to the site. A person is being asked about an earlier request, and this one waits its turn. \
                If you are an agent: do not retry, reload or go back, and do not try another way to do it. \
                Tell your user that an answer is needed, and wait here. This page gives way to the result by itself.",
            ),
            Self::Recording | Self::Pending if facts.rule.is_none() => (
                "Waiting for a person to approve",
                "Nothing was sent to the site. No rule names this request, so it waits until a person approves it. \
                If you are an agent: do not retry, reload or go back, and do not try another way to do it. \
                Tell your user that approval is needed, and wait here. This page gives way to the result by itself.",
            ),
            Self::Passing => (
                "Waiting for the site",
                "A rule passes this request, and it is being sent once. Do not send it again. \
                This page gives way to the site's answer by itself.",
            ),
            Self::Recording | Self::Pending => (
                "Waiting for a person to approve",
                "Nothing was sent to the site. This action cannot be taken back, so it waits until a person approves it. \
                If you are an agent: do not retry, reload or go back, and do not try another way to do it. \
                Tell your user that approval is needed, and wait here. This page gives way to the result by itself.",
            ),
            Self::Sending => (
                "Approved, and waiting for the site",
                "A person approved this request, and it is being sent once. Do not send it again. \
                This page gives way to the site's answer by itself.",
            ),
            Self::Ended(result) => match **result {
                HoldResult::Refused(ref refusal) => {
                    (refusal.title(), "Nothing was sent to the site.")
                }
                HoldResult::Failed(ref error) if error.outcome() == Outcome::Unknown => {
                    (unanswered, OUTCOME_UNKNOWN)
                }
                HoldResult::Failed(_) => (unanswered, "Do not send it again."),
                HoldResult::Buffered(_) | HoldResult::Streaming(_) => (
                    sent,
                    "The site has answered. If this page stays, the answer was a download or had no content. Do not send it again.",
                ),
            },
        }
    }
}

impl HeldRequest {
    pub(super) fn waiting_page(&self, format: &ReplyFormat) -> Response<Body> {
        self.page_polled();
        let facts = self.facts();
        let stage = self.stage.borrow().clone();
        let (title, detail) = stage.title_and_detail(&facts);
        let is_hold = facts.tier.stops() && !matches!(stage, Stage::BehindQuestion);
        let is_undecided = matches!(stage, Stage::Pending | Stage::BehindQuestion);
        let page = Page {
            next_step: is_undecided.then(|| format!("A person decides in {}.", format.console())),
            hold: is_hold.then_some(&self.id),
            ticket: Some(&self.ticket_path()),
            is_waiting: true,
            ..About::request(&facts).page(title, detail)
        };
        page.answer(StatusCode::ACCEPTED, Some(Decision::Pending), format)
    }
}

/// The page for a hold that has left memory, from what the store has of it.
pub(super) fn past_hold_page(hold: Option<&Hold>, format: &ReplyFormat) -> Response<Body> {
    let (title, detail) = hold.and_then(past_outcome).unwrap_or_else(|| {
        let detail = "The gate no longer knows this hold. Ask a person what became of it, and do not send it again.";
        ("Unknown hold", detail.into())
    });
    let page = Page {
        request: hold.map(|hold| &*hold.card.facts),
        hold: hold.map(|hold| &hold.id),
        ..Page::new(title, &detail)
    };
    page.answer(StatusCode::GONE, None, format)
}

/// A title and its detail. None while another gate has the hold.
fn past_outcome(hold: &Hold) -> Option<(&'static str, String)> {
    Some(match hold.state {
        HoldState::Pending | HoldState::Approved | HoldState::Sending => return None,
        HoldState::Sent => {
            let detail =
                "It was sent once. The gate no longer has the site's answer. Do not send it again.";
            (SENT, detail.into())
        }
        HoldState::Failed => (UNANSWERED, "Nothing was sent to the site.".into()),
        HoldState::Unknown => (UNANSWERED, OUTCOME_UNKNOWN.into()),
        HoldState::Denied | HoldState::Aborted | HoldState::Cancelled | HoldState::Interrupted => {
            let refusal = Refusal::ended(hold);
            (refusal.title(), refusal.reason)
        }
    })
}
