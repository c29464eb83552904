//! How far a task has come in its plan, and what that means for a request.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Plan, Step};
use crate::model::{Operation, PlanOwner, Tier};
use crate::policy::matcher::Mode;
use crate::policy::{RuleInfo, Verdict};

#[derive(Clone, Debug)]
pub(crate) struct PlanProgress {
    pub plan: Arc<Plan>,
    current: Option<usize>,
    /// A hold of the current step has been approved.
    confirmed: bool,
    /// The client has reported that the last step passed.
    finished: bool,
}

impl PlanProgress {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self {
            plan,
            current: None,
            confirmed: false,
            finished: false,
        }
    }

    pub fn step(&self) -> Option<&Step> {
        self.plan.steps.get(self.current?)
    }

    pub fn position(&self, id: &str) -> Result<usize, String> {
        let ids = || self.plan.steps.iter().map(|step| &*step.outline.id);
        ids().position(|own| own == id).ok_or_else(|| {
            let listed = ids().collect::<Vec<_>>().join(", ");
            format!("The plan has no such step. Its steps are: {listed}.")
        })
    }

    /// Returns whether the current step changed. Steps only go forward, so that starting over
    /// cannot replay earlier writes.
    pub fn enter(&mut self, position: usize) -> Result<bool, String> {
        match self.step() {
            Some(step) if self.current > Some(position) => Err(format!(
                "Steps only go forward, and the task is already at {}.",
                step.outline.id
            )),
            _ if self.current == Some(position) => Ok(false),
            _ => {
                self.current = Some(position);
                self.confirmed = false;
                Ok(true)
            }
        }
    }

    pub fn confirm(&mut self, step: &str) {
        let current = self.step().map(|step| &*step.outline.id);
        self.confirmed |= current == Some(step);
    }

    pub fn pass(&mut self, position: usize) {
        self.finished |= position + 1 == self.plan.steps.len();
    }

    /// A new plan must not be a way out of the step that an agent has bound itself to.
    pub fn may_be_replaced(&self) -> bool {
        self.plan.owner == PlanOwner::Agent && (self.current.is_none() || self.finished)
    }

    /// Raises the verdict as the step demands, and never lowers a rule's tier. Returns the step
    /// that the request belongs to.
    pub fn apply(&self, operations: &[Operation], verdict: &mut Verdict) -> Option<usize> {
        let position = match verdict.tier {
            Tier::Read => self.step_of_read(operations)?,
            Tier::Write | Tier::Irreversible => self.step_of(operations, verdict)?,
            _ if verdict.is_unnamed(operations) => self.step_of(operations, verdict)?,
            _ => return self.current,
        };
        let step = &self.plan.steps[position];
        let id = &step.outline.id;
        // Such a request is still held, but must not be shown as the step's action, or complete it.
        let is_unexpected = step.outline.needs_confirming()
            && verdict.tier >= Tier::Write
            && !step.requests.is_empty()
            && !step.names_any(operations);
        let belongs_to = (!is_unexpected).then_some(position);
        let (tier, reason) = match (step.outline.risk, verdict.tier) {
            (_, Tier::Read) if !operations.iter().any(|each| step.holds_get(each)) => {
                return Some(position);
            }
            (Tier::Irreversible, Tier::Block) if self.plan.owner == PlanOwner::Agent => {
                return self.current;
            }
            (Tier::Read | Tier::Write, Tier::Block) => return self.current,
            _ if Some(position) < self.current => (
                Tier::Block,
                format!("This request belongs to step {id}, which is over. Steps only go forward."),
            ),
            (Tier::Read, _) => (
                Tier::Block,
                format!("Step {id} is read-only, so a write is refused."),
            ),
            (Tier::Irreversible, Tier::Read | Tier::Write | Tier::Block) => (
                Tier::Irreversible,
                format!("Step {id} holds this request until a person approves it."),
            ),
            _ => return belongs_to,
        };
        verdict.tier = tier;
        verdict.reason = Some(reason);
        attribute_to_step(verdict, operations, step, is_unexpected);
        belongs_to
    }

    /// No request moves the task past an irreversible step until a person has confirmed that step.
    fn awaits_confirmation(&self) -> bool {
        let needs_confirming = |step: &Step| step.outline.needs_confirming();
        !self.confirmed && self.step().is_some_and(needs_confirming)
    }

    /// Of the steps that name the request's writes, the strictest; else the current one.
    fn step_of(&self, operations: &[Operation], verdict: &Verdict) -> Option<usize> {
        if self.awaits_confirmation() {
            return self.current;
        }
        // Each operation is assigned separately, so that a batch cannot hide an earlier step's write.
        let named = operations
            .iter()
            .zip(&verdict.operations)
            .filter(|(_, each)| each.tier >= Tier::Write)
            .filter_map(|(operation, _)| self.step_naming(operation));
        named
            .max_by_key(|&position| {
                let risk = self.plan.steps[position].outline.risk;
                let refuses = Some(position) < self.current || risk == Tier::Read;
                (refuses, risk, position)
            })
            .or(self.current)
    }

    /// A `write` step that is not over lets a request pass, so it must name it narrowly.
    fn step_naming(&self, operation: &Operation) -> Option<usize> {
        self.strictest(|position, step| {
            let passes = step.outline.risk == Tier::Write && Some(position) >= self.current;
            step.names(operation, if passes { Mode::Narrow } else { Mode::Wide })
        })
    }

    /// A page may send reads at any time. So a read begins only the next step, and never ends a
    /// step that may still have writes to make.
    fn step_of_read(&self, operations: &[Operation]) -> Option<usize> {
        let holding = self.strictest(|_, step| operations.iter().any(|each| step.holds_get(each)));
        let may_end = self.step().is_none_or(|step| match step.outline.risk {
            Tier::Irreversible => self.confirmed,
            risk => risk == Tier::Read,
        });
        let next = self.current.map_or(0, |position| position + 1);
        let begins = |step: &Step| step.outline.risk == Tier::Read && step.names_any(operations);
        let begins_next = may_end && self.plan.steps.get(next).is_some_and(begins);
        holding.or(begins_next.then_some(next)).or(self.current)
    }

    /// The riskiest of the wanted steps. Among equals, the first that is not over.
    fn strictest(&self, wanted: impl Fn(usize, &Step) -> bool) -> Option<usize> {
        let steps = self.plan.steps.iter().enumerate();
        steps
            .filter(|&(position, step)| wanted(position, step))
            .min_by_key(|&(position, step)| {
                let is_over = Some(position) < self.current;
                (Reverse(step.outline.risk), is_over, position)
            })
            .map(|(position, _)| position)
    }
}

/// Names `step` as the cause of a verdict whose tier it has set.
fn attribute_to_step(
    verdict: &mut Verdict,
    operations: &[Operation],
    step: &Step,
    is_unexpected: bool,
) {
    let mut info = Arc::clone(&step.info);
    let mut summary = step.outline.description.clone();
    if is_unexpected {
        info = Arc::new(RuleInfo {
            id: Arc::clone(&info.id),
            source: Arc::clone(&info.source),
            category: None,
            impact: None,
            snapshot: None,
        });
        let id = &step.outline.id;
        summary = Some(format!("A request that step {id} does not name"));
    }
    for (each, operation) in verdict.operations.iter_mut().zip(operations) {
        if each.tier != verdict.tier && (each.tier >= Tier::Write || step.holds_get(operation)) {
            each.tier = verdict.tier;
            each.rule = Some(Arc::clone(&info));
        }
    }
    verdict.rule = Some(info);
    if verdict.tier == Tier::Irreversible {
        verdict.summary = summary;
    }
}
