//! What a site's answer means beyond its status: a failure, or a reason to call a person.

use std::sync::Arc;

use super::Policy;
use super::matcher::{Case, Glob};
use crate::model::Operation;

/// Mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Meaning {
    /// Nothing is wrong. Such a rule is there to override another.
    Fine,
    Failed,
    /// The login ran out. This is ordinary until there has been one.
    SignedOut,
    NeedsHuman,
}

#[derive(Debug)]
pub(crate) struct ResponseRule {
    pub id: Arc<str>,
    pub means: Meaning,
    pub reason: Option<String>,
    pub(crate) status: Vec<Glob>,
    pub(crate) navigation: Option<bool>,
    /// In lower case.
    pub(crate) text: Vec<String>,
    pub(crate) overrides: Vec<Glob>,
    pub(crate) matcher: Policy,
}

pub(crate) struct SiteResponse<'a> {
    pub status: http::StatusCode,
    pub navigation: bool,
    /// The request's method and URL, with the answer's headers and fields.
    pub exchange: &'a Operation,
    /// The start of the body, in lower case.
    pub text: &'a str,
}

impl Policy {
    /// The gravest rule that matches and is not overridden.
    pub fn meaning(&self, answer: &SiteResponse<'_>) -> Option<&ResponseRule> {
        let matching: Vec<_> = self
            .responses
            .iter()
            .filter(|rule| rule.matches(answer))
            .collect();
        let is_overridden = |rule: &ResponseRule| {
            matching.iter().any(|other| {
                other.id != rule.id
                    && other
                        .overrides
                        .iter()
                        .any(|id| id.matches(&rule.id, Case::Exact))
            })
        };
        matching
            .iter()
            .copied()
            .filter(|rule| !is_overridden(rule))
            .max_by_key(|rule| (rule.means, &rule.id))
    }
}

impl ResponseRule {
    fn matches(&self, answer: &SiteResponse<'_>) -> bool {
        (self.status.is_empty()
            || self
                .status
                .iter()
                .any(|status| status.matches(answer.status.as_str(), Case::Exact)))
            && self
                .navigation
                .is_none_or(|navigation| navigation == answer.navigation)
            && (self.text.is_empty() || self.text.iter().any(|text| answer.text.contains(text)))
            && !self
                .matcher
                .rules
                .iter()
                .all(|rule| rule.asks_for_fields() && !answer.exchange.may_have_fields())
            && self.matcher.names(answer.exchange)
    }
}
