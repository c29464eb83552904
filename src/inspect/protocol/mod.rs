//! Protocols that carry operations of their own, one file for each.
//!
//! Each operation keeps the request's method, URL and fields, and gains a name. So a body that only
//! looks like a protocol's hides nothing, and a name passes a request only by a rule that says where.

mod aws;
mod batch;
mod graphql;
mod jsonrpc;
mod message;
mod mixed_batch;
mod parts;
mod socketio;
mod trpc;
mod unread;

pub(super) use aws::is_upload;
pub(crate) use message::is_heartbeat;
pub(super) use message::operations as of_message;

use super::limits::Budget;
use crate::model::{Inspection, Operation, Request};

/// The operations of an HTTP request that has been read as the one `operation`.
pub(super) fn of_request(
    operation: Operation,
    request: Request,
    budget: &mut Budget,
) -> Inspection {
    if let Some(operations) = aws::named(&operation, request.method, budget)? {
        return with_calls(operations, &operation, budget);
    }
    let several = [
        batch::operations,
        mixed_batch::operations,
        socketio::polling,
    ];
    for read in several {
        if let Some(mut operations) = read(&operation, request, budget)? {
            // `/batch/../graphql` looks like a batch's path, and is not one to the site.
            operations.extend(named_calls(&operation, budget)?);
            return Ok(operations);
        }
    }
    let events = socketio::events_in_body(&operation, request, budget)?;
    Ok([of_call(operation, budget)?, events].concat())
}

/// Likewise for one request of a batch, which may be a call to AWS though the batch is not.
fn of_batched(operation: Operation, budget: &mut Budget) -> Inspection {
    match aws::named(&operation, &operation.method, budget)? {
        Some(operations) => with_calls(operations, &operation, budget),
        None => of_call(operation, budget),
    }
}

/// Likewise for a request that is not a batch of HTTP requests. Those do not nest.
fn of_call(operation: Operation, budget: &mut Budget) -> Inspection {
    unread::check(&operation, budget)?;
    if let Some(mut operations) = trpc::operations(&operation, budget)? {
        // A path can look like tRPC's by chance or by design, which must hide no other protocol.
        operations.extend(named_calls(&operation, budget)?);
        return Ok(operations);
    }
    calls(operation, budget)
}

/// AWS's names for a request, and those of the calls in it, since AppSync speaks GraphQL.
fn with_calls(names: Vec<Operation>, request: &Operation, budget: &mut Budget) -> Inspection {
    if !names.iter().all(is_upload) {
        unread::check_calls(request, budget)?;
    }
    Ok([names, named_calls(request, budget)?].concat())
}

fn named_calls(operation: &Operation, budget: &mut Budget) -> Inspection {
    let mut named = calls(operation.clone(), budget)?;
    named.retain(|call| call.name.is_some());
    Ok(named)
}

fn calls(operation: Operation, budget: &mut Budget) -> Inspection {
    let mut operations = Vec::new();
    for call in parts::calls(operation, budget)? {
        let mut named = graphql::operations(&call, budget)?;
        named.extend(jsonrpc::operations(&call, budget)?);
        if named.is_empty() {
            operations.push(call);
        }
        operations.append(&mut named);
    }
    Ok(operations)
}
