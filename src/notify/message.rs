//! What a receiver is told. Pure. It names the request and links to its card; the fields stay there.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::gate::Notice;
use crate::model::{Hold, HoldId, TaskId, printable, random_hex};

pub(super) struct Message {
    /// The same on every attempt, so that a receiver can tell a retry from news.
    pub id: String,
    pub event: &'static str,
    pub task: TaskId,
    pub hold: Option<HoldId>,
    pub link: String,
    pub body: Value,
}

impl Message {
    /// None for what nobody needs to be called about.
    pub fn of(notice: &Notice, console: &str, now: Timestamp) -> Option<Self> {
        let (event, task, hold, words) = match notice {
            Notice::Held(hold) => (
                "hold.pending",
                &hold.card.facts.task,
                Some(hold),
                format!("is waiting for approval: {}", action(hold)),
            ),
            Notice::Overdue(hold) => (
                "hold.overdue",
                &hold.card.facts.task,
                Some(hold),
                format!("is still waiting for approval: {}", action(hold)),
            ),
            Notice::NeedsHuman(task) => (
                "task.needs_human",
                &task.id,
                None,
                format!(
                    "needs a person: {}",
                    task.reason.as_deref().unwrap_or_default()
                ),
            ),
            Notice::Ended(_) | Notice::Rules(_) => return None,
        };
        let console = console.trim_end_matches('/');
        let link = hold.map_or_else(
            || format!("{console}/"),
            |hold| format!("{console}/#hold={}", hold.id),
        );
        let body = json!({
            "type": event,
            "timestamp": now,
            "task": task,
            "link": link,
            "hold": hold.map(|hold| details(hold)),
            "reason": if let Notice::NeedsHuman(task) = notice { task.reason.as_deref() } else { None },
            "text": format!("Task {task} {}\n{link}", inert(&words)),
            // A chat that previews links would make the very request that is being held.
            "unfurl_links": false,
            "unfurl_media": false,
            "mrkdwn": false,
        });
        Some(Self {
            id: format!("msg_{}", random_hex::<12>()),
            event,
            task: task.clone(),
            hold: hold.map(|hold| hold.id.clone()),
            link,
            body,
        })
    }

    /// Mattermost takes `type` for the kind of post, and refuses those it does not know.
    pub fn body_for_mattermost(&self) -> Value {
        let mut body = self.body.clone();
        body["type"] = "".into();
        body["event"] = self.event.into();
        body
    }
}

fn action(hold: &Hold) -> String {
    let impact = hold
        .card
        .impact
        .as_ref()
        .map(|impact| format!(". {impact}"))
        .unwrap_or_default();
    format!("{}{impact}", hold.title())
}

fn details(hold: &Hold) -> Value {
    let (card, facts) = (&hold.card, &hold.card.facts);
    json!({
        "id": hold.id, "method": facts.method, "url": facts.url, "summary": facts.summary, "rule": facts.rule,
        "category": card.category, "impact": card.impact, "created": hold.created, "due": hold.due,
    })
}

/// Text that a chat shows as it is: no mention, no link, no markup.
fn inert(text: &str) -> String {
    let breaks = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("@", "@\u{200b}"),
        ("://", ":\u{200b}//"),
        ("](", "]\u{200b}("),
    ];
    breaks
        .iter()
        .fold(printable(text).into_owned(), |text, (from, to)| {
            text.replace(from, to)
        })
}
