//! A rule: the requests that it matches, and the tier that it gives them.

use std::cmp::Reverse;
use std::sync::Arc;

use super::RuleInfo;
use super::matcher::{Case, Glob, Mode, RequestMatcher};
use super::summary::Summary;
use crate::model::Tier;

#[derive(Debug)]
pub(crate) struct Rule {
    pub info: Arc<RuleInfo>,
    pub tier: Tier,
    pub built_in: bool,
    pub matcher: RequestMatcher,
    /// The rule applies only where the operation would otherwise be a `write`.
    pub escalates: bool,
    /// The rule applies only where no other rule matches.
    pub last_resort: bool,
    /// It passes a request only if the gate has the served form to compare it with.
    pub needs_form: bool,
    /// Patterns for the ids of other rules, each as written and as compiled.
    pub overrides: Vec<(String, Glob)>,
    pub summary: Option<Summary>,
}

impl Rule {
    /// Strictest first, then users' rules, then the most specific. Ids are unique, so the order
    /// in which rules were written never matters.
    pub(super) fn precedence(&self) -> impl Ord + use<> {
        let specificity = Reverse(self.matcher.specificity());
        let id = self.info.id.clone();
        let strictness = Reverse((self.tier, self.needs_form));
        (strictness, self.built_in, specificity, id)
    }

    pub(super) fn overrides(&self, other: &Self) -> bool {
        let names_other = |(_, glob): &(_, Glob)| glob.matches(&other.info.id, Case::Exact);
        !std::ptr::eq(self, other) && self.overrides.iter().any(names_other)
    }

    /// Whether it is a built-in guess about any site's fields. Such a rule does not refuse XML,
    /// text or binary data that a passing rule's `body` allows.
    pub(super) fn yields_to_body(&self) -> bool {
        self.built_in && self.matcher.skip_files
    }

    pub fn mode(&self) -> Mode {
        match self.tier.stops() {
            true => Mode::Wide,
            false => Mode::Narrow,
        }
    }
}
