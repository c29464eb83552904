//! A task's steps, each labelled with its risk. Pure.

mod progress;

use std::sync::Arc;

pub(crate) use progress::PlanProgress;

use super::{Policy, RuleInfo};
use crate::model::{GateSettings, Operation, PlanOwner, StepOutline, TaskId};

#[derive(Debug)]
pub(crate) struct Plan {
    pub task: Option<TaskId>,
    pub owner: PlanOwner,
    pub steps: Vec<Step>,
    /// Its timeout and what follows one, in place of the rules'.
    pub gate: Option<GateSettings>,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub outline: StepOutline,
    /// Stands in a verdict where the step, and not a rule, gave the tier.
    pub info: Arc<RuleInfo>,
    /// The requests that make it apply without being announced.
    pub requests: Option<Policy>,
    /// Those of them that list their `methods`.
    pub requests_by_method: Option<Policy>,
}

impl Plan {
    pub fn outline(&self) -> Vec<StepOutline> {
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
