//! Keeps each task's plan and current step. Each change is in the ledger before the next write.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::recorder::flush;
use super::tasks::Tasks;
use crate::ledger::{Ledger, LedgerDown};
use crate::model::{
    Operation, PlanOwner, StepMatch, TaskChange, TaskEvent, TaskId, TaskState, Tier,
};
use crate::policy::plan::{Plan, PlanProgress};
use crate::policy::{RuleInfo, Verdict};

pub(crate) struct Plans {
    ledger: Ledger,
    tasks: Tasks,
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

/// The step that a request belongs to.
pub(super) struct RequestStep {
    pub id: Arc<str>,
    pub info: Arc<RuleInfo>,
    pub matched: Option<StepMatch>,
    pub is_agents: bool,
}

impl Plans {
    pub(super) fn new(ledger: &Ledger, tasks: &Tasks) -> Arc<Self> {
        Arc::new(Self {
            ledger: ledger.clone(),
            tasks: tasks.clone(),
            by_task: RwLock::default(),
        })
    }

    pub fn progress(&self, task: &TaskId) -> Option<PlanProgress> {
        self.by_task.read().get(task).cloned()
    }

    /// Tightens the verdict by the task's plan, and returns the step that the request belongs to.
    /// A step that names the request, and does not refuse it, becomes the current step.
    pub(super) fn apply(
        &self,
        task: &TaskId,
        operations: &[Operation],
        verdict: &mut Verdict,
    ) -> Option<RequestStep> {
        let mut progress = self.progress(task)?;
        let position = progress.apply(operations, verdict)?;
        if verdict.tier != Tier::Block && progress.enter(position) == Ok(true) {
            self.enter(task, &progress.plan, position, false).ok();
        }
        let step = &progress.plan.steps[position];
        Some(RequestStep {
            id: Arc::clone(&step.outline.id),
            info: Arc::clone(&step.info),
            matched: step.match_of(operations),
            is_agents: progress.plan.owner == PlanOwner::Agent,
        })
    }

    /// Records that a person approved a request of this step.
    pub(super) fn confirm(&self, task: &TaskId, step: &Arc<str>) {
        if let Some(progress) = self.by_task.write().get_mut(task) {
            progress.confirm(step);
        }
    }

    /// Makes it the task's plan, unless the task is bound to another.
    pub async fn adopt(&self, task: &TaskId, plan: Plan) -> Result<(), StepError> {
        {
            let mut plans = self.by_task.write();
            if plans.get(task).is_some_and(|old| !old.may_be_replaced()) {
                let reason = "This task already has a plan. An operator's plan stays, and an \
                    agent's own stays until its last step has passed.";
                return Err(StepError::Refused(reason.into()));
            }
            let event = TaskEvent::Plan {
                owner: plan.owner,
                steps: plan.outline(),
            };
            self.ledger.append_retained(event.into_record(task));
            plans.insert(task.clone(), PlanProgress::new(Arc::new(plan)));
        }
        Ok(flush(&self.ledger).await?)
    }

    /// Adopts an agent's own plan. It must not get the task out of a hold, pause or cancellation.
    pub async fn submit(&self, task: &TaskId, plan: Plan) -> Result<(), StepError> {
        let id = task.clone();
        let is_free = self.ledger.commit_in_time(move |batch| {
            let status = batch.task_status(&id)?;
            Ok(status.task.state == TaskState::Active && status.pending_hold.is_none())
        });
        if !is_free.await? {
            let reason =
                "A task that is waiting for a person, paused or cancelled takes no new plan.";
            return Err(StepError::Refused(reason.into()));
        }
        self.adopt(task, plan).await
    }

    pub async fn announce_step(&self, task: &TaskId, step: &str) -> Result<(), StepError> {
        let progress = self.progress(task).ok_or(StepError::NoPlan)?;
        let position = progress.position(step).map_err(StepError::Unknown)?;
        self.enter(task, &progress.plan, position, true)?;
        Ok(flush(&self.ledger).await?)
    }

    /// A step that failed pauses the task's writes. A result never moves the task to another step.
    pub async fn report_step(
        &self,
        task: &TaskId,
        step: &str,
        Observation { passed, text, url }: Observation,
    ) -> Result<(), StepError> {
        let progress = self.progress(task).ok_or(StepError::NoPlan)?;
        let position = progress.position(step).map_err(StepError::Unknown)?;
        let event = TaskEvent::Expect {
            step: step.into(),
            passed,
            text,
            url,
        };
        let record = event.into_record(task);
        self.ledger
            .commit(move |batch| batch.append(record.clone()))
            .await?;
        if !passed {
            let reason =
                format!("The client reports that step {step} did not give what it expects.");
            let pause = self.tasks.stop(task.clone(), TaskChange::Pause, reason);
            pause.await?;
        } else if let Some(progress) = self.by_task.write().get_mut(task) {
            progress.pass(position);
        }
        Ok(())
    }

    fn enter(
        &self,
        task: &TaskId,
        plan: &Arc<Plan>,
        position: usize,
        announced: bool,
    ) -> Result<(), StepError> {
        let mut plans = self.by_task.write();
        let progress = plans
            .get_mut(task)
            .filter(|progress| Arc::ptr_eq(&progress.plan, plan))
            .ok_or(StepError::NoPlan)?;
        if progress.enter(position).map_err(StepError::Refused)? {
            let step = Arc::clone(&plan.steps[position].outline.id);
            let event = TaskEvent::Step { step, announced };
            self.ledger.append_retained(event.into_record(task));
        }
        Ok(())
    }
}
