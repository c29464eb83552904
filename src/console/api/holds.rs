//! The queue, and the choices on a card.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Path, State};
use axum::{Extension, Json};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{Input, Remark};
use super::{Answer, Approver, Problem, Shared};
use crate::gate::reveal::{self, Revealed};
use crate::gate::teaching::Teacher;
use crate::ledger::with_actions;
use crate::model::{Hold, HoldId, HoldState, RevealTarget, TaskChange, Tier};
use crate::store::{HoldDecision, NotDecided, Store};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Approval {
    digest: String,
    /// Also saves the proposed rule, with this tier.
    always: Option<Tier>,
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Draft {
    text: Remark,
}

pub(super) async fn pending(State(shared): State<Shared>) -> Answer<Vec<Hold>> {
    Ok(Json(shared.store.call(Store::pending_holds).await?))
}

pub(super) async fn one(State(shared): State<Shared>, Path(id): Path<HoldId>) -> Answer<Hold> {
    Ok(Json(find(&shared, id).await?))
}

pub(super) async fn approve(
    Extension(by): Extension<Approver>,
    Path(id): Path<HoldId>,
    Input(approval): Input<Approval>,
) -> Answer<Hold> {
    let Some(tier) = approval.always else {
        return decide(by, id, &approval.digest, HoldState::Approved, None).await;
    };
    let hold = find_with_digest(&by.shared, id, &approval.digest).await?;
    let state = Arc::clone(&by.shared.state);
    let approve = move |store: &Store| {
        let teacher = Teacher {
            store,
            state: &state,
            by: Some(by.name),
        };
        Ok(teacher.approve_always(&hold, tier))
    };
    Ok(Json(by.shared.store.call(approve).await??))
}

pub(super) async fn deny(
    Extension(by): Extension<Approver>,
    Path(id): Path<HoldId>,
    Input(denial): Input<Denial>,
) -> Answer<Hold> {
    decide(by, id, &denial.digest, HoldState::Denied, denial.reason.0).await
}

pub(super) async fn ask(
    Extension(by): Extension<Approver>,
    Path(id): Path<HoldId>,
    Input(ScreenshotRequest { digest, message }): Input<ScreenshotRequest>,
) -> Answer<Hold> {
    let hold = find_with_digest(&by.shared, id, &digest).await?;
    let ask =
        move |store: &Store| store.ask_for_screenshot(&hold.id, &by.name, message.0.as_deref());
    Ok(Json(by.shared.store.call(ask).await??))
}

pub(super) async fn cancel_task(
    Extension(by): Extension<Approver>,
    Path(id): Path<HoldId>,
    Input(denial): Input<Denial>,
) -> Answer<Hold> {
    let command = by.task_command(TaskChange::Cancel, denial.reason);
    let signer = by.shared.signer().await?;
    let hold = find_with_digest(&by.shared, id, &denial.digest).await?;
    let cancelled = by.shared.store.call(move |store| {
        with_actions(store, &signer, |actions| {
            store.lock_tasks()?;
            let hold = store.locked_hold(&hold.id)?.unwrap_or(hold);
            if hold.state != HoldState::Pending {
                return Ok(Err(NotDecided::TooLate(Box::new(hold))));
            }
            store.apply_command(&hold.card.facts.task, &command, actions)??;
            Ok(Ok(store.hold(&hold.id)?.unwrap_or(hold)))
        })
    });
    Ok(Json(cancelled.await??))
}

pub(super) async fn reveal(
    Extension(by): Extension<Approver>,
    Path(id): Path<HoldId>,
    Input(target): Input<RevealTarget>,
) -> Answer<Revealed> {
    let signer = by.shared.signer().await?;
    let revealed = reveal::ask(&by.shared.store, signer, id, by.name, target).await??;
    Ok(Json(revealed))
}

/// Lets an approver see what would become of a reason before giving it.
pub(super) async fn redact(Input(draft): Input<Draft>) -> Json<Value> {
    let text = draft.text.0.unwrap_or_default();
    Json(json!({ "text": crate::redact::text(&text) }))
}

async fn decide(
    by: Approver,
    id: HoldId,
    digest: &str,
    state: HoldState,
    reason: Option<String>,
) -> Answer<Hold> {
    let hold = find_with_digest(&by.shared, id, digest).await?;
    let decision = HoldDecision {
        state,
        by: by.name,
        reason,
    };
    let decide = move |store: &Store| store.decide(&hold.id, &decision);
    Ok(Json(by.shared.store.call(decide).await??))
}

async fn find(shared: &Shared, id: HoldId) -> Result<Hold, Problem> {
    let find = move |store: &Store| Ok(store.hold(&id)?.ok_or(NotDecided::Unknown(id)));
    Ok(shared.store.call(find).await??)
}

/// The digest ties a decision to the request that the approver saw. A hold's digest never changes.
async fn find_with_digest(shared: &Shared, id: HoldId, digest: &str) -> Result<Hold, Problem> {
    let hold = find(shared, id).await?;
    if hold.card.facts.digest.as_deref() != Some(digest) {
        let detail = format!("that is not the digest of hold {}", hold.id);
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }
    Ok(hold)
}
