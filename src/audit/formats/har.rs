//! HTTP Archive 1.2. The ledger keeps no headers or response bodies, so those stay empty.

use serde_json::{Value, json};

use super::line::{Line, state};
use crate::model::{Decision, Outcome};

pub(super) const CLOSING: &str = "\n]}}\n";

pub(super) fn opening() -> String {
    let creator = json!({ "name": "writegate", "version": env!("CARGO_PKG_VERSION") });
    format!(r#"{{"log":{{"version":"1.2","creator":{creator},"entries":["#)
}

pub(super) fn entry(line: &Line) -> Option<Value> {
    // An approval is followed at once by the entry of its sending.
    let (facts, event) = line.request().filter(|(_, event)| {
        !(event.decision == Decision::Approved && event.outcome == Outcome::NotSent)
    })?;
    let query = facts.url.split_once('?').map_or("", |(_, query)| query);
    let query = form_urlencoded::parse(query.as_bytes());
    let query: Value = query.map(|(name, value)| pair(&name, &value)).collect();
    let referer = facts.page.iter();
    let headers: Value = referer.map(|page| pair("Referer", page)).collect();
    let mut request = json!({
        "method": facts.method, "url": facts.url, "httpVersion": "", "cookies": [], "headers": headers,
        "queryString": query, "headersSize": -1, "bodySize": facts.body_bytes.unwrap_or(0),
    });
    if !facts.preview.is_empty() {
        let fields = facts.preview.iter();
        let params: Value = fields
            .map(|field| pair(&field.name, &field.value))
            .collect();
        request["postData"] = json!({ "mimeType": "", "params": params });
    }
    let millis = event.millis.unwrap_or(0);
    Some(json!({
        "startedDateTime": format!("{:.3}", line.entry.ts.saturating_sub(std::time::Duration::from_millis(millis)).ok()?),
        "time": millis,
        "request": request,
        "response": {
            "status": event.status.unwrap_or(0), "statusText": "", "httpVersion": "", "cookies": [], "headers": [],
            "content": { "size": 0, "mimeType": "" }, "redirectURL": event.location.as_deref().unwrap_or(""), "headersSize": -1, "bodySize": -1,
        },
        "cache": {},
        "timings": { "send": 0, "wait": millis, "receive": 0 },
        "comment": state(event),
        "_writegate": {
            "task": facts.task, "tier": facts.tier, "rule": facts.rule, "decision": event.decision, "outcome": event.outcome,
            "hold": event.hold, "decided_by": event.decided_by, "reason": event.reason,
        },
    }))
}

fn pair(name: &str, value: &str) -> Value {
    json!({ "name": name, "value": value })
}
