//! Whether a wait is over, and what to tell the agent. Pure.

use serde_json::{Value, json};

const SCREENSHOT_FIRST: &str =
    "A person wants a screenshot first. Take one, call `attach_screenshot`, then wait again.";

/// The task's status, with advice that names a tool where the gate's names a URL.
pub(super) fn advised(mut task: Value) -> Value {
    let mut holds = task["holds"].as_array().into_iter().flatten();
    if holds.any(|hold| hold["screenshot_requested"] == true) && task["state"] == "active" {
        task["advice"] = SCREENSHOT_FIRST.into();
    }
    task
}

/// `task` is what `writegate.internal` says of the task, and `hold` of the hold that is awaited.
pub(super) fn standing(task: &Value, hold: Option<&Value>) -> (bool, Value) {
    let state = hold.and_then(|hold| hold["state"].as_str());
    let wants_screenshot = hold.is_some_and(|hold| hold["screenshot_requested"] == true);
    let last = &task["last_write"];
    let site_failed_it =
        last["failure"].is_string() && hold.is_some_and(|hold| hold["id"] == last["hold"]);
    let (over, advice) = match (task["state"].as_str(), state) {
        (Some("cancelled"), _) => (true, "A person cancelled the task. Stop working on it."),
        (_, Some("pending")) if wants_screenshot => (true, SCREENSHOT_FIRST),
        (_, Some("pending")) => (
            false,
            "No decision yet. Nothing was sent. Wait again, and do not retry.",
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
    (
        over,
        json!({ "timed_out": !over, "task_state": task["state"], "hold": hold, "advice": advice }),
    )
}

/// The oldest hold that is still open, or else the latest. The list is newest first.
pub(super) fn awaited(task: &Value) -> Option<&str> {
    let holds = task["holds"].as_array()?;
    let open = holds.iter().rfind(|hold| {
        matches!(
            hold["state"].as_str(),
            Some("pending" | "approved" | "sending")
        )
    });
    let time = |value: &Value| value.as_str()?.parse::<jiff::Timestamp>().ok();
    let is_news = |hold: &&Value| match task["state"].as_str() {
        Some("paused" | "needs_human") => false,
        // What was decided before a resume is not what the agent has been waiting for.
        Some("active") => {
            time(&hold["decided_at"]).or(time(&hold["created"])) >= time(&task["changed_at"])
        }
        _ => true,
    };
    open.or(holds.first().filter(is_news))?["id"].as_str()
}
