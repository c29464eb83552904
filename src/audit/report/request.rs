//! One request of a task, and what the site's answer says about its effect. Pure.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use serde::Serialize;

use super::shown::Shown;
use crate::audit::formats::pages;
use crate::audit::optional;
use crate::model::{
    Decision, Event, HoldId, Outcome, RedactedField, RequestFacts, SnapshotValues, SummarySource,
    Tier,
};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Request {
    pub ts: Timestamp,
    pub step: Option<Arc<str>>,
    pub method: String,
    pub url: String,
    pub tier: Tier,
    pub rule: Option<Arc<str>>,
    /// The title of its card.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary_from: Option<SummarySource>,
    pub decision: Decision,
    pub decided_by: Option<String>,
    pub hold: Option<HoldId>,
    pub outcome: Outcome,
    pub status: Option<u16>,
    pub reason: Option<String>,
    /// Why the site's answer counts as a failure.
    pub failure: Option<String>,
    pub before: Option<SnapshotValues>,
    pub after: Option<SnapshotValues>,
    pub url_before: Option<String>,
    pub url_after: Option<String>,
    #[serde(skip)]
    pub facts: Arc<RequestFacts>,
    #[serde(skip)]
    shown: Arc<OnceLock<Shown>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Succeeded,
    /// It was not sent, or the site refused it.
    Nothing,
    /// It is held, or is a read that the site has yet to answer.
    Waiting,
    /// The site told the client to send it elsewhere.
    Redirected,
    /// It left, and the site's own answer never came.
    Unanswered,
    /// The site answered, but that does not settle it, for this reason.
    Doubtful(&'static str),
}

impl Request {
    pub(super) fn new(ts: Timestamp, facts: &Arc<RequestFacts>, event: &Event) -> Self {
        let (url_before, url_after) = pages(facts, event);
        Self {
            ts,
            step: facts.step.clone(),
            method: facts.method.clone(),
            url: facts.url.clone(),
            tier: facts.tier,
            rule: facts.rule.clone(),
            summary: facts.summary.clone(),
            summary_from: facts.summary_from,
            decision: event.decision,
            decided_by: event.decided_by.clone(),
            hold: event.hold.clone(),
            outcome: event.outcome,
            status: event.status,
            reason: event.reason.clone(),
            failure: None,
            before: None,
            after: None,
            url_before,
            url_after,
            facts: Arc::clone(facts),
            shown: Arc::default(),
        }
    }

    /// Its words are read once, however many steps it is compared with.
    pub(super) fn shown(&self) -> &Shown {
        self.shown.get_or_init(|| Shown::of(&self.facts))
    }

    pub(super) fn is_read(&self) -> bool {
        self.tier == Tier::Read
    }

    pub(super) fn effect(&self) -> Effect {
        match self.outcome {
            Outcome::NotSent if self.decision == Decision::Pending => Effect::Waiting,
            Outcome::NotSent | Outcome::Failed => Effect::Nothing,
            Outcome::Sending if self.is_read() => Effect::Waiting,
            Outcome::Unknown if self.is_read() => Effect::Nothing,
            Outcome::Sending | Outcome::Unknown => Effect::Unanswered,
            Outcome::Sent => self.effect_of_answer(),
        }
    }

    pub(super) fn may_have_had_effect(&self) -> bool {
        !self.is_read() && self.outcome.may_have_left() && self.effect() != Effect::Nothing
    }

    fn effect_of_answer(&self) -> Effect {
        let Some(status) = self.status else {
            return Effect::Doubtful("a site does not acknowledge a WebSocket message");
        };
        let has_failed = status >= 400 || self.failure.is_some();
        if self.is_read() {
            return match status {
                _ if has_failed => Effect::Nothing,
                300..=303 | 305.. => Effect::Redirected,
                _ => Effect::Succeeded,
            };
        }
        match (status, self.snapshot_changed()) {
            // A gateway gave up, and the server behind it may have carried on.
            (502 | 504, _) => Effect::Unanswered,
            (_, Some(true)) if has_failed => Effect::Doubtful("yet the snapshot changed"),
            _ if has_failed => Effect::Nothing,
            (_, Some(true)) => Effect::Succeeded,
            (301 | 307 | 308, _) => Effect::Redirected,
            (_, Some(false)) => Effect::Doubtful("but the snapshot did not change"),
            (202, None) => Effect::Doubtful("so the site has only queued it"),
            (_, None) => Effect::Succeeded,
        }
    }

    fn snapshot_changed(&self) -> Option<bool> {
        self.before.as_ref()?.differs_from(self.after.as_ref()?)
    }

    /// Whether both ask for the same operations at the same URL, with the same ids.
    pub(super) fn has_endpoint_of(&self, other: &Self) -> bool {
        let own_names = self.facts.operations.iter().map(|each| &each.name);
        let other_names = other.facts.operations.iter().map(|each| &each.name);
        self.method == other.method
            && self.url == other.url
            && own_names.eq(other_names)
            && self.ids().eq(other.ids())
    }

    fn ids(&self) -> impl Iterator<Item = &RedactedField> {
        let fields = self.facts.preview.iter();
        fields.filter(|field| field.name.to_lowercase().ends_with("id"))
    }

    /// Compares the recorded fields, since a form's token may differ on each try.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        let has_same_body = match self.facts.preview[..] {
            [] => self.facts.body_digest == other.facts.body_digest,
            _ => self.facts.preview == other.facts.preview,
        };
        has_same_body && self.has_endpoint_of(other)
    }

    pub(super) fn line(&self) -> String {
        format!("{} {}", self.method, self.url)
    }

    /// What became of it, in a few words.
    pub(super) fn result(&self) -> String {
        let by = optional(" by ", self.decided_by.as_ref());
        let approved = match self.decision {
            Decision::Approved => format!("approved{by}, "),
            _ => String::new(),
        };
        match (self.outcome, &self.failure) {
            (Outcome::NotSent, _) => format!("{}{by}, not sent", self.decision),
            (Outcome::Sent, Some(failure)) => format!("{approved}sent, failed: {failure}"),
            (Outcome::Sent, None) => format!("{approved}sent{}", optional(", ", self.status)),
            (Outcome::Failed, _) => format!("{approved}could not be sent"),
            (Outcome::Sending, _) => format!("{approved}no answer yet"),
            (Outcome::Unknown, _) => format!("{approved}outcome unknown"),
        }
    }

    /// The result, with the reason that it was not sent or is in doubt.
    pub(super) fn explained_result(&self) -> String {
        let why = match self.effect() {
            Effect::Doubtful(why) => format!(", {why}"),
            Effect::Redirected => optional(", redirected to ", self.url_after.as_ref()),
            _ if self.outcome == Outcome::Sent => String::new(),
            _ => optional(": ", self.reason.as_deref()),
        };
        self.result() + why.trim_end_matches('.')
    }

    pub(super) fn sentence(&self) -> String {
        format!("{} ({})", self.line(), self.explained_result())
    }
}
