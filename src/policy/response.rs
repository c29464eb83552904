//! What a site's response means beyond its status: a failure, or a reason to call a person.

use std::sync::Arc;

use super::Policy;
use super::matcher::{Case, Glob, MatchResult, Mode, RequestMatcher};
use super::reading::Readings;
use crate::model::Operation;

/// Mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Meaning {
    /// Nothing is wrong. Such a rule is there to override another.
    Fine,
    Failed,
    /// The client is not signed in. That is a problem only if it was signed in before.
    SignedOut,
    NeedsHuman,
}

#[derive(Debug)]
pub(crate) struct ResponseRule {
    pub id: Arc<str>,
    pub means: Meaning,
    pub reason: Option<String>,
    pub status: Vec<Glob>,
    pub navigation: Option<bool>,
    /// In lower case.
    pub text: Vec<String>,
    pub overrides: Vec<Glob>,
    pub matcher: RequestMatcher,
}

pub(crate) struct SiteResponse<'a> {
    pub status: http::StatusCode,
    pub navigation: bool,
    /// The request's method and URL, with the response's headers and fields.
    pub exchange: &'a Operation,
    /// The start of the body, in lower case.
    pub text: &'a str,
}

impl Policy {
    /// The most severe response rule that matches and is not overridden.
    pub fn meaning(&self, response: &SiteResponse<'_>) -> Option<&ResponseRule> {
        let readings = Readings::of(response.exchange).ok()?;
        let matching = (self.responses.iter()).filter(|rule| rule.matches(response, &readings));
        let matching: Vec<_> = matching.collect();
        let mut in_force = matching.clone();
        in_force.retain(|rule| !matching.iter().any(|other| other.overrides(rule)));
        in_force
            .into_iter()
            .max_by_key(|rule| (rule.means, &rule.id))
    }
}

impl ResponseRule {
    fn overrides(&self, other: &Self) -> bool {
        let names_other = |id: &Glob| id.matches(&other.id, Case::Exact);
        self.id != other.id && self.overrides.iter().any(names_other)
    }

    fn matches(&self, response: &SiteResponse<'_>, readings: &Readings) -> bool {
        let exchange = response.exchange;
        let is_status = |status: &Glob| status.matches(response.status.as_str(), Case::Exact);
        (!self.matcher.needs_fields() || exchange.may_have_fields())
            && self.navigation.is_none_or(|own| own == response.navigation)
            && (self.status.is_empty() || self.status.iter().any(is_status))
            && (self.text.is_empty() || self.text.iter().any(|text| response.text.contains(text)))
            && self.matcher.evaluate(exchange, readings, Mode::Wide) == MatchResult::Yes
    }
}
