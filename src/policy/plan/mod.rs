//! A task's steps, each labelled with its risk.

mod progress;

use std::sync::Arc;

pub(crate) use progress::PlanProgress;

use super::RuleInfo;
use super::matcher::{MatchResult, Mode, RequestMatcher};
use super::reading::Readings;
use crate::model::{GateSettings, Operation, PlanOwner, StepMatch, StepOutline, TaskId};

#[derive(Debug)]
pub(crate) struct Plan {
    pub task: Option<TaskId>,
    pub owner: PlanOwner,
    pub steps: Vec<Step>,
    /// The plan's `timeout` and `on_timeout`, which replace those of the rules.
    pub gate: Option<GateSettings>,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub outline: StepOutline,
    /// Takes the place of a rule in a verdict when the step decided the tier.
    pub info: Arc<RuleInfo>,
    /// A request that matches one of these belongs to the step, even if the client has not said so.
    requests: Vec<StepRequest>,
}

/// One entry of a step's `requests`.
#[derive(Debug)]
pub(crate) struct StepRequest {
    pub matcher: RequestMatcher,
    /// The entry has a `methods` key, even if that is `*`.
    pub lists_methods: bool,
}

impl Plan {
    pub fn outline(&self) -> Vec<StepOutline> {
        self.steps.iter().map(|step| step.outline.clone()).collect()
    }
}

impl Step {
    pub fn new(outline: StepOutline, info: RuleInfo, requests: Vec<StepRequest>) -> Self {
        let info = Arc::new(info);
        Self {
            outline,
            info,
            requests,
        }
    }

    /// None if the step has no `requests`.
    pub fn match_of(&self, operations: &[Operation]) -> Option<StepMatch> {
        if self.requests.is_empty() {
            return None;
        }
        let match_one = |operation| best_match(self.requests.iter(), operation, Mode::Wide);
        let best = operations.iter().map(match_one).max();
        Some(best.unwrap_or(StepMatch::Unknown))
    }

    fn names(&self, operation: &Operation, mode: Mode) -> bool {
        best_match(self.requests.iter(), operation, mode) != StepMatch::No
    }

    fn names_any(&self, operations: &[Operation]) -> bool {
        operations.iter().any(|each| self.names(each, Mode::Wide))
    }

    /// Following a link can change something too. A step holds a GET only if it lists that method,
    /// since otherwise it would hold the page that shows its form.
    fn holds_get(&self, operation: &Operation) -> bool {
        let with_methods = self.requests.iter().filter(|request| request.lists_methods);
        self.outline.needs_confirming()
            && operation.method == "GET"
            && best_match(with_methods, operation, Mode::Wide) != StepMatch::No
    }
}

/// A path with too many readings may match widely, but does not match narrowly.
fn best_match<'a>(
    requests: impl Iterator<Item = &'a StepRequest>,
    operation: &Operation,
    mode: Mode,
) -> StepMatch {
    let readings = std::cell::LazyCell::new(|| Readings::of(operation));
    let matches = requests.map(|request| match (&*readings, mode) {
        (Ok(readings), _) => match request.matcher.evaluate(operation, readings, mode) {
            MatchResult::Yes => StepMatch::Yes,
            MatchResult::Unknown => StepMatch::Unknown,
            MatchResult::No => StepMatch::No,
        },
        (Err(_), Mode::Wide) => StepMatch::Unknown,
        (Err(_), Mode::Narrow) => StepMatch::No,
    });
    matches.max().unwrap_or(StepMatch::No)
}
