//! Routes to submit a plan, announce a step and report its result.

use axum::body::Bytes;
use axum::extract::Path;
use axum::{Extension, Json};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Caller, Problem};
use crate::audit::report;
use crate::gate::{Observation, StepError};
use crate::inspect::parse_json;
use crate::policy::plan::PlanProgress;
use crate::redact;

const LARGEST_PLAN: usize = 256 << 10;
const LONGEST_TEXT: usize = 4000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepResult {
    passed: bool,
    text: Option<String>,
    url: Option<String>,
}

pub(super) fn view(progress: &PlanProgress) -> Value {
    let step = progress.step().map(|step| &step.outline.id);
    json!({ "owner": progress.plan.owner, "step": step, "steps": progress.plan.outline() })
}

pub(super) async fn submit(Extension(caller): Extension<Caller>, text: String) -> Answer {
    if text.len() > LARGEST_PLAN {
        let detail = format!("A plan is limited to {} KiB.", LARGEST_PLAN >> 10);
        return Err(Problem::bad_request(detail));
    }
    let plan = crate::rules::parse_agent_plan(&text)
        .map_err(|error| Problem::bad_request(error.to_string()))?;
    caller.gate.plans.submit(&caller.task, plan).await?;
    current_progress(&caller)
}

pub(super) async fn announce(
    Extension(caller): Extension<Caller>,
    Path(step): Path<String>,
) -> Answer {
    caller.gate.plans.announce_step(&caller.task, &step).await?;
    current_progress(&caller)
}

pub(super) async fn report(
    Extension(caller): Extension<Caller>,
    Path(step): Path<String>,
    body: Bytes,
) -> Answer {
    let StepResult { passed, text, url } = parse_json(&body).map_err(|error| {
        let example = r#"{"passed": true, "text": "...", "url": "..."}"#;
        Problem::bad_request(format!("Send JSON such as {example}: {error}."))
    })?;
    // A page's text is often long, and its start is enough.
    let truncate = |text: &str| text.chars().take(LONGEST_TEXT).collect::<String>();
    let observation = Observation {
        passed,
        text: text.map(|text| truncate(&redact::text(&text))),
        url: url.map(|url| truncate(&redact::url(&url))),
    };
    caller
        .gate
        .plans
        .report_step(&caller.task, &step, observation)
        .await?;
    let Json(mut answer) = current_progress(&caller)?;
    // The claim is recorded by now, so a store that cannot be read only leaves this part out.
    let task = caller.task.clone();
    let row = caller
        .store
        .call(move |store| report::step(store, &task, &step));
    answer["reported"] = json!(row.await.ok().flatten());
    Ok(Json(answer))
}

fn current_progress(caller: &Caller) -> Answer {
    let progress = caller.gate.plans.progress(&caller.task);
    Ok(Json(view(&progress.ok_or(StepError::NoPlan)?)))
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
