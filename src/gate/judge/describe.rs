//! Describes a request, redacted, for the ledger and for a card.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use http::HeaderMap;

use super::expiry;
use crate::model::{
    Body, Card, CardOperation, CodeKind, Field, Operation, OperationFacts, RedactedField,
    RequestFacts,
};
use crate::policy::{OperationVerdict, Verdict};
use crate::redact;

const MAX_TEXT_BYTES: usize = 2048;
const PREVIEW_FIELDS: usize = 16;
const PREVIEW_VALUE_LENGTH: usize = 120;
const ENTRY_OPERATIONS: usize = 32;
const CARD_OPERATIONS: usize = 100;
/// Shared among the operations of a batch.
const CARD_FIELDS: usize = 400;
const CARD_VALUE_LENGTH: usize = 2000;

pub(in crate::gate) fn truncate(text: Cow<'_, str>) -> String {
    match text.len() {
        ..=MAX_TEXT_BYTES => text.into_owned(),
        _ => format!("{}…", &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]),
    }
}

pub(super) fn preview(operations: &[Operation]) -> Vec<RedactedField> {
    let mut preview = Vec::new();
    for operation in operations.iter().take(PREVIEW_FIELDS) {
        if let Body::Fields(fields) = &operation.body
            && preview.len() < PREVIEW_FIELDS
        {
            let limit = PREVIEW_FIELDS - preview.len();
            preview.extend(
                redact::fields_beside(fields, &operation.query, limit, PREVIEW_VALUE_LENGTH).0,
            );
        }
    }
    preview
}

/// Empty for the usual request: one operation, with the wire's method, no name and no code.
pub(super) fn operations(
    method: &str,
    operations: &[Operation],
    verdict: &Verdict,
) -> Vec<OperationFacts> {
    match operations {
        [only] if only.method == method && only.name.is_none() && only.code.is_none() => Vec::new(),
        _ => strictest(operations, verdict, ENTRY_OPERATIONS)
            .into_iter()
            .map(|(_, facts)| facts)
            .collect(),
    }
}

/// Keeps their order if all fit. Otherwise one of each kind comes first, and then the strictest, so
/// that filler cannot push what matters out of sight.
fn strictest(
    operations: &[Operation],
    verdict: &Verdict,
    limit: usize,
) -> Vec<(usize, OperationFacts)> {
    let mut judged: Vec<_> = operations
        .iter()
        .zip(&verdict.operations)
        .enumerate()
        .collect();
    if judged.len() > limit {
        let mut kinds = HashSet::new();
        judged.sort_by_cached_key(|(_, (operation, verdict))| {
            let first_of_kind = kinds.insert((
                &operation.method,
                verdict.tier,
                verdict.rule.as_ref().map(|rule| &rule.id),
            ));
            Reverse((first_of_kind, verdict.tier))
        });
        judged.truncate(limit);
    }
    let facts = |operation: &Operation, verdict: &OperationVerdict| OperationFacts {
        method: operation.method.clone(),
        path: truncate(redact::path(&operation.path)),
        name: operation.name.as_deref().map(redact::text).map(truncate),
        tier: verdict.tier,
        rule: verdict.rule.as_ref().map(|rule| Arc::clone(&rule.id)),
        script: operation.code_kind() == CodeKind::Script,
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
    let limit = (CARD_FIELDS / judged.len().max(1)).max(8);
    let shown = judged.into_iter().map(|(index, facts)| {
        let operation = &operations[index];
        let body: &[Field] = match &operation.body {
            Body::Fields(fields) => fields,
            _ => &[],
        };
        let unread = match &operation.body {
            Body::Fields(_) | Body::Empty => None,
            Body::File => Some("it is a file".to_owned()),
            Body::Unreadable(why) => Some(why.clone()),
        };
        let (fields, more_fields) =
            redact::fields_beside(body, &operation.query, limit, CARD_VALUE_LENGTH);
        let (query, more_query) =
            redact::fields_beside(&operation.query, body, limit, CARD_VALUE_LENGTH);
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
        evidence: None,
        rule_summary: None,
        proposal: None,
        expires: expiry::earliest(
            headers,
            operations.first().map_or(&[], |operation| &operation.query),
        ),
    }
}
