//! How far a task has come in its plan, and what that means for a request.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Owner, Plan, Step};
use crate::inspect::Operation;
use crate::policy::{Tier, Verdict};

#[derive(Clone, Debug)]
pub(crate) struct Course {
    pub plan: Arc<Plan>,
    current: Option<usize>,
    /// A hold of the current step has been approved.
    confirmed: bool,
    /// The client has reported that the last step passed.
    finished: bool,
}

impl Course {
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
        self.plan
            .steps
            .iter()
            .position(|step| &*step.outline.id == id)
            .ok_or_else(|| {
                let ids: Vec<_> = self
                    .plan
                    .steps
                    .iter()
                    .map(|step| &*step.outline.id)
                    .collect();
                format!(
                    "The plan has no such step. Its steps are: {}.",
                    ids.join(", ")
                )
            })
    }

    /// Whether it moved. Steps only go forward, so that starting over cannot replay earlier writes.
    pub fn enter(&mut self, position: usize) -> Result<bool, String> {
        match self.step() {
            Some(step) if self.current > Some(position) => Err(format!(
                "Steps only go forward, and the task is already at {}.",
                step.outline.id
            )),
            _ if self.current == Some(position) => Ok(false),
            _ => {
                (self.current, self.confirmed) = (Some(position), false);
                Ok(true)
            }
        }
    }

    pub fn confirm(&mut self, step: &str) {
        self.confirmed |= self
            .step()
            .is_some_and(|current| &*current.outline.id == step);
    }

    pub fn pass(&mut self, position: usize) {
        self.finished |= position + 1 == self.plan.steps.len();
    }

    /// A new plan must not be a way out of the step that an agent has bound itself to.
    pub fn may_be_replaced(&self) -> bool {
        self.plan.owner == Owner::Agent && (self.current.is_none() || self.finished)
    }

    /// Raises the verdict as the step demands, and never lowers a rule's tier. Returns the step
    /// that the request belongs to.
    pub fn apply(&self, operations: &[Operation], verdict: &mut Verdict) -> Option<usize> {
        let is_unnamed = !verdict.operations.is_empty()
            && verdict.tier == Tier::Block
            && verdict.operations.iter().all(|each| {
                each.tier != Tier::Drop && (each.tier != Tier::Block || each.rule.is_none())
            });
        if !(is_unnamed || matches!(verdict.tier, Tier::Write | Tier::Irreversible)) {
            return self.current;
        }
        let position = self.step_of(operations)?;
        let step = &self.plan.steps[position];
        let id = &step.outline.id;
        let (tier, reason) = match (step.outline.risk, verdict.tier) {
            (Tier::Irreversible, Tier::Block) if self.plan.owner == Owner::Agent => {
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
            (Tier::Irreversible, Tier::Write | Tier::Block) => (
                Tier::Irreversible,
                format!("Step {id} holds this request until a person approves it."),
            ),
            _ => return Some(position),
        };
        for each in verdict
            .operations
            .iter_mut()
            .filter(|each| each.tier >= Tier::Write && each.tier != tier)
        {
            (each.tier, each.rule) = (tier, Some(Arc::clone(&step.info)));
        }
        (verdict.tier, verdict.rule, verdict.reason) =
            (tier, Some(Arc::clone(&step.info)), Some(reason));
        if tier == Tier::Irreversible {
            verdict.summary = step.outline.description.clone();
        }
        Some(position)
    }

    /// Of the steps that name the request, the strictest; else the current one.
    fn step_of(&self, operations: &[Operation]) -> Option<usize> {
        let names = |step: &Step| {
            step.requests.as_ref().is_some_and(|requests| {
                operations
                    .iter()
                    .any(|operation| requests.may_name(operation))
            })
        };
        let naming = self
            .plan
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| names(step));
        let named = naming
            .min_by_key(|(position, step)| {
                (
                    Reverse(step.outline.risk),
                    Some(*position) < self.current,
                    *position,
                )
            })
            .map(|(position, _)| position);
        // No request ends an irreversible step by itself before a person has confirmed that step.
        let is_binding = self
            .step()
            .is_some_and(|step| step.outline.needs_confirming())
            && !self.confirmed;
        if is_binding {
            self.current
        } else {
            named.or(self.current)
        }
    }
}
