//! Reads the pages that a site served, to say what a request does. No I/O.
//!
//! ```text
//! page -> control -> context -> target -> baseline -> changes -> title
//! ```
//!
//! A page is hostile input, so the work is bounded (`page`, `dom`). It may also be ambiguous, and
//! then a part is left out rather than guessed. Whatever is meant for a card leaves redacted.

mod address;
mod baseline;
mod changes;
mod context;
mod control;
mod dom;
mod form;
mod links;
mod page;
mod records;
mod references;
mod rows;
mod sent;
mod submissions;
mod target;
mod text;
mod title;

use std::sync::Arc;

use crate::model::{Evidence, Operation, ServedForm};
use crate::redact;
use control::{Control, Fit};
pub(crate) use links::links;
use page::{Budget, Source};
pub(crate) use page::{Page, is_readable};
use sent::Sent;
pub(crate) use submissions::submissions;
use text::{agreed, cut, shown};
use title::Title;

const MAX_TEXT_CHARS: usize = 120;
const MAX_CONFIRMATION_CHARS: usize = 300;
const MAX_SELECTORS: usize = 3;

/// Tests for the words that the rules know, in every language that they cover.
pub(crate) struct Vocabulary {
    /// A field's name or label is about rights, sign-in, email, money or visibility.
    pub is_sensitive: fn(&str) -> bool,
    /// It has a word such as Save, Submit, OK or Yes.
    pub is_generic: fn(&str) -> bool,
    /// It has a word for deleting, publishing, paying or the like.
    pub is_dangerous: fn(&str) -> bool,
    /// It starts or ends with a word such as Select.
    pub is_selecting: fn(&str) -> bool,
    /// It is only a word such as Cancel or Close.
    pub is_dismissing: fn(&str) -> bool,
    /// A field's name ends with a word such as `action`.
    pub chooses_action: fn(&str) -> bool,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub evidence: Option<Evidence>,
    /// Redacted.
    pub title: Option<String>,
    /// The redacted text of every control that may have made the request. For a mere "Yes", also
    /// the question that it answers.
    pub controls: Vec<String>,
    /// The request was compared with a form or record that a GET served.
    pub compared: bool,
    pub form: Option<ServedForm>,
    /// The search ran out of time, so finding no change means nothing.
    pub gave_up: bool,
}

/// What `pages`, newest first, say about an operation.
pub(crate) fn find(pages: &[Arc<Page>], operation: &Operation, words: &Vocabulary) -> Findings {
    let budget = Budget::new();
    let sources = Source::all(pages, &operation.origin, &budget);
    if sources.is_empty() {
        return Findings::default();
    }
    let findings = read(&sources, &Sent::of(operation, words), words);
    if budget.is_overdue() {
        // A search that was cut short may have missed the better match.
        return Findings {
            controls: findings.controls,
            gave_up: true,
            ..Findings::default()
        };
    }
    findings
}

