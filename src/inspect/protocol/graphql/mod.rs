//! GraphQL: one operation for each top-level field, by its real name and whatever its alias.

mod arguments;
mod document;

use std::collections::{BTreeSet, HashSet};

use aws_lc_rs::digest::{SHA256, digest};

use crate::inspect::error::unreadable_call;
use crate::inspect::fields::is_among;
use crate::inspect::limits::Budget;
use crate::model::{Body, Field, Inspection, MESSAGE_METHOD, Operation};
use document::{Document, Root, name_of};

pub(super) const DESCRIPTION: &str = "a GraphQL call";
const TYPENAME: &str = "__typename";

/// The key of a document in a plain call, in an upload's `operations` part and in a message.
const DOCUMENTS: [&str; 3] = ["query", "operations.query", "payload.query"];
const HASHES: [&str; 3] = [
    "extensions.persistedQuery.sha256Hash",
    "operations.extensions.persistedQuery.sha256Hash",
    "payload.extensions.persistedQuery.sha256Hash",
];
const IDS: [&str; 3] = ["documentId", "doc_id", "queryId"];

pub(super) fn is_key(key: &str) -> bool {
    is_among(key, &[DOCUMENTS[0], HASHES[0]]) || is_among(key, &IDS)
}

/// At any other URL, a `query` that does not parse may be an ordinary field, such as a search.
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

/// In lower case, and before any version, as in `/graphql/v1`.
fn last_segment(operation: &Operation) -> String {
    let path = percent_encoding::percent_decode_str(&operation.path).decode_utf8_lossy();
    let path = path.trim_end_matches('/').to_ascii_lowercase();
    let is_version = |segment: &str| {
        let number = segment.strip_prefix('v').unwrap_or_default();
        number.starts_with(|c: char| c.is_ascii_digit())
    };
    let last = path.rsplit('/').find(|segment| !is_version(segment));
    last.unwrap_or_default().to_owned()
}

pub(super) fn operations(call: &Operation, budget: &mut Budget) -> Inspection {
    if call.query.is_empty() && call.body_fields().is_empty() {
        return Ok(Vec::new());
    }
    let documents = call
        .query_and_body()
        .filter(|field| is_among(&field.key, &DOCUMENTS));
    let mut operations = Vec::new();
    let mut hashes = Vec::new();
    let mut invalid = Vec::new();
    // `{}` is JSON's empty object, as in a search for everything. It selects nothing in GraphQL.
    for field in documents.filter(|field| !matches!(field.value.as_str(), "" | "null" | "{}")) {
        match Document::parse(&field.value)? {
            Some(document) => {
                hashes.push(hex::encode(digest(&SHA256, field.value.as_bytes())));
                operations.extend(of_document(call, &document, budget)?);
            }
            None => invalid.push(field),
        }
    }
    let at_endpoint = is_endpoint(call);
    for id in persisted_ids(call, at_endpoint, &hashes) {
        operations.push(call.named(format!("graphql:persisted:{id}"), budget)?);
    }
    let is_expected = |field: &&Field| !field.shadow && (at_endpoint || !operations.is_empty());
    // No server finds an operation in a text that has no brace.
    let may_run = |field: &&Field| {
        field.value.contains('{')
            && (is_expected(field) || document::resembles_document(&field.value))
    };
    if invalid.iter().any(may_run) {
        return Err(unreadable_call(DESCRIPTION, "its document is not valid"));
    }
    if invalid.iter().any(is_expected) {
        operations.push(call.named("graphql:invalid".into(), budget)?);
    }
    Ok(operations)
}

/// The ids of the stored documents that a call may run. `hashes` are those of the documents that it
/// sends, and any other hash stands for some other document.
fn persisted_ids<'a>(
    call: &'a Operation,
    at_endpoint: bool,
    hashes: &[String],
) -> BTreeSet<&'a str> {
    let mut keys = HASHES.to_vec();
    if at_endpoint && call.method != MESSAGE_METHOD {
        keys.extend(IDS);
        keys.extend(hashes.is_empty().then_some("id"));
    }
    let ids = keys.into_iter().flat_map(|key| call.values(key));
    ids.filter(|id| *id != "null" && !hashes.iter().any(|hash| hash == id))
        .collect()
}

fn of_document(call: &Operation, document: &Document, budget: &mut Budget) -> Inspection {
    let mut operations = Vec::new();
    for root in selected_roots(call, document) {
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
fn selected_roots<'a>(call: &Operation, document: &'a Document) -> Vec<&'a Root> {
    let all = document.roots.iter();
    let name = operation_name(call);
    let is_selected = |root: &&Root| name.is_some() && root.name.as_deref() == name;
    let selected: Vec<_> = all.clone().filter(is_selected).collect();
    if selected.is_empty() {
        all.collect()
    } else {
        selected
    }
}

/// None unless the name is given once, in its exact spelling, and beside the document.
fn operation_name(call: &Operation) -> Option<&str> {
    let own = match call.body_fields() {
        [] => &call.query[..],
        body => body,
    };
    let is_name = |field: &&Field| field.key.to_ascii_lowercase().ends_with("operationname");
    let is_exact = |field: &Field, name: &str| field.name == name && !field.shadow;
    let [name] = own.iter().filter(is_name).collect::<Vec<_>>()[..] else {
        return None;
    };
    let mut names_in_url = call.query.iter().filter(is_name);
    let is_unambiguous = is_exact(name, "operationName")
        && name.value != "null"
        && own.iter().any(|field| is_exact(field, "query"))
        && names_in_url.all(|other| other.value == name.value);
    is_unambiguous.then_some(&name.value)
}
