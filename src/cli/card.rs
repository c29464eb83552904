//! A hold in a terminal.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::{CardOperation, Hold, HoldState, Note, NoteKind, RedactedField, printable};

pub(super) fn line(hold: &Hold) -> String {
    let facts = &hold.card.facts;
    let notes = [
        facts.summary.as_deref(),
        hold.overdue.then_some("overdue"),
        (!hold.client_present).then_some("client gone"),
        hold.repeats.as_ref().map(|_| "possible repeat"),
    ];
    let notes: String = notes
        .into_iter()
        .flatten()
        .map(|note| format!("  ({note})"))
        .collect();
    printable(&format!(
        "{}  {:>7}  {}  {} {}{notes}",
        hold.id,
        waited(hold),
        facts.task,
        facts.method,
        facts.url
    ))
    .into_owned()
}

pub(super) fn whole(hold: &Hold) -> String {
    let (card, facts, pending) = (
        &hold.card,
        &hold.card.facts,
        hold.state == HoldState::Pending,
    );
    let rows = [
        ("hold", Some(format!("{}: {}", hold.id, hold.progress()))),
        ("reason", hold.reason.clone()),
        ("request", Some(format!("{} {}", facts.method, facts.url))),
        ("impact", card.impact.clone()),
        ("category", card.category.clone()),
        (
            "page",
            Some(facts.page.clone().unwrap_or_else(|| "unknown".into())),
        ),
        ("task", Some(facts.task.to_string())),
        ("step", facts.step.as_deref().map(Into::into)),
        (
            "rule",
            Some(
                facts
                    .rule
                    .as_ref()
                    .zip(facts.source.as_ref())
                    .map_or("none, so the fallback holds it".into(), |(rule, source)| {
                        format!("{rule} ({source})")
                    }),
            ),
        ),
        ("waited", pending.then(|| waited(hold))),
        (
            "client",
            (pending && !hold.client_present)
                .then(|| "has gone; approval still sends the request".into()),
        ),
        (
            "repeat",
            hold.repeats.as_ref().map(|earlier| {
                format!("may repeat hold {earlier}, which had the same method and URL")
            }),
        ),
        (
            "expired",
            card.expires
                .as_ref()
                .filter(|_| hold.expired)
                .map(|expiry| {
                    format!(
                        "its {} ran out at {}, so the site will probably refuse it",
                        expiry.what, expiry.at
                    )
                }),
        ),
        (
            "body",
            facts.body_bytes.map(|bytes| format!("{bytes} bytes")),
        ),
        ("digest", facts.digest.clone()),
    ];
    let mut lines = vec![hold.title()];
    lines.extend(
        rows.into_iter()
            .filter_map(|(name, value)| Some(format!("  {name:<9} {}", value?))),
    );
    if let Some(current) = &card.current {
        lines.extend(
            current
                .error
                .iter()
                .map(|why| format!("  now       unknown: {why}")),
        );
        lines.extend(
            current
                .values
                .iter()
                .map(|field| format!("  now       {} = {}", field.name, field.value)),
        );
    }
    lines.extend(hold.notes.iter().map(note_line));
    for operation in &card.operations {
        lines.extend(operation_lines(operation));
    }
    lines.extend(
        (card.more_operations > 0).then(|| format!("and {} more operations", card.more_operations)),
    );
    lines.extend([String::new(), "Headers".into()]);
    lines.extend(
        card.headers
            .iter()
            .map(|header| format!("    {}: {}", header.name, header.value)),
    );
    lines
        .iter()
        .map(|line| printable(line))
        .collect::<Vec<_>>()
        .join("\n")
}

fn operation_lines(operation: &CardOperation) -> Vec<String> {
    let field = |field: &RedactedField| {
        format!(
            "  {} {} = {}",
            if field.sensitive { '!' } else { ' ' },
            field.name,
            field.value
        )
    };
    let name = operation
        .facts
        .name
        .as_ref()
        .map(|name| format!("  {name}"))
        .unwrap_or_default();
    let mut lines = vec![
        String::new(),
        format!(
            "{} {}{name}  ({})",
            operation.facts.method, operation.facts.path, operation.facts.tier
        ),
    ];
    lines.extend(operation.query.iter().chain(&operation.fields).map(field));
    lines.extend(
        (operation.more_fields > 0)
            .then(|| format!("    and {} more fields", operation.more_fields)),
    );
    lines.extend(
        operation
            .unread
            .as_ref()
            .map(|why| format!("    The body is not shown: {why}")),
    );
    lines
}

fn note_line(note: &Note) -> String {
    let (by, text) = (
        note.by.as_deref().unwrap_or_default(),
        note.text.as_deref().unwrap_or_default(),
    );
    match note.kind {
        NoteKind::ScreenshotAsked => format!("  note      {by} asked for a screenshot. {text}"),
        NoteKind::Screenshot => {
            "  claim     the client attached a screenshot, which the console shows".into()
        }
        NoteKind::Note => format!("  claim     the client says: {text}"),
        kind => format!("  note      {by} {kind} {text}"),
    }
}

fn waited(hold: &Hold) -> String {
    let seconds = Timestamp::now()
        .duration_since(hold.created)
        .as_secs()
        .max(0) as u64;
    humantime::format_duration(Duration::from_secs(seconds)).to_string()
}
