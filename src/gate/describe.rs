//! The redacted account of a request that goes into the ledger and onto a card.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use http::HeaderMap;

use super::expiry;
use crate::model::{
    Body, Card, CardOperation, Field, Operation, OperationFacts, RedactedField, RequestFacts,
};
use crate::policy::{OperationVerdict, Verdict};
use crate::redact;

const LONGEST_URL: usize = 2048;
const PREVIEW_FIELDS: usize = 16;
const PREVIEW_VALUE: usize = 120;
const ENTRY_OPERATIONS: usize = 32;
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

pub(super) fn preview(operations: &[Operation]) -> Vec<RedactedField> {
    let mut preview = Vec::new();
    for operation in operations.iter().take(PREVIEW_FIELDS) {
        if let Body::Fields(fields) = &operation.body
            && preview.len() < PREVIEW_FIELDS
        {
            let most = PREVIEW_FIELDS - preview.len();
            preview.extend(redact::fields_beside(fields, &operation.query, most, PREVIEW_VALUE).0);
        }
    }
    preview
}

/// Empty for the usual request: one operation, with the wire's method and no name.
pub(super) fn operations(
    method: &str,
    operations: &[Operation],
    verdict: &Verdict,
) -> Vec<OperationFacts> {
    match operations {
        [only] if only.method == method && only.name.is_none() => Vec::new(),
        _ => strictest(operations, verdict, ENTRY_OPERATIONS)
            .into_iter()
            .map(|(_, facts)| facts)
            .collect(),
    }
}

/// In their own order if all fit. Otherwise one of each kind comes first, and then the strictest, so
/// that filler cannot push what matters out of sight.
fn strictest(
    operations: &[Operation],
    verdict: &Verdict,
    most: usize,
) -> Vec<(usize, OperationFacts)> {
    let mut judged: Vec<_> = operations
        .iter()
        .zip(&verdict.operations)
        .enumerate()
        .collect();
    if judged.len() > most {
        let mut kinds = HashSet::new();
        judged.sort_by_cached_key(|(_, (operation, verdict))| {
            let first_of_kind = kinds.insert((
                &operation.method,
                verdict.tier,
                verdict.rule.as_ref().map(|rule| &rule.id),
            ));
            Reverse((first_of_kind, verdict.tier))
        });
        judged.truncate(most);
    }
    let facts = |operation: &Operation, verdict: &OperationVerdict| OperationFacts {
        method: operation.method.clone(),
        path: clip(redact::path(&operation.path)),
        name: operation.name.as_deref().map(redact::text).map(clip),
        tier: verdict.tier,
        rule: verdict.rule.as_ref().map(|rule| Arc::clone(&rule.id)),
    };
    judged
        .into_iter()
        .map(|(index, (operation, verdict))| (index, facts(operation, verdict)))
        .collect()
}

pub(super) fn card(
    facts: &Arc<RequestFacts>,
    headers: &HeaderMap,
    operations: &[Operation],
    verdict: &Verdict,
) -> Card {
    let judged = strictest(operations, verdict, CARD_OPERATIONS);
    let more_operations = operations.len() - judged.len();
    let most = (CARD_FIELDS / judged.len().max(1)).max(8);
    let shown = judged.into_iter().map(|(index, facts)| {
        let operation = &operations[index];
        let ((fields, more_fields), unread) = match &operation.body {
            Body::Fields(fields) => (
                redact::fields_beside(fields, &operation.query, most, CARD_VALUE),
                None,
            ),
            Body::Empty => Default::default(),
            Body::File => (Default::default(), Some("it is a file".to_owned())),
            Body::Unreadable(why) => (Default::default(), Some(why.clone())),
        };
        let body: &[Field] = match &operation.body {
            Body::Fields(fields) => fields,
            _ => &[],
        };
        let (query, more_query) = redact::fields_beside(&operation.query, body, most, CARD_VALUE);
        CardOperation {
            index,
            facts,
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
        more_operations,
        current: None,
        expires: expiry::earliest(
            headers,
            operations.first().map_or(&[], |operation| &operation.query),
        ),
    }
}
