//! Notes, screenshots and calls for help. Approvers see each as the client's own claim.

use axum::body::Bytes;
use axum::extract::Path;
use axum::{Extension, Json};
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::status::own_hold;
use super::{Answer, Caller, Problem};
use crate::inspect::parse_json;
use crate::model::{HoldId, HoldState, NoteKind, TaskState, image_type};
use crate::store::NewNote;

pub(crate) const LARGEST_IMAGE: usize = 10 << 20;
const LONGEST_TEXT: usize = 4000;
const NOTES_AN_HOUR: i64 = 1000;
const IMAGE_MIB_AN_HOUR: i64 = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoteBody {
    text: String,
    hold: Option<HoldId>,
}

pub(super) async fn screenshot(Extension(caller): Extension<Caller>, image: Bytes) -> Answer {
    add(&caller, None, None, Some(checked_image(image)?)).await
}

pub(super) async fn screenshot_for_hold(
    Extension(caller): Extension<Caller>,
    Path(hold): Path<HoldId>,
    image: Bytes,
) -> Answer {
    add(&caller, Some(hold), None, Some(checked_image(image)?)).await
}

pub(super) async fn note(Extension(caller): Extension<Caller>, body: Bytes) -> Answer {
    let NoteBody { text, hold } = parse_note(&body)?;
    add(&caller, hold, Some(text), None).await
}

/// Stops the task's own writes until a person resumes it.
pub(super) async fn help(Extension(caller): Extension<Caller>, body: Bytes) -> Answer {
    let text = parse_note(&body)?.text;
    let id = caller.task.clone();
    let mut task = caller.store.call(move |store| store.task(&id)).await?;
    if task.state == TaskState::Active {
        task = caller.gate.tasks.call_person(caller.task, text).await?;
    } else {
        // The task keeps the reason for which it was stopped, so the new text becomes a note.
        add(&caller, None, Some(text), None).await.map(drop)?;
        if task.paused_with_all {
            // A pause of its own keeps it stopped when the console resumes all tasks.
            let reason = "It called for a person while all tasks were paused.".to_owned();
            task = caller.gate.tasks.call_person(caller.task, reason).await?;
        }
    }
    Ok(Json(json!({ "task": task.id, "state": task.state })))
}

fn parse_note(body: &[u8]) -> Result<NoteBody, Problem> {
    let note: NoteBody = parse_json(body).map_err(|error| {
        Problem::bad_request(format!(r#"Send JSON such as {{"text": "..."}}: {error}."#))
    })?;
    if note.text.chars().count() > LONGEST_TEXT {
        let detail = format!("The text is longer than the limit of {LONGEST_TEXT} characters.");
        return Err(Problem::bad_request(detail));
    }
    Ok(note)
}

fn checked_image(image: Bytes) -> Result<Bytes, Problem> {
    if image_type(&image).is_none() {
        let detail = "Send the bytes of a PNG, JPEG or WebP image as the body.";
        return Err(Problem(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail.into()));
    }
    Ok(image)
}

async fn add(
    caller: &Caller,
    hold: Option<HoldId>,
    text: Option<String>,
    image: Option<Bytes>,
) -> Answer {
    if let Some(id) = hold.clone() {
        let state = own_hold(caller, id).await?.state;
        // A decided card must keep showing what its approver saw.
        if state != HoldState::Pending {
            let detail = format!("The hold is {state}, so nothing more can be attached to it.");
            return Err(Problem(StatusCode::CONFLICT, detail));
        }
    }
    let task = caller.task.clone();
    let added = caller.store.call(move |store| {
        let an_hour_ago = Timestamp::now() - SignedDuration::from_hours(1);
        let (notes, bytes) = store.claims_since(&task, an_hour_ago)?;
        if notes >= NOTES_AN_HOUR || bytes >= IMAGE_MIB_AN_HOUR << 20 {
            return Ok(false);
        }
        let kind = match image {
            Some(_) => NoteKind::Screenshot,
            None => NoteKind::Note,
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
