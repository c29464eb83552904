//! Reads a task's status: which hold is meant, whether a wait is over, and what to advise. No I/O.

use serde_json::{Value, json};

const SCREENSHOT_FIRST: &str =
    "A person wants a screenshot first. Take one, call `attach_screenshot`, then wait again.";

/// The task's status, with advice that names a tool where the gate's names a URL.
pub(super) fn with_tool_advice(mut task: Value) -> Value {
    if holds(&task).iter().any(wants_screenshot) && task["state"] == "active" {
        task["advice"] = SCREENSHOT_FIRST.into();
    }
    task
}

/// Whether the wait is over, and the tool's result if it ends now.
/// `task` is what `writegate.internal` says of the task, and `hold` of the hold that is awaited.
pub(super) fn wait_result(task: &Value, hold: Option<&Value>) -> (bool, Value) {
    let state = hold.and_then(|hold| hold["state"].as_str());
    let last = &task["last_write"];
    let site_failed_it =
        last["failure"].is_string() && hold.is_some_and(|hold| hold["id"] == last["hold"]);
    let (is_over, advice) = match (task["state"].as_str(), state) {
        (Some("cancelled"), _) => (true, "A person cancelled the task. Stop working on it."),
        (_, Some("pending")) if hold.is_some_and(wants_screenshot) => (true, SCREENSHOT_FIRST),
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
    let result = json!({
        "timed_out": !is_over, "task_state": task["state"], "hold": hold, "advice": advice,
    });
    (is_over, result)
}

/// The oldest hold that is still open, or else the latest. The list is newest first.
pub(super) fn default_hold(task: &Value) -> Option<&str> {
    let holds = holds(task);
    let is_open = |state| matches!(state, Some("pending" | "approved" | "sending"));
    let open = holds.iter().rfind(|hold| is_open(hold["state"].as_str()));
    let time = |value: &Value| value.as_str()?.parse::<jiff::Timestamp>().ok();
    let is_relevant = |hold: &&Value| match task["state"].as_str() {
        Some("paused" | "needs_human") => false,
        // What was decided before a resume is not what the agent has been waiting for.
        Some("active") => {
            time(&hold["decided_at"]).or(time(&hold["created"])) >= time(&task["changed_at"])
        }
        _ => true,
    };
    open.or(holds.first().filter(is_relevant))?["id"].as_str()
}

/// The pending hold whose approver asked for a screenshot, or else the latest pending one.
pub(super) fn hold_for_screenshot(task: &Value) -> Option<&str> {
    let pending = || holds(task).iter().filter(|hold| hold["state"] == "pending");
    let asked = pending().find(|hold| wants_screenshot(hold));
    asked.or_else(|| pending().next())?["id"].as_str()
}

fn holds(task: &Value) -> &[Value] {
    task["holds"].as_array().map_or(&[], Vec::as_slice)
}

fn wants_screenshot(hold: &Value) -> bool {
    hold["screenshot_requested"] == true
}
