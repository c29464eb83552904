//! Protocols that name their calls in fields. Any request may hold one call, or a JSON list of them.

use super::{Reader, graphql, jsonrpc};
use crate::inspect::error::unreadable_call;
use crate::inspect::fields;
use crate::inspect::limits::Budget;
use crate::model::{Field, Inspection, Operation, Uninspectable};

struct Protocol(
    /// What a refusal calls it.
    &'static str,
    /// Whether a key marks a list's item as a call.
    fn(&str) -> bool,
    Reader,
);

/// Every protocol that recognises a call gives it a name.
const PROTOCOLS: &[Protocol] = &[
    Protocol(graphql::DESCRIPTION, graphql::is_key, graphql::operations),
    Protocol(jsonrpc::DESCRIPTION, jsonrpc::is_key, jsonrpc::operations),
];

/// The request's calls. One that no protocol recognises is kept, without a name.
pub(super) fn operations(request: Operation, budget: &mut Budget) -> Inspection {
    let mut operations = Vec::new();
    for call in split_list(request, budget)? {
        let before = operations.len();
        for Protocol(_, _, read) in PROTOCOLS {
            operations.extend(read(&call, budget)?);
        }
        if operations.len() == before {
            operations.push(call);
        }
    }
    Ok(operations)
}

/// One operation for each item if the body is a list of calls, and otherwise the request itself.
pub(super) fn split_list(request: Operation, budget: &mut Budget) -> Inspection {
    let marks_call = |field: &Field| {
        field.name.starts_with('[')
            && PROTOCOLS
                .iter()
                .any(|Protocol(_, is_key, _)| is_key(&field.key))
    };
    if !request.body_fields().iter().any(marks_call) {
        return Ok(vec![request]);
    }
    let (mut items, others) = fields::items(request.body_fields(), "");
    if !others.is_empty() {
        items.push(others);
    }
    items
        .into_iter()
        .map(|fields| request.with_fields(fields, budget))
        .collect()
}

/// Refuses a request whose body could not be read and may hold a call.
pub(super) fn refuse_if_unread(
    request: &Operation,
    budget: &mut Budget,
) -> Result<(), Uninspectable> {
    let Some(why) = request.unread_reason() else {
        return Ok(());
    };
    if graphql::is_called(request) {
        return Err(unreadable_call(graphql::DESCRIPTION, why));
    }
    let salvaged = request.with_salvaged_body();
    for Protocol(description, _, read) in PROTOCOLS {
        if !read(&salvaged, budget)?.is_empty() {
            return Err(unreadable_call(description, why));
        }
    }
    Ok(())
}