fn read<'a>(sources: &'a [Source<'a>], sent: &'a Sent<'a>, words: &'a Vocabulary) -> Findings {
    let candidates = candidates(sources, sent, words);
    let captions: Vec<String> =
        (candidates.iter().flat_map(|it| it.captions(sent, words))).collect();
    let is_plain_save = |it: &String| (words.is_generic)(it) && !(words.is_dangerous)(it);
    let caption = agreed(&captions).or(captions
        .first()
        .filter(|_| captions.iter().all(is_plain_save)));
    // The same control often stands at the top of a page and again at the bottom.
    let is_one_control = candidates.len() == 1 || caption.is_some();
    let control = candidates
        .first()
        .filter(|it| is_one_control && it.fit >= Fit::Altered);
    let headings = control.map(context::headings).unwrap_or_default();

    let search = |control| target::Search {
        sources,
        sent,
        control,
        headings: &headings,
        words,
    };
    let mut target = search(control).target();
    let mut rivals = candidates.iter().skip(1).filter(|_| control.is_some());
    if rivals.any(|rival| search(Some(rival)).target().names != target.names) {
        target = search(None).target();
    }

    let form = candidates
        .first()
        .and_then(|it| baseline::form(it, sources, sent, words));
    let baseline = form.or_else(|| baseline::record(target.reference.as_ref(), sources, sent));
    let mut explained = target.keys.clone();
    explained.extend(
        control
            .and_then(|it| it.selected_action(sent, words))
            .map(|(key, _)| key.to_owned()),
    );
    let id_keys: Vec<&String> = target.keys.iter().collect();
    let comparison = baseline.as_ref().map(|baseline| {
        let later = baseline::later_writes(baseline, sources, sent, &id_keys);
        baseline.compare(sent, &later, &explained, words)
    });
    let comparison = comparison.unwrap_or_default();

    let show = |text: &String| shown(text, MAX_TEXT_CHARS);
    let headings: Vec<String> = headings.iter().map(show).collect();
    let page = control
        .map(|it| it.source)
        .or(baseline.as_ref().map(|it| it.source));
    let confirmation = control.and_then(|it| context::confirmation(it, words));
    let evidence = Evidence {
        control: caption.map(show),
        confirmation: confirmation.map(|it| shown(&it, MAX_CONFIRMATION_CHARS)),
        heading: headings.first().cloned(),
        page_title: control
            .and_then(|it| it.element().document().title())
            .as_ref()
            .map(show),
        page_url: page.map(|it| cut(&redact::url(&it.page.url), MAX_CONFIRMATION_CHARS)),
        targets: target.names.iter().map(show).collect(),
        target_count: target.count,
        changes: comparison.changes,
        more_changes: comparison.more_changes,
        unchanged: comparison.unchanged,
    };

    // Buttons that send the same request do the same, so one "Save" among them settles it.
    let mut controls: Vec<String> = match captions.iter().find(|it| is_plain_save(it)) {
        Some(save) => vec![show(save)],
        None => captions.iter().map(show).collect(),
    };
    let is_answer = control.is_some_and(|it| it.visible_inputs().next().is_none());
    if is_answer && caption.is_none_or(is_plain_save) {
        controls.extend(evidence.confirmation.clone());
    }

    let title = Title {
        evidence: &evidence,
        request: plain_request(sent.operation, words),
        number: target
            .reference
            .as_ref()
            .map(|it| it.id.as_str())
            .filter(|id| id.len() <= 10 && address::is_number(id)),
        below: target
            .reference
            .as_ref()
            .and_then(|it| it.below.as_ref())
            .map(|it| show(&redact::path(it).into_owned())),
        headings: &headings,
        changes: evidence.changes.iter().take(comparison.notable).collect(),
        words,
    };
    let title = title.text();
    Findings {
        evidence: (page.is_some() || !evidence.targets.is_empty()).then_some(evidence),
        title,
        controls,
        gave_up: false,
        compared: baseline.as_ref().is_some_and(|it| it.is_trusted),
        form: baseline.as_ref().map(|it| it.served_form(words)),
    }
}

/// The best controls on the newest page that has one for this record, or else for another.
fn candidates<'a>(sources: &'a [Source<'a>], sent: &Sent, words: &Vocabulary) -> Vec<Control<'a>> {
    let mut for_other_record = Vec::new();
    for source in sources {
        let best = control::best(source, sent, words);
        if best.first().is_some_and(|it| it.fit >= Fit::Altered) {
            return best;
        }
        let fit = |controls: &[Control]| controls.first().map(|it| it.fit);
        if fit(&best) > fit(&for_other_record) {
            for_other_record = best;
        }
    }
    for_other_record
}

fn plain_request(operation: &Operation, words: &Vocabulary) -> String {
    // Sites send a SELECT along with a save, as the page to return to.
    let name = operation.name.as_ref();
    if let Some(name) = name.filter(|_| !operation.code_kind().is_read()) {
        return shown(name, MAX_TEXT_CHARS);
    }
    let mut text = format!("{} {}", operation.method, redact::path(&operation.path));
    if let Some(action) = chosen_action(operation, words) {
        text += &format!(" {action}");
    }
    cut(&text, MAX_TEXT_CHARS)
}

/// The fields that say what a request does at a site with one URL, as `action=watch`. Redacted.
pub(crate) fn chosen_action(operation: &Operation, words: &Vocabulary) -> Option<String> {
    let body = operation.body.fields();
    let in_query = operation
        .query
        .iter()
        .map(|it| (it, &*operation.query, body));
    let in_body = body.iter().map(|it| (it, body, &*operation.query));
    let mut pairs = Vec::new();
    for (field, among, beside) in in_query.chain(in_body) {
        let is_word = !field.value.is_empty() && !field.value.contains(char::is_whitespace);
        let is_outermost = !field.shadow && !field.key.contains('.');
        if is_word && is_outermost && sent::is_selector(&field.key, words) {
            let value = redact::field_value(field, among, beside);
            pairs.extend(text::tidy(&format!("{}={value}", field.key)));
        }
        if pairs.len() == MAX_SELECTORS {
            break;
        }
    }
    pairs.dedup();
    (!pairs.is_empty()).then(|| shown(&pairs.join(" "), MAX_TEXT_CHARS))
}
