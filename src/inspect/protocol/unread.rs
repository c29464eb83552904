//! Refuses calls that were not read. Without their names, only a milder rule would match them.

use std::sync::Arc;

use super::{batch, graphql, jsonrpc};
use crate::inspect::limits::Budget;
use crate::model::{Body, Operation, Uninspectable};

/// For a request that no reader of batches has taken.
pub(super) fn check(operation: &Operation, budget: &mut Budget) -> Result<(), Uninspectable> {
    if batch::holds_requests(operation) {
        let otherwise = "it lies in another batch, or is not spelled as its format has it";
        return Err(refusal("a batch", why(operation).unwrap_or(otherwise)));
    }
    check_calls(operation, budget)
}

pub(super) fn check_calls(operation: &Operation, budget: &mut Budget) -> Result<(), Uninspectable> {
    let Some(why) = why(operation) else {
        return Ok(());
    };
    let reading = lenient(operation);
    if graphql::is_called(operation) || !graphql::operations(&reading, budget)?.is_empty() {
        return Err(refusal(graphql::CALL, why));
    }
    if !jsonrpc::operations(&reading, budget)?.is_empty() {
        return Err(refusal("a JSON-RPC call", why));
    }
    Ok(())
}

fn why(operation: &Operation) -> Option<&str> {
    match &operation.body {
        Body::Empty | Body::Fields(_) => None,
        Body::File => Some("its body is a file"),
        Body::Unreadable(why) => Some(why),
    }
}

/// The operation with what was salvaged of its body in the body's place.
pub(super) fn lenient(operation: &Operation) -> Operation {
    let (salvaged, query): (Vec<_>, Vec<_>) =
        (operation.query.iter().cloned()).partition(|field| field.shadow);
    Operation {
        query: Arc::from(query),
        body: Body::Fields(salvaged.into()),
        ..operation.clone()
    }
}

pub(super) fn refusal(kind: &str, why: &str) -> Uninspectable {
    Uninspectable(format!("the request is {kind} that cannot be read: {why}"))
}
