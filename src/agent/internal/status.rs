//! What a client may know of its task.

use std::time::{Duration, Instant};

use anyhow::Result;
use axum::extract::Path;
use axum::{Extension, Json};
use http::Uri;
use serde_json::{Value, json};

use super::news::{News, warning};
use super::{Answer, Caller, HOST, Problem, parameter};
use crate::model::{Hold, HoldId, HoldState, Note, NoteKind, RunId, Task, TaskId, TaskState};
use crate::store::Store;

const LATEST_HOLDS: u32 = 50;
/// How long an answer is put off so that it can tell how a write ended.
const WAIT_FOR_OUTCOMES: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(50);

struct Status {
    task: Task,
    holds: Vec<Hold>,
    has_pending_hold: bool,
    news: News,
    /// A write is on its way, or this gate has yet to act on a decision.
    is_changing: bool,
}

impl Status {
    /// With no cursor, or 0, the news begins at the start of `run`.
    fn read(store: &Store, task: &TaskId, run: &RunId, cursor: Option<i64>) -> Result<Self> {
        let after = match cursor {
            Some(cursor @ 1..) => cursor,
            _ => store.position_before(run)?,
        };
        let holds = store.holds_of_task(task, LATEST_HOLDS)?;
        let news = News::read(store, task, after)?;
        let is_closing =
            |hold: &Hold| hold.run == *run && hold.open && hold.state != HoldState::Pending;
        Ok(Self {
            task: store.task(task)?,
            has_pending_hold: store.any_pending_hold(task)?.is_some(),
            is_changing: news.awaits_answer() || holds.iter().any(is_closing),
            holds,
            news,
        })
    }

    async fn when_settled(caller: &Caller, cursor: Option<i64>) -> Result<Self> {
        let deadline = Instant::now() + WAIT_FOR_OUTCOMES;
        loop {
            caller.gate.flush().await.ok();
            let task = caller.task.clone();
            let run = caller.gate.run().clone();
            let read = move |store: &Store| Self::read(store, &task, &run, cursor);
            let status = caller.store.call(read).await?;
            // An agent looks at the page next, and should find the site's answer there.
            let is_page_behind = caller.gate.has_page_awaiting_result(&caller.task);
            if !(status.is_changing || is_page_behind) || Instant::now() >= deadline {
                return Ok(status);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn advice(&self) -> &'static str {
        match self.task.state {
            TaskState::Cancelled => "A person cancelled this task. Stop working on it.",
            TaskState::Paused | TaskState::NeedsHuman => {
                "Writes are refused until a person resumes this task. Wait."
            }
            TaskState::Active if self.holds.iter().any(Hold::wants_screenshot) => {
                "A person wants a screenshot before deciding. POST an image to the hold's screenshot_url, and wait."
            }
            TaskState::Active if self.has_pending_hold => {
                "A request waits for a person. Do not retry it, and do not try another way."
            }
            TaskState::Active => "Nothing is waiting.",
        }
    }
}

pub(super) async fn task(Extension(caller): Extension<Caller>, uri: Uri) -> Answer {
    let cursor = parameter(&uri, "after").map(|text| text.parse::<i64>());
    let cursor = cursor.transpose().map_err(|_| {
        Problem::bad_request("`after` takes the `cursor` of an earlier answer, or 0.".into())
    })?;
    let status = Status::when_settled(&caller, cursor).await?;
    let news = status.news.everything();
    let last_write = status.news.last_write();
    // A client that keeps no cursor would otherwise be warned of one old refusal for ever.
    let latest = match cursor {
        Some(_) if !news.requests.is_empty() => news.requests.as_slice(),
        _ => last_write.as_slice(),
    };
    let advice = match warning(latest) {
        Some(warning) => format!("{warning} {}", status.advice()),
        None => status.advice().into(),
    };
    let task = &status.task;
    let holds: Vec<_> = status.holds.iter().map(view).collect();
    let plan = caller.gate.plans.progress(&task.id);
    Ok(Json(json!({
        "task": task.id, "state": task.state, "reason": task.reason, "changed_at": task.changed_at,
        "advice": advice, "news": news.requests, "news_is_cut": news.is_cut,
        "cursor": status.news.cursor, "last_write": last_write, "holds": holds,
        "plan": plan.as_ref().map(super::steps::view),
    })))
}

/// Cheap enough to poll.
pub(super) async fn screenshot_requests(Extension(caller): Extension<Caller>) -> Answer {
    let task = caller.task;
    let read = move |store: &Store| match store.any_pending_hold(&task)? {
        Some(_) => store.holds_of_task(&task, LATEST_HOLDS),
        None => Ok(Vec::new()),
    };
    let holds = caller.store.call(read).await?;
    let request =
        |hold: &Hold| Some(json!({ "hold": hold.id, "ts": screenshot_request(hold)?.ts }));
    let requests: Vec<_> = holds.iter().filter_map(request).collect();
    Ok(Json(json!({ "requests": requests })))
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

fn screenshot_request(hold: &Hold) -> Option<&Note> {
    let mut notes = hold.notes.iter();
    let asked = notes.rfind(|note| note.kind == NoteKind::ScreenshotAsked);
    asked.filter(|_| hold.wants_screenshot())
}

fn view(hold: &Hold) -> Value {
    let facts = &hold.card.facts;
    let asked = screenshot_request(hold);
    // An agent is not told who its approvers are.
    let denied_before = (hold.card.denied_before.as_ref())
        .map(|denial| json!({ "hold": denial.hold, "at": denial.at, "reason": denial.reason }));
    let url = format!("http://{HOST}/holds/{}/screenshot", hold.id);
    json!({
        "id": hold.id, "state": hold.state, "method": facts.method, "url": facts.url,
        "summary": facts.summary, "rule": facts.rule, "created": hold.created,
        "decided_at": hold.decided_at, "overdue": hold.overdue, "reason": hold.reason,
        "status": hold.status, "denied_before": denied_before,
        "screenshot_requested": asked.is_some(),
        "screenshot_message": asked.and_then(|note| note.text.as_ref()),
        "screenshot_url": (hold.state == HoldState::Pending).then_some(url),
    })
}
