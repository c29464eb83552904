//! Formats a hold for a terminal. Callers make the lines printable.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::{
    CardOperation, Evidence, Hold, HoldState, NoteKind, RedactedField, SummarySource,
};

/// The hold's line in `pending`.
pub(super) fn summary(hold: &Hold) -> String {
    let facts = &hold.card.facts;
    let request = format!("{} {}", facts.method, facts.url);
    let mut line = format!("{}  {:>7}  {}  {request}", hold.id, age(hold), facts.task);
    let remarks = [
        facts.summary.as_deref(),
        hold.overdue.then_some("overdue"),
        (!hold.client_present).then_some("client gone"),
        match hold.card.denied_before {
            Some(_) => Some("denied before"),
            None => hold.repeats.as_ref().map(|_| "possible repeat"),
        },
    ];
    for remark in remarks.into_iter().flatten() {
        line += &format!("  ({remark})");
    }
    line
}

/// The lines of `show` and `review`.
pub(super) fn details(hold: &Hold) -> Vec<String> {
    let card = &hold.card;
    let mut lines = vec![hold.title()];
    if card.facts.summary_from == Some(SummarySource::Page) {
        lines.push(row("title", "has the site's own words, and a page can lie"));
    }
    lines.extend(card.evidence.iter().flat_map(evidence_rows));
    lines.extend(fact_rows(hold));
    if let Some(current) = &card.current {
        if let Some(why) = &current.error {
            lines.push(row("now", &format!("unknown: {why}")));
        }
        for field in &current.values {
            lines.push(row("now", &format!("{} = {}", field.name, field.value)));
        }
    }
    for note in &hold.notes {
        let by = note.by.as_deref().unwrap_or_default();
        let text = note.text.as_deref().unwrap_or_default();
        lines.push(match note.kind {
            NoteKind::ScreenshotAsked => {
                row("note", &format!("{by} asked for a screenshot. {text}"))
            }
            NoteKind::Screenshot => row(
                "claim",
                "the client attached a screenshot, which the console shows",
            ),
            NoteKind::Note => row("claim", &format!("the client says: {text}")),
            kind => row("note", &format!("{by} {kind} {text}")),
        });
    }
    // The evidence is about one operation, so nothing is folded in a batch.
    let unchanged = match (&card.evidence, &card.operations[..]) {
        (Some(evidence), [_]) => &evidence.unchanged[..],
        _ => &[],
    };
    for operation in &card.operations {
        lines.extend(operation_lines(operation, unchanged));
    }
    if card.more_operations > 0 {
        lines.push(format!("and {} more operations", card.more_operations));
    }
    lines.extend([String::new(), "Headers".into()]);
    for header in &card.headers {
        lines.push(format!("    {}: {}", header.name, header.value));
    }
    lines
}

fn row(label: &str, value: &str) -> String {
    format!("  {label:<9} {value}")
}

fn evidence_rows(evidence: &Evidence) -> Vec<String> {
    let quotes = [
        ("button", &evidence.control),
        ("asks", &evidence.confirmation),
        ("under", &evidence.heading),
        ("on page", &evidence.page_title),
    ];
    let mut rows = Vec::new();
    for (label, text) in quotes {
        rows.extend(text.iter().map(|text| row(label, &format!("\"{text}\""))));
    }
    if !evidence.targets.is_empty() {
        let mut targets = evidence.targets.join(", ");
        if let more @ 1.. = evidence.target_count.saturating_sub(evidence.targets.len()) {
            targets += &format!(" and {more} more");
        }
        rows.push(row("target", &targets));
    }
    for change in &evidence.changes {
        let mark = if change.sensitive { "! " } else { "" };
        let from = match &change.from {
            Some(served) => format!("\"{served}\""),
            None => "(not served)".into(),
        };
        let text = format!("{mark}{}: {from} → \"{}\"", change.label, change.to);
        rows.push(row("changes", &text));
    }
    if evidence.more_changes > 0 {
        let more = format!("and {} more", evidence.more_changes);
        rows.push(row("changes", &more));
    }
    rows
}

fn fact_rows(hold: &Hold) -> Vec<String> {
    let card = &hold.card;
    let facts = &card.facts;
    let is_pending = hold.state == HoldState::Pending;
    let rule = match (&facts.rule, &facts.source) {
        (Some(rule), Some(source)) => format!("{rule} ({source})"),
        _ => "none, so the fallback holds it".into(),
    };
    let page = facts.page.as_deref().unwrap_or("unknown");
    let gone = (is_pending && !hold.client_present)
        .then(|| "has gone; approval still sends the request".into());
    let denied = card.denied_before.as_ref().map(|denial| {
        let by = denial.by.as_deref().unwrap_or("a person");
        let why = denial.reason.as_deref().unwrap_or("no reason was given");
        format!("before, as hold {}, by {by}: {why}", denial.hold)
    });
    let repeat = (hold.repeats.as_ref())
        .filter(|_| denied.is_none())
        .map(|earlier| format!("may repeat hold {earlier}, which had the same method and URL"));
    let expired = card
        .expires
        .as_ref()
        .filter(|_| hold.expired)
        .map(|expiry| {
            let consequence = "so the site will probably refuse it";
            format!(
                "its {} ran out at {}, {consequence}",
                expiry.what, expiry.at
            )
        });
    let rows = [
        ("hold", Some(format!("{}: {}", hold.id, hold.progress()))),
        ("reason", hold.reason.clone()),
        ("denied", denied),
        ("request", Some(format!("{} {}", facts.method, facts.url))),
        ("held as", card.rule_summary.clone()),
        ("impact", card.impact.clone()),
        ("category", card.category.clone()),
        ("page", Some(page.into())),
        ("task", Some(facts.task.to_string())),
        ("step", facts.step.as_deref().map(Into::into)),
        ("rule", Some(rule)),
        ("waited", is_pending.then(|| age(hold))),
        ("client", gone),
        ("repeat", repeat),
        ("expired", expired),
        ("body", facts.body_bytes.map(|size| format!("{size} bytes"))),
        ("digest", facts.digest.clone()),
    ];
    rows.into_iter()
        .filter_map(|(label, value)| Some(row(label, &value?)))
        .collect()
}

fn operation_lines(operation: &CardOperation, unchanged: &[String]) -> Vec<String> {
    let facts = &operation.facts;
    let mut heading = format!("{} {}", facts.method, facts.path);
    if let Some(name) = &facts.name {
        heading += &format!("  {name}");
    }
    let mut lines = vec![String::new(), format!("{heading}  ({})", facts.tier)];
    let is_unchanged = |field: &&RedactedField| unchanged.contains(&field.name);
    let (folded, changed): (Vec<_>, Vec<_>) = operation.fields.iter().partition(is_unchanged);
    for field in operation.query.iter().chain(changed) {
        let mark = if field.sensitive { '!' } else { ' ' };
        lines.push(format!("  {mark} {} = {}", field.name, field.value));
    }
    if !folded.is_empty() {
        let count = folded.len();
        lines.push(format!(
            "    and {count} as the site served them (`--json` lists them)"
        ));
    }
    if operation.more_fields > 0 {
        lines.push(format!("    and {} more fields", operation.more_fields));
    }
    if let Some(why) = &operation.unread {
        lines.push(format!("    The body is not shown: {why}"));
    }
    lines
}

fn age(hold: &Hold) -> String {
    let seconds = Timestamp::now().duration_since(hold.created).as_secs();
    humantime::format_duration(Duration::from_secs(seconds.max(0) as u64)).to_string()
}
