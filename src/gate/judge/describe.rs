//! Describes a request, redacted, for the ledger and for a card.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use http::HeaderMap;

use super::expiry;
use crate::inspect::field_key;
use crate::model::{
    Body, Card, CardOperation, CodeKind, Field, Operation, OperationFacts, RedactedField, Request,
    RequestFacts, Tier,
};
use crate::policy::{OperationVerdict, Verdict};
use crate::redact;

const MAX_TEXT_BYTES: usize = 2048;
const PREVIEW_FIELDS: usize = 200;
const PREVIEW_BYTES: usize = 16 * 1024;
/// For a read, and in place of a preview that is too large.
const SHORT_PREVIEW_FIELDS: usize = 16;
const MAX_NAME_BYTES: usize = 128;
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

pub(in crate::gate) fn redacted_url(request: &Request<'_>) -> String {
    format!("{}{}", request.origin, redact::target(request.target))
}

/// The fields that an entry keeps, and how many it leaves out.
pub(super) fn preview(operations: &[Operation], tier: Tier) -> (Vec<RedactedField>, usize) {
    match tier {
        Tier::Support | Tier::Drop => return (Vec::new(), 0),
        Tier::Read => return first_fields(operations, SHORT_PREVIEW_FIELDS),
        Tier::Write | Tier::Irreversible | Tier::Block => {}
    }
    let (fields, left_out) = first_fields(operations, PREVIEW_FIELDS);
    let size = |field: &RedactedField| field.name.len() + field.value.len();
    if fields.iter().map(size).sum::<usize>() > PREVIEW_BYTES {
        return first_fields(operations, SHORT_PREVIEW_FIELDS);
    }
    (fields, left_out)
}

fn first_fields(operations: &[Operation], most: usize) -> (Vec<RedactedField>, usize) {
    let mut kept = Vec::new();
    let mut left_out = 0;
    for operation in operations {
        let Body::Fields(fields) = &operation.body else {
            continue;
        };
        let room = most - kept.len();
        if room == 0 {
            left_out += fields.iter().filter(|field| !field.shadow).count();
            continue;
        }
        let (shown, more) =
            redact::fields_beside(fields, &operation.query, room, PREVIEW_VALUE_LENGTH);
        kept.extend(shown);
        left_out += more;
    }
    (kept, left_out)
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

/// The operation with its XML as fields, unless redaction could miss a secret among them. It goes
/// by names, and XML-RPC's values have none, while `<param name="password">` has its name elsewhere.
fn with_xml_shown(operation: &Operation) -> Option<Operation> {
    let opened = operation.with_xml_as_fields()?;
    let is_rpc = (operation.name.as_deref()).is_some_and(|name| name.starts_with("xmlrpc:"));
    let names_secret = |field: &Field| {
        let as_name = Field {
            name: field.value.clone(),
            key: field_key(&field.value),
            value: "x".into(),
            ..*field
        };
        redact::field_value(&as_name, &[], &[]) == redact::MASK
    };
    let mut words = (opened.body.fields().iter()).filter(|it| it.value.len() <= MAX_NAME_BYTES);
    (!is_rpc && !words.any(names_secret)).then_some(opened)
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
        let opened = with_xml_shown(&operations[index]);
        let operation = opened.as_ref().unwrap_or(&operations[index]);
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
        denied_before: None,
        proposal: None,
        expires: expiry::earliest(
            headers,
            operations.first().map_or(&[], |operation| &operation.query),
        ),
    }
}
