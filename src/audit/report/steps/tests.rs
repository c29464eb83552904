use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{from_value, json};

use super::{Evidence, Request, StepResult, assess};
use crate::model::PlanOwner;

/// Reads `METHOD PATH`, followed by a status and the marks that `cases.txt` explains.
fn request(text: &str) -> Request {
    let words: Vec<_> = text.split_whitespace().collect();
    let has = |mark: &str| words.contains(&mark);
    let first_of = |marks: &[&'static str]| marks.iter().copied().find(|mark| has(mark));
    let status = words.iter().find_map(|word| word.parse::<u16>().ok());
    let fields = words[2..].iter().filter_map(|word| word.split_once('='));
    let fields = fields.map(|(name, value)| json!({"name": name, "value": value}));
    let operations = words.iter().filter_map(|word| word.strip_prefix('@'));
    let operations = operations
        .map(|name| json!({"method": words[0], "path": words[1], "name": name, "tier": "write"}));
    let is_read = words[0] == "GET" && !has("blocked");
    let facts = json!({
        "request": 1, "task": "task", "host": "site.test", "rules": "",
        "method": words[0], "url": format!("https://site.test{}", words[1]),
        "tier": if is_read { "read" } else { "write" },
        "judged": Vec::from_iter(operations),
        "navigation": has("page"), "preview": Vec::from_iter(fields),
        "step_match": first_of(&["yes", "no", "unknown"]),
    });
    let decision = first_of(&["approved", "denied", "blocked", "pending", "cancelled"]);
    let outcome = match status {
        Some(_) => "sent",
        None if has("unanswered") => "unknown",
        None if has("message") => "sent",
        None => "not_sent",
    };
    let event = json!({
        "decision": decision.unwrap_or("passed"), "outcome": outcome, "attempt": 1,
        "status": status, "hold": decision.filter(|it| *it != "blocked"),
    });
    let facts = Arc::new(from_value(facts).unwrap());
    let mut request = Request::new(Timestamp::UNIX_EPOCH, &facts, &from_value(event).unwrap());
    request.failure = has("error").then(|| "A response rule says so".into());
    if let Some(after) = first_of(&["unchanged", "changed"]) {
        let snapshot = |value| from_value(json!({"values": [{"name": "state", "value": value}]}));
        request.before = snapshot("unchanged").ok();
        request.after = snapshot(after).ok();
    }
    request
}

#[test]
fn each_step_gets_the_result_that_its_requests_show() {
    let cases = include_str!("cases.txt").lines();
    let mut wrong = Vec::new();
    for case in cases.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let columns: Vec<_> = case.split('|').map(str::trim).collect();
        let [expected, marks, text, requests] = columns[..] else {
            panic!("not four columns: {case}");
        };
        let marks: Vec<_> = marks.split(' ').collect();
        let step = match text.split_once('=') {
            Some(("id", id)) => json!({"id": id, "risk": marks[1]}),
            Some((key, value)) => json!({"id": "s1", "risk": marks[1], key: value}),
            None => json!({"id": "s1", "risk": marks[1], "description": text}),
        };
        let (requests, strays) = requests.split_once("elsewhere:").unwrap_or((requests, ""));
        let [requests, strays] = [requests, strays]
            .map(|text| Vec::from_iter(text.trim().split_terminator(';').map(request)));
        let assessment = assess(&Evidence {
            step: &from_value(step).unwrap(),
            owner: from_value::<PlanOwner>(json!(marks[0])).unwrap(),
            requests: requests.iter().collect(),
            strays: strays.iter().collect(),
            is_partial: false,
            is_unannounced: marks.contains(&"unannounced"),
            doubt: None,
            claim: (marks.get(2).filter(|it| **it != "unannounced")).map(|it| *it == "passed"),
            if_untried: StepResult::Skipped,
        });
        if assessment.result.to_string() != expected {
            wrong.push(format!(
                "{case}\n  {}: {}",
                assessment.result, assessment.reason
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
