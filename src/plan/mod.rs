//! A task's steps, each labelled with its risk. Pure.

mod course;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use course::Course;

use crate::id::{TaskId, words};
use crate::inspect::Operation;
use crate::policy::{GateSettings, Policy, RuleInfo, Tier};

#[derive(Debug)]
pub(crate) struct Plan {
    pub task: Option<TaskId>,
    pub owner: Owner,
    pub steps: Vec<Step>,
    /// Its timeout and what follows one, in place of the rules'.
    pub gate: Option<GateSettings>,
}

words! {
    Owner {
        Operator = "operator",
        /// Such a plan can only tighten.
        Agent = "agent",
    }
}

#[derive(Debug)]
pub(crate) struct Step {
    pub outline: Outline,
    /// Stands in a verdict where the step, and not a rule, gave the tier.
    pub info: Arc<RuleInfo>,
    /// The requests that make it apply without being announced.
    pub requests: Option<Policy>,
    /// Those of them that list their `methods`.
    pub requests_by_method: Option<Policy>,
}

/// A step as people read it and the ledger keeps it. The client performs it; the gate does not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub id: Arc<str>,
    /// `read`, `write` or `irreversible`.
    pub risk: Tier,
    pub description: Option<String>,
    pub action: Option<String>,
    pub target: Option<String>,
    pub url: Option<String>,
    pub expect: Option<String>,
}

impl Plan {
    pub fn outline(&self) -> Vec<Outline> {
        self.steps.iter().map(|step| step.outline.clone()).collect()
    }
}

impl Step {
    fn names(&self, operation: &Operation) -> bool {
        self.requests
            .as_ref()
            .is_some_and(|requests| requests.may_name(operation))
    }

    fn names_narrowly(&self, operation: &Operation) -> bool {
        (self.requests.as_ref()).is_some_and(|requests| requests.may_name_narrowly(operation))
    }

    /// A link can act too. Only a step that lists GET means that, and not the page with its form.
    fn holds_get(&self, operation: &Operation) -> bool {
        self.outline.needs_confirming()
            && operation.method == "GET"
            && (self.requests_by_method.as_ref())
                .is_some_and(|requests| requests.may_name(operation))
    }
}

impl Outline {
    /// Its risk, as plans spell it.
    pub fn label(&self) -> &'static str {
        if self.risk == Tier::Read {
            "read_only"
        } else {
            self.risk.as_str()
        }
    }

    pub fn needs_confirming(&self) -> bool {
        self.risk == Tier::Irreversible
    }
}
