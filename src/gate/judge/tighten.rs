//! Reads what the site's pages say about a request, and holds it if they show danger. No I/O.

use std::sync::Arc;

use crate::evidence::{self, Findings, Page};
use crate::model::{Body, Field, FieldKind, MESSAGE_METHOD, Operation, Tier, is_safe_method};
use crate::policy::{OperationVerdict, PageStop, Policy, Verdict};
use crate::rules::{VOCABULARY, words};

/// Of a batch, this many operations are looked up in the pages.
const MAX_LOOKUPS: usize = 16;
const CATEGORIES: [&str; 5] = ["destroy", "permission", "secret", "cost", "submit"];

/// What the pages say about the operation that decides the verdict.
pub(super) struct Found<'a> {
    pub operation: &'a Operation,
    pub findings: Findings,
}

/// Whether the pages could change the verdict or its card. For a plain read they cannot.
pub(super) fn needs_pages(operations: &[Operation], verdict: &Verdict) -> bool {
    let mut judged = operations.iter().zip(&verdict.operations);
    match verdict.tier {
        Tier::Irreversible => true,
        Tier::Block | Tier::Drop => false,
        _ => judged.any(|(operation, verdict)| may_tighten(operation, verdict)),
    }
}

pub(super) fn tighten<'a>(
    policy: &Policy,
    pages: &[Arc<Page>],
    operations: &'a [Operation],
    verdict: &mut Verdict,
) -> Option<Found<'a>> {
    let look_up = |operation: &'a Operation| Found {
        operation,
        findings: evidence::find(pages, operation, &VOCABULARY),
    };
    let deciding = verdict.deciding_operation()?;
    if verdict.tier == Tier::Irreversible {
        return Some(look_up(&operations[deciding]));
    }
    let mut lookups = 0;
    let mut about_deciding = None;
    for (index, operation) in operations.iter().enumerate() {
        let own = &verdict.operations[index];
        if !may_tighten(operation, own) {
            continue;
        }
        lookups += 1;
        let found = (lookups <= MAX_LOOKUPS).then(|| look_up(operation));
        let stops = match &found {
            Some(found) => stops(operation, own, &found.findings),
            // Filler at the start of a batch must not hide a change after it.
            None if own.needs_form || (!pages.is_empty() && may_be_sensitive(operation, own)) => {
                vec![PageStop::NoForm]
            }
            None => Vec::new(),
        };
        let applies = |stop: &PageStop| !policy.overrides_page_stop(operation, *stop);
        if let Some(stop) = stops.into_iter().find(applies) {
            let found = found.unwrap_or_else(|| look_up(operation));
            let label = dangerous_control(&found.findings).filter(|_| stop == PageStop::Button);
            verdict.hold_for(index, stop, label.and_then(category));
            return Some(found);
        }
        if index == deciding {
            about_deciding = found;
        }
    }
    about_deciding
}

fn may_tighten(operation: &Operation, verdict: &OperationVerdict) -> bool {
    // No control of a page makes a socket's message.
    let is_request = operation.method != MESSAGE_METHOD;
    match verdict.tier {
        Tier::Drop | Tier::Irreversible | Tier::Block => false,
        _ if verdict.needs_form => true,
        Tier::Write => is_request,
        Tier::Read | Tier::Support => {
            is_request
                && !is_safe_method(&operation.method)
                && is_guess(verdict)
                && is_form(operation)
        }
    }
}

/// A built-in rule passes a request by its look. A person who called it a read knows better.
fn is_guess(verdict: &OperationVerdict) -> bool {
    verdict.rule.as_ref().is_some_and(|rule| rule.is_built_in())
}

fn is_form(operation: &Operation) -> bool {
    match &operation.body {
        Body::Empty => true,
        Body::Fields(fields) => fields.iter().all(|field| field.in_form || field.shadow),
        Body::File | Body::Unreadable(_) => false,
    }
}

fn may_be_sensitive(operation: &Operation, verdict: &OperationVerdict) -> bool {
    let is_sensitive = |field: &Field| (VOCABULARY.is_sensitive)(&field.name);
    verdict.tier == Tier::Write && operation.body.fields().iter().any(is_sensitive)
}

/// In the order in which a card should name them.
fn stops(operation: &Operation, verdict: &OperationVerdict, findings: &Findings) -> Vec<PageStop> {
    let is_write = verdict.tier == Tier::Write;
    let mut stops = Vec::new();
    if (is_write || is_guess(verdict)) && dangerous_control(findings).is_some() {
        stops.push(PageStop::Button);
    }
    // A form that changes an email address and asks for the password looks like a sign-in.
    let saves = is_write || (is_guess(verdict) && findings.controls.iter().any(|it| says_save(it)));
    // A preview is posted where the form is saved, so it may carry no more than a save could.
    let is_guessed_preview = verdict.tier == Tier::Read && is_guess(verdict) && verdict.needs_form;
    if (saves || is_guessed_preview) && has_sensitive_change(findings) {
        stops.push(PageStop::Change);
    }
    // A busy gate, or a page that is slow to read, must not let a change through unseen.
    let is_unchecked = findings.gave_up && may_be_sensitive(operation, verdict);
    // A client can add a field named `preview` to any request, so the form must have that button.
    let has_form =
        findings.compared && (!is_guessed_preview || presses_preview(operation, findings));
    if is_unchecked || (verdict.needs_form && !has_form) {
        stops.push(PageStop::NoForm);
    }
    stops
}

/// Whether the request presses a button of the served form, and only such as ask for a preview.
fn presses_preview(operation: &Operation, findings: &Findings) -> bool {
    let sent = || operation.query.iter().chain(operation.body.fields());
    let offered = findings.form.iter().flat_map(|form| &form.fields);
    let mut pressed = offered
        .filter(|it| it.kind == FieldKind::Submit && sent().any(|field| field.name == it.name))
        .peekable();
    let also_acts = |label: &String| words("changing-verb").matches(label);
    pressed.peek().is_some()
        && pressed.all(|button| words("rehearsal").ends(&button.name))
        && !findings.controls.iter().any(also_acts)
}

pub(super) fn dangerous_control(findings: &Findings) -> Option<&str> {
    let mut labels = findings.controls.iter().map(String::as_str);
    labels.find(|label| (VOCABULARY.is_dangerous)(label))
}

pub(super) fn has_sensitive_change(findings: &Findings) -> bool {
    let mut changes = findings.evidence.iter().flat_map(|found| &found.changes);
    changes.any(|change| change.sensitive)
}

fn says_save(label: &str) -> bool {
    let has = |list| words(list).matches(label);
    (has("write") || has("resource")) && !has("sign-in") && !has("read")
}

fn category(label: &str) -> Option<&'static str> {
    CATEGORIES
        .into_iter()
        .find(|list| words(list).matches(label))
}
