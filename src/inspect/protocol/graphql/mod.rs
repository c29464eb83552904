//! GraphQL: one operation for each top-level field, by its real name and whatever its alias.

mod arguments;
mod document;

use std::collections::{BTreeSet, HashSet};

use aws_lc_rs::digest::{SHA256, digest};

use super::unread;
use crate::inspect::limits::Budget;
use crate::model::{Body, Field, Inspection, MESSAGE_METHOD, Operation};
use document::{Document, Root, name_of};

pub(super) const CALL: &str = "a GraphQL call";
const TYPENAME: &str = "__typename";

/// Plainly, in an upload's `operations` part, and in a WebSocket message.
const DOCUMENTS: [&str; 3] = ["query", "operations.query", "payload.query"];
const HASHES: [&str; 3] = [
    "extensions.persistedQuery.sha256Hash",
    "operations.extensions.persistedQuery.sha256Hash",
    "payload.extensions.persistedQuery.sha256Hash",
];
const IDS: [&str; 3] = ["documentId", "doc_id", "queryId"];

pub(super) fn is_key(key: &str) -> bool {
    [DOCUMENTS[0], HASHES[0]]
        .iter()
        .chain(&IDS)
        .any(|known| key.eq_ignore_ascii_case(known))
}

/// Elsewhere a `query` that does not parse may be an ordinary field, such as a search.
fn is_endpoint(operation: &Operation) -> bool {
    let last = last_segment(operation);
    last.starts_with("graphql") || last == "gql"
}

/// Whether the body can only be a call, whatever it holds. A PUT to `/graphql.png` is an upload.
pub(super) fn is_called(operation: &Operation) -> bool {
    let last = last_segment(operation);
    let stem = (last.strip_suffix(".json").or(last.strip_suffix(".php"))).unwrap_or(&last);
    matches!(stem, "graphql" | "gql") && matches!(&*operation.method, "POST" | MESSAGE_METHOD)
}

fn last_segment(operation: &Operation) -> String {
    let path = percent_encoding::percent_decode_str(&operation.path).decode_utf8_lossy();
    let last = path.trim_end_matches('/').rsplit('/').next();
    last.unwrap_or_default().to_ascii_lowercase()
}

pub(super) fn operations(call: &Operation, budget: &mut Budget) -> Inspection {
    if call.query.is_empty() && call.body_fields().is_empty() {
        return Ok(Vec::new());
    }

    let all = || call.query.iter().chain(call.body_fields());
    let documents = all().filter(|field| {
        DOCUMENTS
            .iter()
            .any(|key| field.key.eq_ignore_ascii_case(key))
    });
    let mut operations = Vec::new();
    let mut hashes = Vec::new();
    let mut invalid = Vec::new();
    for field in documents.filter(|field| !matches!(field.value.as_str(), "" | "null")) {
        match Document::parse(&field.value)? {
            Some(document) => {
                hashes.push(hex::encode(digest(&SHA256, field.value.as_bytes())));
                operations.extend(of_document(call, &document, budget)?);
            }
            None => invalid.push(field),
        }
    }
    let at_endpoint = is_endpoint(call);
    let ids = IDS
        .iter()
        .chain(hashes.is_empty().then_some(&"id"))
        .filter(|_| at_endpoint && call.method != MESSAGE_METHOD);
    // A hash that is not the document's own stands for some other document.
    let persisted: BTreeSet<_> = HASHES
        .iter()
        .chain(ids)
        .flat_map(|key| call.values(key))
        .filter(|id| *id != "null" && !hashes.iter().any(|hash| hash == id))
        .collect();
    for id in persisted {
        operations.push(call.named(format!("graphql:persisted:{id}"), budget)?);
    }
    let is_expected = |field: &&Field| !field.shadow && (at_endpoint || !operations.is_empty());
    // No server finds an operation in a text that has no brace.
    let may_run = |field: &&Field| {
        field.value.contains('{') && (is_expected(field) || document::resembles_one(&field.value))
    };
    if invalid.iter().any(may_run) {
        return Err(unread::refusal(CALL, "its document is not valid"));
    }
    if invalid.iter().any(is_expected) {
        operations.push(call.named("graphql:invalid".into(), budget)?);
    }
    Ok(operations)
}

fn of_document(call: &Operation, document: &Document, budget: &mut Budget) -> Inspection {
    let mut operations = Vec::new();
    for root in chosen(call, document) {
        let named = |name: &str, budget: &mut Budget| {
            call.named(format!("graphql:{}:{name}", root.kind), budget)
        };
        let fields = document.top_fields(root, budget)?;
        if fields.is_empty() {
            operations.push(named(TYPENAME, budget)?);
        }
        let mut seen = HashSet::new();
        for field in fields {
            let name = name_of(field.name());
            if root.kind == "mutation" {
                operations.push(Operation {
                    body: Body::Fields(arguments::fields(call, root, &field, budget)?),
                    ..named(&name, budget)?
                });
            } else if seen.insert(name.clone()) {
                operations.push(named(&name, budget)?);
            }
        }
    }
    Ok(operations)
}

/// The operation that `operationName` picks. Where servers could pick differently, all of them.
fn chosen<'a>(call: &Operation, document: &'a Document) -> Vec<&'a Root> {
    let (own, other) = if call.body_fields().is_empty() {
        (&call.query[..], &[][..])
    } else {
        (call.body_fields(), &call.query[..])
    };
    let is_name = |field: &&Field| field.key.to_ascii_lowercase().ends_with("operationname");
    let named: Vec<_> = own.iter().filter(is_name).collect();
    let is_plain = |field: &Field, name: &str| field.name == name && !field.shadow;
    let picked = match named[..] {
        [only]
            if is_plain(only, "operationName")
                && own.iter().any(|field| is_plain(field, "query"))
                && !other
                    .iter()
                    .any(|field| is_name(&field) && field.value != only.value) =>
        {
            Some(only.value.as_str())
        }
        _ => None,
    };
    let is_picked = |root: &&Root| root.name.as_deref() == picked && picked != Some("null");
    let roots = document.roots.iter();
    match picked.is_some() && roots.clone().any(|root| is_picked(&root)) {
        true => roots.filter(is_picked).collect(),
        false => roots.collect(),
    }
}
