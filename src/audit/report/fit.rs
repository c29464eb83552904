//! Whether a request that was made during a step is that step's own. Pure.

use super::request::Request;
use super::shown::parse_url;
use super::wording::Said;
use crate::model::{PlanOwner, StepMatch, StepOutline, Tier, is_safe_method};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fit {
    Matches,
    Unclear,
    /// It is about another record than the step's, or removes what the step does not.
    Conflicts,
    /// The step's `requests` do not name it, it is of another kind, or the browser made it for itself.
    Unrelated,
}

/// What a step asks to see on the wire.
pub(super) struct Wanted<'a> {
    step: &'a StepOutline,
    owner: PlanOwner,
    said: Said,
}

/// What a request is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Basis {
    Requests,
    Url,
    Words,
    /// An operator's step that says no more than its risk.
    Risk,
}

impl<'a> Wanted<'a> {
    pub fn new(step: &'a StepOutline, owner: PlanOwner) -> Self {
        Self {
            step,
            owner,
            said: Said::of(step),
        }
    }

    pub fn basis(&self, request: &Request) -> Basis {
        let is_operators = self.owner == PlanOwner::Operator;
        // An agent's `requests` do not show that they do what its words say.
        if request.facts.step_match.is_some() && (is_operators || self.said.is_empty()) {
            Basis::Requests
        } else if self.step.risk == Tier::Read && self.step.url.is_some() {
            Basis::Url
        } else if is_operators && self.said.is_empty() {
            Basis::Risk
        } else {
            Basis::Words
        }
    }

    pub fn fit(&self, request: &Request) -> Fit {
        let only_reads = self.step.risk == Tier::Read;
        let is_of_its_kind = match only_reads {
            true => request.is_read() || is_safe_method(&request.method),
            false => !request.is_read(),
        };
        let named = request.facts.step_match;
        if !is_of_its_kind || named == Some(StepMatch::No) || request.facts.is_browsers_own() {
            return Fit::Unrelated;
        }
        let shown = request.shown();
        if self.said.conflicts_with(shown) {
            return Fit::Conflicts;
        }
        let matches = match self.basis(request) {
            _ if named == Some(StepMatch::Unknown) => false,
            Basis::Requests | Basis::Risk => true,
            Basis::Url => self.is_its_page(&request.url).unwrap_or(false),
            Basis::Words => self.said.includes(shown),
        };
        if matches { Fit::Matches } else { Fit::Unclear }
    }

    /// Whether these requests, each of which matches, make up the whole step.
    pub fn is_all(&self, requests: &[&Request]) -> bool {
        let Some(first) = requests.first() else {
            return false;
        };
        if self.basis(first) != Basis::Words {
            return true;
        }
        let shown: Vec<_> = requests.iter().map(|request| request.shown()).collect();
        self.said.is_shown_by(&shown)
    }

    /// Whether a write from outside the step has the step's words.
    pub fn resembles(&self, write: &Request) -> bool {
        self.step.risk != Tier::Read
            && self.said.is_specific()
            && self.said.includes(write.shown())
            && self.said.is_shown_by(&[write.shown()])
    }

    pub fn has_record_of(&self, request: &Request) -> bool {
        self.said.has_record_of(request.shown())
    }

    /// Whether nothing in a write rules out that it is this step's.
    pub fn may_own(&self, write: &Request) -> bool {
        self.step.risk != Tier::Read && !self.said.conflicts_with(write.shown())
    }

    /// The request may add to the step's query.
    fn is_its_page(&self, url: &str) -> Option<bool> {
        let text = self.step.url.as_deref()?;
        let wanted = parse_url(text)?;
        let url = parse_url(url)?;
        let has_pair = |pair| url.query_pairs().any(|own| own == pair);
        Some(
            (text.starts_with('/') || wanted.authority() == url.authority())
                && wanted.path().trim_end_matches('/') == url.path().trim_end_matches('/')
                && wanted.query_pairs().all(has_pair),
        )
    }
}
