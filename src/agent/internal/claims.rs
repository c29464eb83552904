//! What a client adds to its task. Approvers see it as the client's own claim.

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::{Extension, Json};
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::status::own_hold;
use super::{Answer, Problem, Shared};
use crate::inspect::parse_json;
use crate::model::{HoldId, HoldState, NoteKind, TaskId, TaskState, image_type};
use crate::store::NewNote;

pub(crate) const LARGEST_IMAGE: usize = 10 << 20;
const LONGEST_TEXT: usize = 4000;
const NOTES_AN_HOUR: i64 = 1000;
const IMAGE_MIB_AN_HOUR: i64 = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Said {
    text: String,
    hold: Option<HoldId>,
}

pub(super) async fn screenshot(
    State(shared): State<Shared>,
    Extension(task): Extension<TaskId>,
    image: Bytes,
) -> Answer {
    add(&shared, task, None, None, Some(checked_image(image)?)).await
}

pub(super) async fn screenshot_for_hold(
    State(shared): State<Shared>,
    Extension(task): Extension<TaskId>,
    Path(hold): Path<HoldId>,
    image: Bytes,
) -> Answer {
    add(&shared, task, Some(hold), None, Some(checked_image(image)?)).await
}

pub(super) async fn note(
    State(shared): State<Shared>,
    Extension(task): Extension<TaskId>,
    body: Bytes,
) -> Answer {
    let Said { text, hold } = said(&body)?;
    add(&shared, task, hold, Some(text), None).await
}

/// Stops the task's own writes until a person resumes it.
pub(super) async fn help(
    State(shared): State<Shared>,
    Extension(task): Extension<TaskId>,
    body: Bytes,
) -> Answer {
    let (text, id) = (said(&body)?.text, task.clone());
    let before = shared.store.call(move |store| store.task(&id)).await?;
    let task = if before.state == TaskState::Active {
        shared.gate.call_person(task, text).await?
    } else {
        // It is stopped already and keeps that reason, but its words must not be lost.
        add(&shared, task, None, Some(text), None).await.map(drop)?;
        before
    };
    Ok(Json(json!({ "task": task.id, "state": task.state })))
}

fn said(body: &[u8]) -> Result<Said, Problem> {
    let bad = |why: String| Problem(StatusCode::BAD_REQUEST, why);
    let said: Said = parse_json(body)
        .map_err(|error| bad(format!(r#"Send JSON such as {{"text": "..."}}: {error}."#)))?;
    if said.text.chars().count() > LONGEST_TEXT {
        return Err(bad(format!(
            "The text is longer than the limit of {LONGEST_TEXT} characters."
        )));
    }
    Ok(said)
}

fn checked_image(image: Bytes) -> Result<Bytes, Problem> {
    let wrong = || {
        Problem(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Send the bytes of a PNG, JPEG or WebP image as the body.".into(),
        )
    };
    image_type(&image).map(|_| image).ok_or_else(wrong)
}

async fn add(
    shared: &Shared,
    task: TaskId,
    hold: Option<HoldId>,
    text: Option<String>,
    image: Option<Bytes>,
) -> Answer {
    if let Some(id) = hold.clone() {
        let state = own_hold(shared, &task, id).await?.state;
        // What an approver saw when deciding stays as it was.
        if state != HoldState::Pending {
            return Err(Problem(
                StatusCode::CONFLICT,
                format!("The hold is {state}, so nothing more can be attached to it."),
            ));
        }
    }
    let added = shared.store.call(move |store| {
        let (notes, bytes) =
            store.claims_since(&task, Timestamp::now() - SignedDuration::from_hours(1))?;
        if notes >= NOTES_AN_HOUR || bytes >= IMAGE_MIB_AN_HOUR << 20 {
            return Ok(false);
        }
        let kind = if image.is_some() {
            NoteKind::Screenshot
        } else {
            NoteKind::Note
        };
        store.add_note(&NewNote {
            hold: hold.as_ref(),
            text: text.as_deref(),
            image: image.as_deref(),
            ..NewNote::new(&task, kind)
        })?;
        Ok(true)
    });
    if !added.await? {
        let limit = format!(
            "A task may add {NOTES_AN_HOUR} notes and {IMAGE_MIB_AN_HOUR} MiB of images an hour."
        );
        return Err(Problem(StatusCode::TOO_MANY_REQUESTS, limit));
    }
    Ok(Json(json!({ "added": true })))
}
