//! How far a task has come in its plan, and what that means for a request.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Plan, Step};
use crate::model::{Operation, PlanOwner, Tier};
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
        // It is held all the same, but must not pass for what the step describes, or complete it.
        let is_stray = step.outline.needs_confirming()
            && verdict.tier >= Tier::Write
            && step.requests.is_some()
            && !operations.iter().any(|each| step.names(each));
        let own = (!is_stray).then_some(position);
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
            _ => return own,
        };
        let info = match is_stray {
            true => Arc::new(RuleInfo {
                id: Arc::clone(&step.info.id),
                source: Arc::clone(&step.info.source),
                category: None,
                impact: None,
                snapshot: None,
            }),
            false => Arc::clone(&step.info),
        };
        for (each, operation) in verdict.operations.iter_mut().zip(operations) {
            if each.tier != tier && (each.tier >= Tier::Write || step.holds_get(operation)) {
                (each.tier, each.rule) = (tier, Some(Arc::clone(&info)));
            }
        }
        (verdict.tier, verdict.rule, verdict.reason) =
            (tier, Some(Arc::clone(&info)), Some(reason));
        if tier == Tier::Irreversible {
            verdict.summary = match is_stray {
                true => Some(format!("A request that step {id} does not name")),
                false => step.outline.description.clone(),
            };
        }
        own
    }

    /// No request ends an irreversible step by itself before a person has confirmed that step.
    fn is_binding(&self) -> bool {
        !self.confirmed
            && self
                .step()
                .is_some_and(|step| step.outline.needs_confirming())
    }

    /// Of the steps that name the request's writes, the strictest; else the current one.
    fn step_of(&self, operations: &[Operation], verdict: &Verdict) -> Option<usize> {
        if self.is_binding() {
            return self.current;
        }
        // Each is placed by itself, so that a batch cannot carry an earlier step's write along.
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
            match step.outline.risk == Tier::Write && Some(position) >= self.current {
                true => step.names_narrowly(operation),
                false => step.names(operation),
            }
        })
    }

    /// Pages read at any time, so a read begins only the next step, and never ends a step that may
    /// still have writes to make.
    fn step_of_read(&self, operations: &[Operation]) -> Option<usize> {
        let holding = self.strictest(|_, step| operations.iter().any(|each| step.holds_get(each)));
        let next = self.current.map_or(0, |position| position + 1);
        let is_over = self.confirmed_or_read_only();
        let begins = |step: &Step| {
            step.outline.risk == Tier::Read && operations.iter().any(|each| step.names(each))
        };
        holding
            .or((is_over && self.plan.steps.get(next).is_some_and(begins)).then_some(next))
            .or(self.current)
    }

    fn confirmed_or_read_only(&self) -> bool {
        self.step().is_none_or(|step| match step.outline.risk {
            Tier::Irreversible => self.confirmed,
            risk => risk == Tier::Read,
        })
    }

    /// Among equals, the first that is not over.
    fn strictest(&self, wanted: impl Fn(usize, &Step) -> bool) -> Option<usize> {
        let steps = self.plan.steps.iter().enumerate();
        steps
            .filter(|&(position, step)| wanted(position, step))
            .min_by_key(|&(position, step)| {
                (
                    Reverse(step.outline.risk),
                    Some(position) < self.current,
                    position,
                )
            })
            .map(|(position, _)| position)
    }
}
