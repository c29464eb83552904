//! What a client may know of its task.

use axum::extract::Path;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::last_write::LastWrite;
use super::{Answer, Caller, HOST, Problem};
use crate::model::{Hold, HoldId, HoldState, NoteKind, TaskState};

const LATEST_HOLDS: u32 = 50;

pub(super) async fn task(Extension(caller): Extension<Caller>) -> Answer {
    caller.gate.flush().await.ok();
    let id = caller.task;
    let read = caller.store.call(move |store| {
        Ok((
            store.task(&id)?,
            store.holds_of_task(&id, LATEST_HOLDS)?,
            store.any_pending_hold(&id)?,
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
    let plan = caller.gate.plans.progress(&task.id);
    Ok(Json(json!({
        "task": task.id, "state": task.state, "reason": task.reason, "changed_at": task.changed_at,
        "advice": advice, "last_write": last_write, "holds": holds,
        "plan": plan.as_ref().map(super::steps::view),
    })))
}

pub(super) async fn hold(Extension(caller): Extension<Caller>, Path(id): Path<HoldId>) -> Answer {
    Ok(Json(view(&own_hold(&caller, id).await?)))
}

/// Another task's hold gets the same answer as one that does not exist.
pub(super) async fn own_hold(caller: &Caller, id: HoldId) -> Result<Hold, Problem> {
    let hold = caller.store.call(move |store| store.hold(&id)).await?;
    hold.filter(|hold| hold.card.facts.task == caller.task)
        .ok_or_else(|| Problem::not_found("This task has no such hold."))
}

fn view(hold: &Hold) -> Value {
    let facts = &hold.card.facts;
    let mut notes = hold.notes.iter();
    let asked = notes
        .rfind(|note| note.kind == NoteKind::ScreenshotAsked)
        .filter(|_| hold.wants_screenshot());
    let url = format!("http://{HOST}/holds/{}/screenshot", hold.id);
    json!({
        "id": hold.id, "state": hold.state, "method": facts.method, "url": facts.url,
        "summary": facts.summary, "rule": facts.rule, "created": hold.created,
        "decided_at": hold.decided_at, "overdue": hold.overdue, "reason": hold.reason,
        "status": hold.status,
        "screenshot_requested": asked.is_some(),
        "screenshot_message": asked.and_then(|note| note.text.as_ref()),
        "screenshot_url": (hold.state == HoldState::Pending).then_some(url),
    })
}
