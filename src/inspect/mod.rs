//! Reads a request into its operations, in five steps. No step calls a later one.
//!
//! 1. `body` parses the body into flat fields.
//! 2. `operation` makes one operation of the URL, the headers, those fields and any `overrides`.
//! 3. `protocol` splits that into the calls that it carries, and names them. Each request inside a
//!    batch first goes through steps 1 and 2.
//! 4. `patch` adds the fields that a JSON Patch or a similar body sets.
//! 5. `content` names the calls in XML, and finds SQL and scripts.
//!
//! A new wire format is a file in `body` if it encodes fields, or in `protocol` if it names calls.

mod body;
mod content;
mod error;
mod fields;
mod limits;
mod operation;
mod overrides;
mod patch;
mod protocol;
mod response;
#[cfg(test)]
pub(crate) mod tests;

use crate::model::{Body, Inspection, MESSAGE_METHOD, Operation, Request};
use body::ParsedBody;
pub(crate) use body::json::parse as parse_json;
pub(crate) use fields::field_key;
use limits::Budget;
pub(crate) use protocol::message::is_heartbeat;
pub(crate) use response::{response, response_body};

/// The operations that an HTTP request asks a site to perform.
pub(crate) fn request(request: Request) -> Inspection {
    let mut operations =
        read_whole(request).or_else(|refusal| as_upload(request).ok_or(refusal))?;
    patch::read(&mut operations)?;
    content::of_request(operations, request)
}

fn read_whole(request: Request) -> Inspection {
    let budget = &mut Budget::default();
    let body = body::read(request, budget)?;
    let operation = operation::of_request(request, body, budget)?;
    protocol::of_request(operation, request, budget)
}

/// An object uploaded to S3 may be any file, so one past the limits is judged without its fields.
fn as_upload(request: Request) -> Option<Vec<Operation>> {
    let budget = &mut Budget::default();
    let body = ParsedBody {
        body: Body::Unreadable("the uploaded object is past the gate's limits".to_owned()),
        fields: Default::default(),
    };
    let operation = operation::of_request(request, body, budget).ok()?;
    let operations = protocol::of_single(operation, request.method, budget).ok()?;
    operations
        .iter()
        .all(protocol::is_upload)
        .then_some(operations)
}

/// Where the operation holds code that no taught rule may pass.
pub(crate) fn code_in(operation: &Operation) -> Option<String> {
    let code = operation.code.as_ref()?;
    (!code.kind.is_teachable()).then(|| code.place.clone())
}

/// The operations in a client's message on the WebSocket that `handshake` opened.
pub(crate) fn message(handshake: Request, data: &[u8], is_text: bool) -> Inspection {
    let budget = &mut Budget::default();
    let mut operation = operation::of_head(handshake, budget)?;
    operation.method = MESSAGE_METHOD.to_owned();
    let mut operations = protocol::message::operations(operation, data, is_text, budget)?;
    patch::read(&mut operations)?;
    content::of_message(operations, data, is_text)
}
