//! One line of `key=value` that says whether a write left.

use url::{Position, Url};

use super::line::{Line, state};
use crate::model::{Decision, Event, RequestFacts, printable};

pub(super) fn render(line: &Line) -> String {
    let ts = format!("ts={:.3}", line.entry.ts);
    let Some((facts, event)) = line.request() else {
        return format!("{ts} msg={}", quoted(&line.message()));
    };
    let (before, after) = pages(facts, event);
    let gate = match event.decision {
        Decision::Passed | Decision::Approved | Decision::Dropped => event.decision.as_str(),
        _ => "blocked",
    };
    let status = match event.decision {
        Decision::Pending => "pending_human",
        _ => state(event),
    };
    let wrote = event.outcome.may_have_left() && !facts.is_plain_read();
    let write_method = if wrote { &facts.method } else { "none" };
    let code = event.status.map(|code| code.to_string());
    let pairs = [
        ("task_id", Some(facts.task.as_str())),
        ("step", Some(facts.step.as_deref().unwrap_or("none"))),
        ("risk", Some(facts.tier.as_str())),
        ("gate", Some(gate)),
        ("url_before", Some(before.as_deref().unwrap_or("unknown"))),
        ("url_after", Some(after.as_deref().unwrap_or("unknown"))),
        ("write_request", Some(write_method)),
        ("status", Some(status)),
        ("method", Some(&facts.method)),
        ("url", Some(&facts.url)),
        ("rule", facts.rule.as_deref()),
        ("code", code.as_deref()),
        ("hold", event.hold.as_ref().map(|hold| hold.as_str())),
        ("decided_by", event.decided_by.as_deref()),
    ];
    pairs
        .into_iter()
        .filter_map(|(key, value)| Some(format!(" {key}={}", quoted(value?))))
        .fold(ts, |line, pair| line + &pair)
}

/// The page before and after. Only a navigation that the site answered changes it.
pub(crate) fn pages(facts: &RequestFacts, event: &Event) -> (Option<String>, Option<String>) {
    let Ok(request) = Url::parse(&facts.url) else {
        return (None, None);
    };
    let shorten = |reference: &str| {
        let url = request.join(reference).ok()?;
        Some(if url.origin() == request.origin() {
            url[Position::BeforePath..].to_owned()
        } else {
            url.into()
        })
    };
    let before = facts.page.as_deref().and_then(shorten);
    let after = match (&event.location, event.status) {
        (Some(location), _) => shorten(location),
        (None, Some(_)) if facts.navigation => shorten(&facts.url),
        _ => before.clone(),
    };
    (before, after)
}

fn quoted(value: &str) -> String {
    let value = printable(value);
    let is_special = |character: char| character.is_whitespace() || "\"=\\".contains(character);
    if value.is_empty() || value.contains(is_special) {
        format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
    } else {
        value.into_owned()
    }
}
