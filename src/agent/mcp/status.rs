//! Reads a task's status: which hold is meant, whether a wait is over, and what to advise. No I/O.

use serde_json::{Value, json};

use crate::agent::internal::warning;
use crate::model::printable;

const SCREENSHOT_FIRST: &str =
    "A person wants a screenshot first. Take one, call `attach_screenshot`, then wait again.";
const WAIT: &str = "Tell your user what is waiting, and call `wait_for_decision`.";
const CANCELLED: &str = "A person cancelled the task. Stop working on it.";

/// The task's status, with advice that names a tool where the gate's names a URL.
pub(super) fn with_tool_advice(mut task: Value, attaches_screenshots: bool) -> Value {
    if holds(&task).iter().any(wants_screenshot) && task["state"] == "active" {
        let advice = match attaches_screenshots {
            true => WAIT,
            false => SCREENSHOT_FIRST,
        };
        task["advice"] = after_warning(&task, None, advice).into();
    }
    task
}

/// What to add to the result of a browser's tool.
pub(super) fn lines(task: &Value) -> Vec<String> {
    let news = items(&task["news"]);
    let texts = news.iter().filter_map(|request| request["text"].as_str());
    let mut lines: Vec<String> = texts.map(Into::into).collect();
    if task["news_is_cut"] == true {
        lines.push("There were more requests, too many to list.".into());
    }
    // A second click joins the hold and records nothing, so every result names what still waits.
    let pending = || holds(task).iter().filter(|hold| hold["state"] == "pending");
    let is_told = |hold: &&Value| news.iter().any(|request| is_held_as(request, Some(hold)));
    lines.extend(pending().filter(|hold| !is_told(hold)).map(still_waits));
    match task["state"].as_str() {
        Some("cancelled") => lines.push(CANCELLED.into()),
        Some("paused" | "needs_human") => {
            let why = printable(task["reason"].as_str().unwrap_or("no reason was given"));
            lines.push(format!(
                "Writes are refused until a person resumes the task ({why}). {WAIT}"
            ));
        }
        _ if pending().next().is_some() => lines.push(WAIT.into()),
        _ => {}
    }
    lines
}

fn still_waits(hold: &Value) -> String {
    let [method, url, id] = ["method", "url", "id"].map(|key| hold[key].as_str().unwrap_or("?"));
    let mut text = format!("{method} {url} is not sent: it still waits for a person as hold {id}.");
    // It is a question. What queues behind one is not recorded until its turn.
    if hold["rule"].is_null() {
        text += " Later writes may wait behind it, unsent.";
    }
    printable(&text).into()
}

/// Whether the wait is over, and the tool's result if it ends now.
/// `task` is what `writegate.internal` says of the task, and `hold` of the hold that is awaited.
pub(super) fn wait_result(
    task: &Value,
    hold: Option<&Value>,
    attaches_screenshots: bool,
) -> (bool, Value) {
    let state = hold.and_then(|hold| hold["state"].as_str());
    let needs_screenshot = !attaches_screenshots && hold.is_some_and(wants_screenshot);
    let mut requests = items(&task["news"]).iter().chain([&task["last_write"]]);
    let site_failed_it = hold.is_some_and(|hold| hold["status"].as_u64() >= Some(400))
        || requests.any(|request| request["failure"].is_string() && is_held_as(request, hold));
    let (is_over, advice) = match (task["state"].as_str(), state) {
        (Some("cancelled"), _) => (true, CANCELLED),
        (_, Some("pending")) if needs_screenshot => (true, SCREENSHOT_FIRST),
        (_, Some("pending")) => (
            false,
            "No decision yet, so it is not sent. Wait again, and do not retry.",
        ),
        (_, Some("approved" | "sending")) => (
            false,
            "Approved, and the site has not answered yet. Wait again.",
        ),
        (Some("paused" | "needs_human"), _) => (
            false,
            "The task waits for a person to resume it. Leave the browser as it is, and wait again.",
        ),
        (_, Some("sent")) if site_failed_it => (
            true,
            "Approved and sent once, and the site's answer says that it failed. Do not send it again. Tell your user.",
        ),
        (_, Some("sent")) => (
            true,
            "Approved and sent once. Do not send it again. Look at the page, and go on.",
        ),
        (_, Some("denied")) => (
            true,
            "A person denied it, and nothing was sent. Do not retry or find another way. Tell your user.",
        ),
        (_, Some("unknown")) => (
            true,
            "It was sent, but no answer came. Do not send it again. Ask a person to check the site.",
        ),
        (_, Some(_)) => (
            true,
            "It ended without being sent. Do not retry. Tell your user.",
        ),
        (_, None) => (true, "Nothing is waiting."),
    };
    let mut advice = after_warning(task, hold, advice);
    let is_other = |other: &&Value| hold.is_none_or(|hold| hold["id"] != other["id"]);
    let mut others = holds(task).iter().filter(is_other);
    if is_over && others.any(|other| other["state"] == "pending") {
        advice += " Another request still waits for a person, and is not sent. Wait again for it.";
    }
    let result = json!({
        "timed_out": !is_over, "task_state": task["state"], "hold": hold,
        "advice": advice, "news": task["news"], "news_is_cut": task["news_is_cut"],
    });
    (is_over, result)
}

