//! What a client may ask: why it was stopped, what a request would get, and its task's report.

use axum::body::Bytes;
use axum::{Extension, Json};
use http::Uri;
use serde_json::json;

use super::news::News;
use super::{Answer, Caller, Problem, parameter};
use crate::audit::report;
use crate::inspect::parse_json;
use crate::rules::sample::Sample;
use crate::store::Store;

/// Newest first. A held request appears once, with its hold's current decision.
pub(super) async fn stopped(Extension(caller): Extension<Caller>, uri: Uri) -> Answer {
    caller.gate.flush().await.ok();
    let read = move |store: &Store| News::read(store, &caller.task, 0);
    let news = caller.store.call(read).await?;
    let mut listing = news.stopped(&parameter(&uri, "url").unwrap_or_default());
    listing.requests.reverse();
    let mut answer = json!({ "stopped": listing.requests });
    if let count @ 1.. = listing.browser_calls {
        let line = format!("{count} of the browser's own calls, which no page made.");
        answer["also_stopped"] = line.into();
    }
    Ok(Json(answer))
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
