//! The redacted account of a request that goes into the ledger and onto a card.

use std::borrow::Cow;
use std::sync::Arc;

use http::HeaderMap;

use crate::hold::{Card, CardOperation};
use crate::inspect::{Body, Operation};
use crate::ledger::Facts;
use crate::policy::Verdict;
use crate::redact::{self, Shown};

const LONGEST_URL: usize = 2048;
const PREVIEW_FIELDS: usize = 16;
const PREVIEW_VALUE: usize = 120;
const CARD_OPERATIONS: usize = 100;
/// Shared among the operations of a batch.
const CARD_FIELDS: usize = 400;
const CARD_VALUE: usize = 2000;

pub(super) fn clip(text: Cow<'_, str>) -> String {
    match text.len() {
        ..=LONGEST_URL => text.into_owned(),
        _ => format!("{}…", &text[..text.floor_char_boundary(LONGEST_URL)]),
    }
}

pub(super) fn preview(operations: &[Operation]) -> Vec<Shown> {
    let mut preview = Vec::new();
    for operation in operations.iter().take(PREVIEW_FIELDS) {
        if let Body::Fields(fields) = &operation.body
            && preview.len() < PREVIEW_FIELDS
        {
            preview.extend(redact::fields(fields, PREVIEW_FIELDS - preview.len(), PREVIEW_VALUE).0);
        }
    }
    preview
}

pub(super) fn card(
    facts: &Arc<Facts>,
    headers: &HeaderMap,
    operations: &[Operation],
    verdict: &Verdict,
) -> Card {
    let mut judged: Vec<_> = operations.iter().zip(&verdict.operations).collect();
    if judged.len() > CARD_OPERATIONS {
        // Filler must not push what is being approved off the card.
        judged.sort_by_key(|(_, verdict)| std::cmp::Reverse(verdict.tier));
        judged.truncate(CARD_OPERATIONS);
    }
    let most = (CARD_FIELDS / judged.len().max(1)).max(8);
    let shown = judged.iter().map(|(operation, verdict)| {
        let ((fields, more_fields), unread) = match &operation.body {
            Body::Fields(fields) => (redact::fields(fields, most, CARD_VALUE), None),
            Body::Empty => Default::default(),
            Body::File => (Default::default(), Some("it is a file".to_owned())),
            Body::Unreadable(why) => (Default::default(), Some(why.clone())),
        };
        let (query, more_query) = redact::fields(&operation.query, most, CARD_VALUE);
        CardOperation {
            method: operation.method.clone(),
            path: clip(redact::path(&operation.path)),
            name: operation.name.as_deref().map(redact::text).map(clip),
            tier: verdict.tier,
            rule: verdict.rule.as_ref().map(|rule| Arc::clone(&rule.id)),
            query,
            fields,
            more_fields: more_fields + more_query,
            unread,
        }
    });
    Card {
        facts: Arc::clone(facts),
        category: verdict.rule.as_ref().and_then(|rule| rule.category.clone()),
        impact: verdict.rule.as_ref().and_then(|rule| rule.impact.clone()),
        headers: redact::headers(headers),
        operations: shown.collect(),
        more_operations: operations.len() - judged.len(),
    }
}
