//! Each task's plan, and its way through it. Each move is in the ledger before the next write.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::Gate;
use crate::ledger::{Ledger, LedgerDown};
use crate::model::{Inspection, Operation, TaskEvent, TaskId, TaskState, Tier};
use crate::policy::plan::{Plan, PlanProgress};
use crate::policy::{RuleInfo, Verdict};

pub(super) struct Plans {
    ledger: Ledger,
    by_task: RwLock<HashMap<TaskId, PlanProgress>>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StepError {
    #[error("This task has no plan.")]
    NoPlan,
    #[error("{0}")]
    Unknown(String),
    #[error("{0}")]
    Refused(String),
    #[error("Nothing changed, because {0}.")]
    Ledger(#[from] LedgerDown),
}

/// What the client says that it saw after a step.
pub(crate) struct Observation {
    pub passed: bool,
    pub text: Option<String>,
    pub url: Option<String>,
}

impl Plans {
    pub fn new(ledger: Ledger) -> Self {
        Self {
            ledger,
            by_task: RwLock::default(),
        }
    }

    pub fn of(&self, task: &TaskId) -> Option<PlanProgress> {
        self.by_task.read().get(task).cloned()
    }

    /// Returns the request's step. One that names the request, and does not refuse it, becomes the
    /// current step.
    pub fn apply(
        &self,
        task: &TaskId,
        operations: &[Operation],
        verdict: &mut Verdict,
    ) -> Option<(Arc<str>, Arc<RuleInfo>)> {
        let mut plan_progress = self.of(task)?;
        let position = plan_progress.apply(operations, verdict)?;
        if verdict.tier != Tier::Block && plan_progress.enter(position) == Ok(true) {
            self.enter(task, &plan_progress.plan, position, false).ok();
        }
        let step = &plan_progress.plan.steps[position];
        Some((Arc::clone(&step.outline.id), Arc::clone(&step.info)))
    }

    fn enter(
        &self,
        task: &TaskId,
        plan: &Arc<Plan>,
        position: usize,
        announced: bool,
    ) -> Result<(), StepError> {
        let mut plans = self.by_task.write();
        let plan_progress = plans
            .get_mut(task)
            .filter(|plan_progress| Arc::ptr_eq(&plan_progress.plan, plan))
            .ok_or(StepError::NoPlan)?;
        if plan_progress.enter(position).map_err(StepError::Refused)? {
            let step = Arc::clone(&plan.steps[position].outline.id);
            self.ledger
                .append_retained(TaskEvent::Step { step, announced }.into_record(task));
        }
        Ok(())
    }

    pub fn update(&self, task: &TaskId, change: impl FnOnce(&mut PlanProgress)) {
        self.by_task.write().get_mut(task).map(change);
    }
}

impl Gate {
    pub fn plan_progress(&self, task: &TaskId) -> Option<PlanProgress> {
        self.judge.plans.of(task)
    }

    /// Makes it the task's plan, unless the task is bound to another.
    pub async fn adopt_plan(&self, task: &TaskId, plan: Plan) -> Result<(), StepError> {
        {
            let mut plans = self.judge.plans.by_task.write();
            if plans
                .get(task)
                .is_some_and(|plan_progress| !plan_progress.may_be_replaced())
            {
                return Err(StepError::Refused("This task already has a plan. An operator's plan stays, and an agent's own stays until its last step has passed.".into()));
            }
            self.ledger.append_retained(
                TaskEvent::Plan {
                    owner: plan.owner,
                    steps: plan.outline(),
                }
                .into_record(task),
            );
            plans.insert(task.clone(), PlanProgress::new(Arc::new(plan)));
        }
        Ok(self.flush().await?)
    }

    /// An agent's own plan, which is no way out of a hold, a pause or a cancellation.
    pub async fn submit_plan(&self, task: &TaskId, plan: Plan) -> Result<(), StepError> {
        let id = task.clone();
        let is_free = self.ledger.commit_in_time(move |batch| {
            let standing = batch.task_status(&id)?;
            Ok(standing.task.state == TaskState::Active && standing.pending_hold.is_none())
        });
        if !is_free.await? {
            return Err(StepError::Refused(
                "A task that is waiting for a person, paused or cancelled takes no new plan."
                    .into(),
            ));
        }
        self.adopt_plan(task, plan).await
    }

    /// The verdict that a request would get now. Nothing changes.
    pub async fn foresee(
        &self,
        task: TaskId,
        inspect: impl FnOnce() -> Inspection + Send + 'static,
    ) -> Verdict {
        self.judge
            .slowly(move |judge| {
                let inspection = inspect();
                let mut verdict = judge.rules.policy().judge(&inspection);
                if let Some(plan_progress) = judge.plans.of(&task) {
                    plan_progress.apply(inspection.as_deref().unwrap_or_default(), &mut verdict);
                }
                verdict
            })
            .await
    }

    pub async fn announce_step(&self, task: &TaskId, step: &str) -> Result<(), StepError> {
        let plan_progress = self.plan_progress(task).ok_or(StepError::NoPlan)?;
        self.judge.plans.enter(
            task,
            &plan_progress.plan,
            plan_progress.position(step).map_err(StepError::Unknown)?,
            true,
        )?;
        Ok(self.flush().await?)
    }

    /// A step that failed pauses the task's writes. A result never moves the task to another step.
    pub async fn report_step(
        &self,
        task: &TaskId,
        step: &str,
        seen: Observation,
    ) -> Result<(), StepError> {
        let position = self
            .plan_progress(task)
            .ok_or(StepError::NoPlan)?
            .position(step)
            .map_err(StepError::Unknown)?;
        let Observation { passed, text, url } = seen;
        let record = TaskEvent::Expect {
            step: step.into(),
            passed,
            text,
            url,
        }
        .into_record(task);
        self.ledger
            .commit(move |batch| batch.append(record.clone()))
            .await?;
        if passed {
            self.judge
                .plans
                .update(task, |plan_progress| plan_progress.pass(position));
        } else {
            self.stop_task(
                task.clone(),
                crate::model::TaskChange::Pause,
                format!("The client reports that step {step} did not give what it expects."),
            )
            .await?;
        }
        Ok(())
    }
}
