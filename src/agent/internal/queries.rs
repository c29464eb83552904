//! What a client may ask: why it was stopped, what a request would get, and its task's report.

use axum::body::Bytes;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::{Answer, Caller, Problem};
use crate::audit::report;
use crate::inspect::parse_json;
use crate::model::{Decision, Record, TaskId};
use crate::rules::sample::Sample;
use crate::store::{Search, Store};

const LATEST: u32 = 20;
const NOT_SENT: [Decision; 7] = [
    Decision::Blocked,
    Decision::Paused,
    Decision::Pending,
    Decision::Denied,
    Decision::Aborted,
    Decision::Cancelled,
    Decision::Interrupted,
];

pub(super) async fn stopped(Extension(caller): Extension<Caller>) -> Answer {
    let find = move |store: &Store| stopped_requests(store, &caller.task);
    Ok(Json(json!({ "stopped": caller.store.call(find).await? })))
}

/// Newest first. A held request appears once, with its hold's current decision.
fn stopped_requests(store: &Store, task: &TaskId) -> anyhow::Result<Vec<Value>> {
    let mut entries = Vec::new();
    for decision in NOT_SENT {
        let search = Search {
            task: Some(task.clone()),
            decision: Some(decision),
            newest_first: true,
            ..Search::default()
        };
        entries.extend(store.entries(&search, LATEST)?);
    }
    entries.sort_by_key(|(id, _)| std::cmp::Reverse(*id));
    let mut stopped = Vec::new();
    for (_, entry) in entries {
        let Record::Request { facts, event } = &entry.record else {
            continue;
        };
        if let Some(id) = &event.hold
            && let Some(hold) = store.hold(id)?
            && hold.state.decision() != event.decision
        {
            continue;
        }
        stopped.push(json!({
            "ts": entry.ts, "method": facts.method, "url": facts.url, "step": facts.step,
            "tier": facts.tier, "rule": facts.rule, "summary": facts.summary,
            "decision": event.decision, "hold": event.hold, "reason": event.reason,
        }));
    }
    Ok(stopped)
}

/// Nothing is sent or recorded.
pub(super) async fn classify(Extension(caller): Extension<Caller>, body: Bytes) -> Answer {
    let sample = parse_json(&body)
        .map_err(Into::into)
        .and_then(|request| Sample::from_json(&request));
    let sample = sample.map_err(|error| {
        Problem::bad_request(format!("Send JSON with `method` and `url`: {error:#}."))
    })?;
    let verdict = caller
        .gate
        .judge
        .dry_run(caller.task, move || sample.inspect())
        .await;
    Ok(Json(json!({
        "tier": verdict.tier, "rule": verdict.rule.as_ref().map(|rule| &rule.id),
        "reason": verdict.reason, "summary": verdict.summary,
    })))
}

pub(super) async fn report(Extension(caller): Extension<Caller>) -> Answer {
    caller.gate.flush().await.ok();
    let report = caller.store.call(move |store| {
        let keys = [vec![caller.key], store.fleet_keys()?].concat();
        report::of(store, &caller.task, keys)
    });
    match report.await? {
        Some(report) => Ok(Json(json!(report))),
        None => Err(Problem::not_found("This task has done nothing yet.")),
    }
}
