//! Tasks, their notes, and the gates that run them.

use anyhow::Result;
use axum::extract::{Path, Query, State};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{Input, Remark};
use super::{Answer, Approver, Problem, Shared};
use crate::ledger;
use crate::model::{Task, TaskChange, TaskId, image_type};
use crate::store::{Store, TaskCommand};

/// How many of a task's notes are listed, and how many of its holds.
const DEFAULT_LIMIT: u32 = 500;
const LARGEST_LIMIT: u32 = 20_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ChangeBody {
    #[serde(default)]
    reason: Remark,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ChangeAllBody {
    #[serde(default)]
    reason: Remark,
    /// Leaves alone a task that was paused by its name or needs a person.
    #[serde(default)]
    keep_own_stops: bool,
}

#[derive(Deserialize)]
pub(super) struct TimelineQuery {
    limit: Option<u32>,
}

pub(super) fn overview(store: &Store) -> Result<Value> {
    Ok(json!({ "all_paused": store.all_paused()?, "tasks": store.tasks()? }))
}

pub(super) async fn list(State(shared): State<Shared>) -> Answer<Value> {
    Ok(Json(shared.store.call(overview).await?))
}

pub(super) async fn one(
    State(shared): State<Shared>,
    Path(id): Path<String>,
    Query(query): Query<TimelineQuery>,
) -> Answer<Value> {
    let id: TaskId = id.parse().map_err(Problem::bad_request)?;
    let limit = query.limit.unwrap_or(DEFAULT_LIMIT);
    if limit > LARGEST_LIMIT {
        let fault = format!("The parameter `limit`: at most {LARGEST_LIMIT}.");
        return Err(Problem::bad_request(fault));
    }
    let timeline = move |store: &Store| {
        Ok(json!({
            "task": store.task(&id)?,
            "notes": store.notes_of_task(&id, limit)?,
            "holds": store.holds_of_task(&id, limit)?,
            "known": store.is_known_task(&id)?,
            "totals": store.task_totals(&id)?,
        }))
    };
    Ok(Json(shared.store.call(timeline).await?))
}

pub(super) async fn change(
    change: TaskChange,
    Extension(by): Extension<Approver>,
    Path(id): Path<String>,
    Input(body): Input<ChangeBody>,
) -> Answer<Task> {
    let id: TaskId = id.parse().map_err(Problem::bad_request)?;
    let command = by.task_command(change, body.reason);
    let signer = by.shared.signer().await?;
    let apply = move |store: &Store| ledger::change_task(store, &id, &command, &signer);
    let changed = by.shared.store.call(apply).await?;
    changed
        .map(Json)
        .map_err(|refused| Problem::new(StatusCode::CONFLICT, refused))
}

pub(super) async fn change_all(
    change: TaskChange,
    Extension(by): Extension<Approver>,
    Input(body): Input<ChangeAllBody>,
) -> Answer<Value> {
    let keep_own_stops = body.keep_own_stops;
    let includes = move |task: &Task| !(keep_own_stops && task.has_own_stop());
    let command = by.task_command(change, body.reason);
    let signer = by.shared.signer().await?;
    let apply = move |store: &Store| {
        ledger::change_all_tasks(store, &command, includes, &signer)?;
        overview(store)
    };
    Ok(Json(by.shared.store.call(apply).await?))
}

impl Approver {
    pub(super) fn task_command(&self, change: TaskChange, reason: Remark) -> TaskCommand {
        TaskCommand {
            change,
            by: Some(self.name.clone()),
            reason: reason.0,
        }
    }
}

pub(super) async fn note_image(
    State(shared): State<Shared>,
    Path(id): Path<i64>,
) -> Result<impl IntoResponse, Problem> {
    let image = shared.store.call(move |store| store.note_image(id)).await?;
    image
        .and_then(|image| Some(([(CONTENT_TYPE, image_type(&image)?)], image)))
        .ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, format!("note {id} has no image")))
}

pub(super) async fn gates(State(shared): State<Shared>) -> Answer<Value> {
    Ok(Json(json!(shared.store.call(Store::live_runs).await?)))
}
