//! The queue, and the four choices on a card.

use anyhow::Result;
use axum::extract::{Path, State};
use axum::{Extension, Json};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{Input, Remark};
use super::{Answer, Approver, Problem, Shared};
use crate::gate::reveal;
use crate::ledger::with_actions;
use crate::model::{Hold, HoldId, HoldState, RevealTarget, TaskChange};
use crate::store::{HoldDecision, NotDecided, Store, TaskCommand};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Approval {
    digest: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Denial {
    digest: String,
    #[serde(default)]
    reason: Remark,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScreenshotRequest {
    digest: String,
    #[serde(default)]
    message: Remark,
}

pub(super) async fn pending(State(shared): State<Shared>) -> Answer<Vec<Hold>> {
    Ok(Json(shared.store.call(Store::pending_holds).await?))
}

pub(super) async fn one(State(shared): State<Shared>, Path(id): Path<HoldId>) -> Answer<Hold> {
    Ok(Json(find(&shared, id).await?))
}

pub(super) async fn approve(
    State(shared): State<Shared>,
    Extension(by): Extension<Approver>,
    Path(id): Path<HoldId>,
    Input(approval): Input<Approval>,
) -> Answer<Hold> {
    let decision = HoldDecision {
        state: HoldState::Approved,
        by: by.name,
        reason: None,
    };
    let decide = move |store: &Store, hold: Hold| store.decide(&hold.id, &decision);
    with_checked_digest(&shared, id, &approval.digest, decide).await
}

pub(super) async fn deny(
    State(shared): State<Shared>,
    Extension(by): Extension<Approver>,
    Path(id): Path<HoldId>,
    Input(denial): Input<Denial>,
) -> Answer<Hold> {
    let decision = HoldDecision {
        state: HoldState::Denied,
        by: by.name,
        reason: denial.reason.0,
    };
    let decide = move |store: &Store, hold: Hold| store.decide(&hold.id, &decision);
    with_checked_digest(&shared, id, &denial.digest, decide).await
}

pub(super) async fn ask(
    State(shared): State<Shared>,
    Extension(by): Extension<Approver>,
    Path(id): Path<HoldId>,
    Input(ScreenshotRequest { digest, message }): Input<ScreenshotRequest>,
) -> Answer<Hold> {
    with_checked_digest(&shared, id, &digest, move |store, hold| {
        store.ask_for_screenshot(&hold.id, &by.name, message.0.as_deref())
    })
    .await
}

pub(super) async fn cancel_task(
    State(shared): State<Shared>,
    Extension(by): Extension<Approver>,
    Path(id): Path<HoldId>,
    Input(denial): Input<Denial>,
) -> Answer<Hold> {
    let command = TaskCommand {
        change: TaskChange::Cancel,
        by: Some(by.name),
        reason: denial.reason.0,
    };
    let signer = shared.signer().await?;
    with_checked_digest(&shared, id, &denial.digest, move |store, hold| {
        with_actions(store, &signer, |actions| {
            store.lock_tasks()?;
            let hold = store.locked_hold(&hold.id)?.unwrap_or(hold);
            if hold.state != HoldState::Pending {
                return Ok(Err(NotDecided::TooLate(Box::new(hold))));
            }
            store.apply_command(&hold.card.facts.task, &command, actions)??;
            Ok(Ok(store.hold(&hold.id)?.unwrap_or(hold)))
        })
    })
    .await
}

pub(super) async fn reveal(
    State(shared): State<Shared>,
    Extension(by): Extension<Approver>,
    Path(id): Path<HoldId>,
    Input(target): Input<RevealTarget>,
) -> Answer<Value> {
    let signer = shared.signer().await?;
    let values = reveal::ask(&shared.store, signer, id, by.name, target).await??;
    Ok(Json(json!({ "values": values })))
}

async fn find(shared: &Shared, id: HoldId) -> Result<Hold, Problem> {
    let find = move |store: &Store| Ok(store.hold(&id)?.ok_or(NotDecided::Unknown(id)));
    Ok(shared.store.call(find).await??)
}

/// The digest ties a decision to the request that the approver saw. A hold's digest never changes.
async fn with_checked_digest(
    shared: &Shared,
    id: HoldId,
    digest: &str,
    action: impl FnOnce(&Store, Hold) -> Result<Result<Hold, NotDecided>> + Send + 'static,
) -> Answer<Hold> {
    let hold = find(shared, id).await?;
    if hold.card.facts.digest.as_deref() != Some(digest) {
        let detail = format!("that is not the digest of hold {}", hold.id);
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }
    Ok(Json(shared.store.call(|store| action(store, hold)).await??))
}
