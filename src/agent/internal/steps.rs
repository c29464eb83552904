//! A client's way through its plan.

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::{Extension, Json};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Problem, Shared};
use crate::gate::{Observation, StepError};
use crate::inspect::parse_json;
use crate::model::TaskId;
use crate::policy::plan::PlanProgress;
use crate::redact;

const LARGEST_PLAN: usize = 256 << 10;
const LONGEST_TEXT: usize = 4000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reported {
    passed: bool,
    text: Option<String>,
    url: Option<String>,
}

pub(super) fn view(plan_progress: &PlanProgress) -> Value {
    json!({ "owner": plan_progress.plan.owner, "step": plan_progress.step().map(|step| &step.outline.id), "steps": plan_progress.plan.outline() })
}

pub(super) async fn submit(
    State(shared): State<Shared>,
    Extension(task): Extension<TaskId>,
    text: String,
) -> Answer {
    if text.len() > LARGEST_PLAN {
        return Err(Problem(
            StatusCode::BAD_REQUEST,
            format!("A plan is limited to {} KiB.", LARGEST_PLAN >> 10),
        ));
    }
    let plan = crate::rules::parse_agent_plan(&text)
        .map_err(|error| Problem(StatusCode::BAD_REQUEST, error.to_string()))?;
    shared.gate.submit_plan(&task, plan).await?;
    standing(&shared, &task)
}

pub(super) async fn announce(
    State(shared): State<Shared>,
    Extension(task): Extension<TaskId>,
    Path(step): Path<String>,
) -> Answer {
    shared.gate.announce_step(&task, &step).await?;
    standing(&shared, &task)
}

pub(super) async fn report(
    State(shared): State<Shared>,
    Extension(task): Extension<TaskId>,
    Path(step): Path<String>,
    body: Bytes,
) -> Answer {
    let bad = |error| {
        Problem(
            StatusCode::BAD_REQUEST,
            format!(
                r#"Send JSON such as {{"passed": true, "text": "...", "url": "..."}}: {error}."#
            ),
        )
    };
    let Reported { passed, text, url } = parse_json(&body).map_err(bad)?;
    // A page's text is often long, and its start is enough.
    let cut = |text: &str| text.chars().take(LONGEST_TEXT).collect::<String>();
    let seen = Observation {
        passed,
        text: text.map(|text| cut(&redact::text(&text))),
        url: url.map(|url| cut(&redact::url(&url))),
    };
    shared.gate.report_step(&task, &step, seen).await?;
    standing(&shared, &task)
}

fn standing(shared: &Shared, task: &TaskId) -> Answer {
    Ok(Json(view(
        &shared.gate.plan_progress(task).ok_or(StepError::NoPlan)?,
    )))
}

impl From<StepError> for Problem {
    fn from(error: StepError) -> Self {
        let status = match error {
            StepError::NoPlan | StepError::Unknown(_) => StatusCode::NOT_FOUND,
            StepError::Refused(_) => StatusCode::CONFLICT,
            StepError::Ledger(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}
