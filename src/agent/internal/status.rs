//! What a client may know of its task.

use axum::extract::{Path, State};
use axum::{Extension, Json};
use http::StatusCode;
use serde_json::{Value, json};

use super::last_write::LastWrite;
use super::{Answer, HOST, Problem, Shared};
use crate::model::{Hold, HoldId, HoldState, NoteKind, TaskId, TaskState};

const LATEST_HOLDS: u32 = 50;

pub(super) async fn task(State(shared): State<Shared>, Extension(id): Extension<TaskId>) -> Answer {
    shared.gate.flush().await.ok();
    let read = shared.store.call(move |store| {
        Ok((
            store.task(&id)?,
            store.holds_of_task(&id, LATEST_HOLDS)?,
            store.a_pending_hold(&id)?,
            LastWrite::of(store, &id)?,
        ))
    });
    let (task, holds, pending, last_write) = read.await?;
    let advice = match task.state {
        TaskState::Cancelled => "A person cancelled this task. Stop working on it.",
        TaskState::Paused | TaskState::NeedsHuman => {
            "Writes are refused until a person resumes this task. Wait."
        }
        TaskState::Active if holds.iter().any(Hold::wants_screenshot) => {
            "A person wants a screenshot before deciding. POST an image to the hold's screenshot_url, and wait."
        }
        TaskState::Active if pending.is_some() => {
            "A request waits for a person. Do not retry it, and do not try another way."
        }
        TaskState::Active => last_write
            .as_ref()
            .and_then(LastWrite::advice)
            .unwrap_or("Nothing is waiting."),
    };
    let holds: Vec<_> = holds.iter().map(view).collect();
    Ok(Json(
        json!({ "task": task.id, "state": task.state, "reason": task.reason, "changed_at": task.changed_at, "advice": advice, "last_write": last_write, "holds": holds, "plan": shared.gate.plan_progress(&task.id).as_ref().map(super::steps::view) }),
    ))
}

pub(super) async fn hold(
    State(shared): State<Shared>,
    Extension(task): Extension<TaskId>,
    Path(id): Path<HoldId>,
) -> Answer {
    Ok(Json(view(&own_hold(&shared, &task, id).await?)))
}

/// Another task's hold is as unknown as one that never was.
pub(super) async fn own_hold(shared: &Shared, task: &TaskId, id: HoldId) -> Result<Hold, Problem> {
    let hold = shared.store.call(move |store| store.hold(&id)).await?;
    hold.filter(|hold| hold.card.facts.task == *task)
        .ok_or_else(|| Problem(StatusCode::NOT_FOUND, "This task has no such hold.".into()))
}

fn view(hold: &Hold) -> Value {
    let facts = &hold.card.facts;
    let asked = hold
        .notes
        .iter()
        .rfind(|note| note.kind == NoteKind::ScreenshotAsked)
        .filter(|_| hold.wants_screenshot());
    json!({
        "id": hold.id, "state": hold.state, "method": facts.method, "url": facts.url, "summary": facts.summary, "rule": facts.rule,
        "created": hold.created, "decided_at": hold.decided_at, "overdue": hold.overdue, "reason": hold.reason, "status": hold.status,
        "screenshot_requested": asked.is_some(),
        "screenshot_message": asked.and_then(|note| note.text.as_ref()),
        "screenshot_url": (hold.state == HoldState::Pending).then(|| format!("http://{HOST}/holds/{}/screenshot", hold.id)),
    })
}
