//! The stops that come from what a site's page says about a request. They only tighten a verdict.

use std::sync::Arc;

use super::candidates::{Candidates, MatchStatus};
use super::matcher::Case;
use super::{OperationVerdict, Policy, RuleInfo, Verdict};
use crate::model::{Operation, Tier};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PageStop {
    /// The control that makes the request has a dangerous word.
    Button,
    /// The request changes a sensitive field of the form that the site served.
    Change,
    /// Its rule has `needs_form`, and there is no served form to compare it with.
    NoForm,
}

impl PageStop {
    /// An operator's rule may name these in `overrides`.
    pub const OVERRIDABLE: [Self; 2] = [Self::Button, Self::Change];

    pub fn id(self) -> &'static str {
        match self {
            Self::Button => "page/button",
            Self::Change => "page/change",
            Self::NoForm => "page/no-form",
        }
    }

    pub fn cause(self) -> &'static str {
        match self {
            Self::Button => "The site's own label for this action says that it may be hard to undo",
            Self::Change => "It changes a field about rights, sign-in, email, money or visibility",
            Self::NoForm => {
                "The gate has not seen the form that this request comes from, so it cannot tell what changes"
            }
        }
    }
}

impl Policy {
    /// Whether a rule that plainly matches the operation names the stop in `overrides`.
    pub fn overrides_page_stop(&self, operation: &Operation, stop: PageStop) -> bool {
        let Ok(candidates) = Candidates::new(self, operation) else {
            return false;
        };
        let Some(plain) = candidates.readings().next() else {
            return false;
        };
        let mut overrides = candidates
            .matches(plain)
            .filter(|found| found.status == MatchStatus::Counts)
            .flat_map(|found| &found.rule.overrides);
        PageStop::OVERRIDABLE.contains(&stop)
            && overrides.any(|(_, glob)| glob.matches(stop.id(), Case::Exact))
    }
}

impl Verdict {
    /// Holds a request that would pass, on account of the operation at `index`.
    pub fn hold_for(&mut self, index: usize, stop: PageStop, category: Option<&str>) {
        let passing_rule = self.operations[index].rule.as_ref();
        let rule = Arc::new(RuleInfo {
            id: stop.id().into(),
            source: "builtin:page".into(),
            category: category.map(Into::into),
            impact: Some(stop.cause().into()),
            snapshot: passing_rule.and_then(|rule| rule.snapshot.clone()),
        });
        self.operations[index] = OperationVerdict {
            tier: Tier::Irreversible,
            rule: Some(Arc::clone(&rule)),
            needs_form: false,
        };
        self.tier = Tier::Irreversible;
        self.rule = Some(rule);
        self.summary = None;
        self.reason = Some(format!(
            "{}. Rule `{}` holds this request until a person approves it.",
            stop.cause(),
            stop.id()
        ));
    }
}