/// Puts a warning about any request other than `hold` before the advice.
fn after_warning(task: &Value, hold: Option<&Value>, advice: &str) -> String {
    let mut requests = items(&task["news"]).to_vec();
    if requests.is_empty() && hold.is_none() {
        requests.push(task["last_write"].clone());
    }
    requests.retain(|request| !is_held_as(request, hold));
    match warning(&requests) {
        Some(warning) => format!("{warning} {advice}"),
        None => advice.into(),
    }
}

fn is_held_as(request: &Value, hold: Option<&Value>) -> bool {
    hold.is_some_and(|hold| hold["id"] == request["hold"])
}

/// The holds that a wait is for if it names none: one that has ended since the last write, unless
/// the agent has heard so, and then the open ones, oldest first. Any other says nothing of what was
/// just done.
pub(super) fn default_holds(task: &Value) -> Vec<String> {
    let holds = holds(task);
    let open = holds.iter().rev().filter(|hold| is_open(hold));
    let time = |value: &Value| value.as_str()?.parse::<jiff::Timestamp>().ok();
    let is_relevant = |hold: &&Value| match task["state"].as_str() {
        Some("paused" | "needs_human") => false,
        // What was decided before a resume is not what the agent has been waiting for.
        Some("active") => {
            time(&hold["decided_at"]).or(time(&hold["created"])) >= time(&task["changed_at"])
        }
        _ => true,
    };
    let is_latest_news = |hold: &&Value| {
        items(&task["news"]).iter().any(|request| {
            is_held_as(request, Some(hold))
                && time(&request["ts"]) >= time(&task["last_write"]["ts"])
        })
    };
    let ended = (holds.iter()).find(|it| !is_open(it) && is_latest_news(it) && is_relevant(it));
    let id = |hold: &Value| hold["id"].as_str().map(String::from);
    ended.into_iter().chain(open).filter_map(id).collect()
}

/// Which of the awaited holds to tell of: one that has ended, or else one that needs a screenshot,
/// or else the first.
pub(super) fn foremost<'a>(task: &Value, awaited: &'a [String]) -> Option<&'a String> {
    awaited.iter().min_by_key(|id| {
        let hold = holds(task).iter().find(|hold| hold["id"] == **id);
        hold.map(|hold| (is_open(hold), !wants_screenshot(hold)))
    })
}

fn is_open(hold: &Value) -> bool {
    matches!(
        hold["state"].as_str(),
        Some("pending" | "approved" | "sending")
    )
}

/// The pending hold whose approver asked for a screenshot, or else the latest pending one.
pub(super) fn hold_for_screenshot(task: &Value) -> Option<&str> {
    let pending = || holds(task).iter().filter(|hold| hold["state"] == "pending");
    let asked = pending().find(|hold| wants_screenshot(hold));
    asked.or_else(|| pending().next())?["id"].as_str()
}

/// Newest first.
fn holds(task: &Value) -> &[Value] {
    items(&task["holds"])
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn wants_screenshot(hold: &Value) -> bool {
    hold["screenshot_requested"] == true
}
