//! What a client may ask: why it was stopped, what a request would get, and its task's report.

use axum::body::Bytes;
use axum::extract::State;
use axum::{Extension, Json};
use http::StatusCode;
use serde_json::json;

use super::{Answer, Problem, Shared};
use crate::audit::report;
use crate::inspect::parse_json;
use crate::model::{Decision, Record, TaskId};
use crate::rules::sample::Sample;
use crate::store::Search;

const LATEST: u32 = 20;
const STOPS: [Decision; 7] = [
    Decision::Blocked,
    Decision::Paused,
    Decision::Pending,
    Decision::Denied,
    Decision::Aborted,
    Decision::Cancelled,
    Decision::Interrupted,
];

/// Newest first, and each request by its last entry.
pub(super) async fn stopped(
    State(shared): State<Shared>,
    Extension(task): Extension<TaskId>,
) -> Answer {
    let stopped = shared.store.call(move |store| {
        let search = |decision| Search { task: Some(task.clone()), decision: Some(decision), newest_first: true, ..Search::default() };
        let mut entries = STOPS.iter().map(|decision| store.entries(&search(*decision), LATEST)).collect::<Result<Vec<_>, _>>()?.concat();
        entries.sort_by_key(|(id, _)| std::cmp::Reverse(*id));
        let mut stopped = Vec::new();
        for (_, entry) in entries {
            let Record::Request { facts, event } = &entry.record else { continue };
            let hold = event.hold.as_ref().map(|id| store.hold(id)).transpose()?.flatten();
            if hold.is_none_or(|hold| hold.state.decision() == event.decision) {
                stopped.push(json!({
                    "ts": entry.ts, "method": facts.method, "url": facts.url, "step": facts.step, "tier": facts.tier, "rule": facts.rule,
                    "summary": facts.summary, "decision": event.decision, "hold": event.hold, "reason": event.reason,
                }));
            }
        }
        Ok(stopped)
    });
    Ok(Json(json!({ "stopped": stopped.await? })))
}

/// Nothing is sent or recorded.
pub(super) async fn classify(
    State(shared): State<Shared>,
    Extension(task): Extension<TaskId>,
    body: Bytes,
) -> Answer {
    let sample = parse_json(&body)
        .map_err(Into::into)
        .and_then(|request| Sample::from_json(&request));
    let sample = sample.map_err(|error| {
        Problem(
            StatusCode::BAD_REQUEST,
            format!("Send JSON with `method` and `url`: {error:#}."),
        )
    })?;
    let verdict = shared.gate.foresee(task, move || sample.inspect()).await;
    Ok(Json(
        json!({ "tier": verdict.tier, "rule": verdict.rule.as_ref().map(|rule| &rule.id), "reason": verdict.reason, "summary": verdict.summary }),
    ))
}

pub(super) async fn report(
    State(shared): State<Shared>,
    Extension(task): Extension<TaskId>,
) -> Answer {
    shared.gate.flush().await.ok();
    let report = shared
        .store
        .call(move |store| {
            report::of(
                store,
                &task,
                [vec![shared.key], store.fleet_keys()?].concat(),
            )
        })
        .await?;
    Ok(Json(json!(report.ok_or(Problem(
        StatusCode::NOT_FOUND,
        "This task has done nothing yet.".into()
    ))?)))
}
