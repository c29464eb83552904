//! What became of one request, in words for an agent. No I/O.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::model::{Decision, Denial, Event, Outcome, RequestFacts, printable};

const NO_RETRY: &str = "Do not retry it, and do not try another way.";
const MAX_OPERATIONS: usize = 5;

/// A write or a stopped request, as its latest entry left it.
#[derive(Clone)]
pub(super) struct Attempt {
    /// Where the latest entry about it is in the store.
    pub position: i64,
    pub ts: Timestamp,
    pub facts: Arc<RequestFacts>,
    pub event: Event,
    /// Why the site's answer counts as a failure.
    pub failure: Option<String>,
    /// Its snapshot was the same after it as before.
    pub changed_nothing: bool,
    pub denied_before: Option<Denial>,
    /// How many like requests it stands for, itself included.
    pub count: usize,
}

impl Attempt {
    pub fn was_stopped(&self) -> bool {
        !matches!(self.event.decision, Decision::Passed | Decision::Approved)
    }

    pub fn is_on_its_way(&self) -> bool {
        !self.was_stopped() && matches!(self.event.outcome, Outcome::NotSent | Outcome::Sending)
    }

    pub fn went_through(&self) -> bool {
        // A failure is recorded only once the answer's body has come, and never for a challenge.
        let is_turned_away = matches!(self.event.status, Some(301 | 307 | 308 | 400..));
        self.event.outcome == Outcome::Sent
            && self.failure.is_none()
            && !(is_turned_away || self.changed_nothing)
    }

    /// Equal for requests that are told as one. The query of a refused request is left out, since
    /// a beacon has a new one each time.
    pub fn repeat_key(&self) -> String {
        let url = self.facts.url.as_str();
        let is_refused = self.was_stopped() && self.event.hold.is_none();
        let address = match url.split_once('?') {
            Some((address, _)) if is_refused => address,
            _ => url,
        };
        let request = self.name(address);
        format!("{request} {:?} {}", self.event.hold, self.result())
    }

    pub fn view(&self) -> Value {
        let Self { facts, event, .. } = self;
        let repeats = match self.count {
            1 => String::new(),
            count => format!(" ({count} times)"),
        };
        let text = format!("{}{repeats} {}", self.name(&facts.url), self.result());
        json!({
            "ts": self.ts, "method": facts.method, "url": facts.url, "step": facts.step,
            "tier": facts.tier, "rule": facts.rule, "summary": facts.summary,
            "decision": event.decision, "outcome": event.outcome, "hold": event.hold,
            "status": event.status, "reason": event.reason, "failure": self.failure,
            "count": self.count, "went_through": self.went_through(), "text": printable(&text),
        })
    }

    fn name(&self, address: &str) -> String {
        let request = match self.facts.method.as_str() {
            "WS" => format!("A WebSocket message to {address}"),
            method => format!("{method} {address}"),
        };
        let operations = self.facts.operations.iter();
        let names = operations.filter_map(|operation| operation.name.as_deref());
        let names: Vec<_> = names.take(MAX_OPERATIONS).collect();
        if names.is_empty() {
            return request;
        }
        format!("{request} [{}]", names.join(", "))
    }

    /// The rest of a sentence that begins with the request.
    fn result(&self) -> String {
        let event = &self.event;
        let why = reason_suffix(event.reason.as_deref());
        let sent = match event.decision {
            Decision::Approved => "was approved and sent once",
            _ => "was sent",
        };
        if let Some(failure) = &self.failure {
            return format!(
                "{sent}, and the site's answer says that it failed: {failure}. Tell your user."
            );
        }
        match (event.decision, event.outcome) {
            (_, Outcome::Sent) if self.changed_nothing => format!(
                "{sent}, but its snapshot did not change, so it may have had no effect. Check the site."
            ),
            (Decision::Pending, _) => self.held(),
            (Decision::Denied, _) => {
                format!("was denied by a person, and not sent.{why} {NO_RETRY}")
            }
            (Decision::Paused, _) => {
                format!("was refused while the task waited for a person, and not sent.{why}")
            }
            _ if self.was_stopped() => format!("was stopped, and not sent.{why} {NO_RETRY}"),
            (_, Outcome::NotSent | Outcome::Sending) => {
                "is on its way, and the site has not answered yet. Do not send it again.".into()
            }
            (_, Outcome::Failed) => format!("could not be sent.{why}"),
            (_, Outcome::Unknown) => format!(
                "{sent}, but no answer came. Do not send it again. Ask a person to check the site."
            ),
            (_, Outcome::Sent) => match (event.status, &event.location) {
                (_, Some(location)) => format!("{sent}, and the site redirected to {location}"),
                (Some(status), None) => format!("{sent}, and the site answered {status}."),
                (None, None) => format!("{sent}."),
            },
        }
    }

    fn held(&self) -> String {
        let id = self.event.hold.as_ref().map_or("", |id| id.as_str());
        let mut text = format!("is not sent: it waits for a person as hold {id}.");
        if let Some(denial) = &self.denied_before {
            let why = reason_suffix(denial.reason.as_deref());
            text += &format!(" A person already denied the same request.{why}");
        }
        format!("{text} {NO_RETRY}")
    }
}

fn reason_suffix(reason: Option<&str>) -> String {
    reason.map_or_else(String::new, |reason| {
        format!(" Reason: {}.", reason.trim_end_matches('.'))
    })
}
