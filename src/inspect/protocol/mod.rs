//! Splits a request into the calls that it carries, and names them. Each protocol has one file.
//!
//! Each operation keeps the request's method, URL and fields, and gains a name. So a body that only
//! looks like a protocol's hides nothing, and a name passes a request only by a rule that says where.
//!
//! To add a protocol, write its file and give it a line in one table:
//!
//! | table | for a protocol that | like |
//! |---|---|---|
//! | [`CONTAINERS`] | packs several requests or packets into one body | OData batches |
//! | [`URL_PROTOCOLS`] | names its calls in the URL or a header | tRPC |
//! | `calls::PROTOCOLS` | names its calls in fields | JSON-RPC |

mod aws;
mod batch;
mod calls;
mod graphql;
mod jsonrpc;
pub(super) mod message;
mod socketio;
mod trpc;

pub(super) use aws::is_upload;

use super::limits::Budget;
use crate::model::{Inspection, Operation, Request, Uninspectable};

/// Returns the named operations of a request, or none if the request does not use the protocol.
type Reader = fn(&Operation, &mut Budget) -> Inspection;
/// Returns None if the request is not this kind of container.
type Unpacker = fn(&Operation, Request, &mut Budget) -> Result<Option<Contents>, Uninspectable>;

/// The first that recognises a request unpacks it. Containers do not nest.
const CONTAINERS: &[Unpacker] = &[
    batch::json::unpack,
    batch::multipart::unpack,
    socketio::unpack_polling,
];
const URL_PROTOCOLS: &[Reader] = &[trpc::operations];

/// What a container holds.
struct Contents {
    /// Operations that are complete, such as a batch's envelope.
    operations: Vec<Operation>,
    /// HTTP requests that have yet to be named.
    requests: Vec<Operation>,
}

/// The operations of an HTTP request that has been read as the one `operation`.
pub(super) fn of_request(
    operation: Operation,
    request: Request,
    budget: &mut Budget,
) -> Inspection {
    // AWS takes none of the containers, and an object in S3 may look like one.
    if aws::is_called(&operation) {
        return of_single(operation, request.method, budget);
    }
    for unpack in CONTAINERS {
        let Some(contents) = unpack(&operation, request, budget)? else {
            continue;
        };
        let mut operations = contents.operations;
        for inner in contents.requests {
            let method = inner.method.clone();
            operations.extend(of_single(inner, &method, budget)?);
        }
        return with_calls(operations, operation, budget);
    }
    let events = socketio::events_in_body(&operation, request, budget)?;
    let mut operations = of_single(operation, request.method, budget)?;
    operations.extend(events);
    Ok(operations)
}

/// The operations of a request that is not a container.
pub(super) fn of_single(
    operation: Operation,
    wire_method: &str,
    budget: &mut Budget,
) -> Inspection {
    let mut named = aws::operations(&operation, wire_method, budget)?;
    if named.is_empty() {
        batch::refuse_if_batch(&operation)?;
        calls::refuse_if_unread(&operation, budget)?;
        for read in URL_PROTOCOLS {
            named.extend(read(&operation, budget)?);
        }
    } else if !named.iter().all(is_upload) {
        calls::refuse_if_unread(&operation, budget)?;
    }
    with_calls(named, operation, budget)
}

/// Adds the calls in a request's fields to the operations found so far. One protocol must not hide
/// another: `/batch/../graphql` only looks like a batch's path, and AWS AppSync speaks GraphQL.
fn with_calls(mut found: Vec<Operation>, request: Operation, budget: &mut Budget) -> Inspection {
    let calls = calls::operations(request, budget)?;
    if found.is_empty() {
        return Ok(calls);
    }
    found.extend(calls.into_iter().filter(|call| call.name.is_some()));
    Ok(found)
}
