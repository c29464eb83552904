//! The content of a notification. It names the request and links to its card. Of the request's
//! fields it has only what the card's title has.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::gate::Notice;
use crate::model::{Hold, HoldId, SummarySource, TaskId, printable, random_hex};

pub(super) struct Message {
    /// The same on every attempt, so that a receiver can tell a retry from a new message.
    pub id: String,
    pub event: &'static str,
    pub task: TaskId,
    pub hold: Option<HoldId>,
    pub link: String,
    pub body: Value,
}

impl Message {
    /// None if the notice needs nobody to act.
    pub fn of(notice: &Notice, console: &str, now: Timestamp) -> Option<Self> {
        let (event, task, hold, reason) = match notice {
            Notice::Held(hold) => ("hold.pending", &hold.card.facts.task, Some(hold), None),
            Notice::Overdue(hold) => ("hold.overdue", &hold.card.facts.task, Some(hold), None),
            Notice::NeedsHuman(task) => {
                ("task.needs_human", &task.id, None, task.reason.as_deref())
            }
            Notice::Ended(_) | Notice::Rules(_) => return None,
        };
        let text = match notice {
            Notice::Held(hold) => format!("is waiting for approval: {}", action(hold)),
            Notice::Overdue(hold) => format!("is still waiting for approval: {}", action(hold)),
            _ => format!("needs a person: {}", reason.unwrap_or_default()),
        };
        let mut link = format!("{}/", console.trim_end_matches('/'));
        if let Some(hold) = hold {
            link += &format!("#hold={}", hold.id);
        }
        let body = json!({
            "type": event,
            "timestamp": now,
            "task": task,
            "link": link,
            "hold": hold.map(|hold| details(hold)),
            "reason": reason,
            "text": format!("Task {task} {}\n{link}", escape_for_chat(&text)),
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
    let title = match hold.card.facts.summary_from {
        Some(SummarySource::Page) => format!("{} (title from the site)", hold.title()),
        None => hold.title(),
    };
    match &hold.card.impact {
        Some(impact) => format!("{title}. {impact}"),
        None => title,
    }
}

fn details(hold: &Hold) -> Value {
    let facts = &hold.card.facts;
    json!({
        "id": hold.id, "method": facts.method, "url": facts.url, "summary": facts.summary,
        "summary_from": facts.summary_from,
        "rule": facts.rule, "category": hold.card.category, "impact": hold.card.impact,
        "created": hold.created, "due": hold.due,
    })
}

/// Stops a chat from reading the text as a mention, a link or markup.
fn escape_for_chat(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('@', "@\u{200b}")
        .replace("://", ":\u{200b}//")
        .replace("](", "]\u{200b}(")
}
