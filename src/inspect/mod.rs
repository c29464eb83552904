//! Turns a request into its operations. Pure.

mod body;
mod encoding;
mod fields;
mod form;
mod json;
mod lax;
mod limits;
mod media;
mod multipart;
mod overrides;
mod patch;
mod protocol;
mod response;
mod salvage;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

use crate::model::{Body, Inspection, MESSAGE_METHOD, Operation, Request, Uninspectable};
use fields::Fields;
pub(crate) use fields::field_key;
pub(crate) use json::parse as parse_json;
use limits::Budget;
pub(crate) use protocol::is_heartbeat;
pub(crate) use response::response;

/// What an HTTP request asks of a site.
pub(crate) fn request(request: Request) -> Inspection {
    let mut budget = Budget::default();
    let mut operations = http_operation(request, &mut budget)
        .and_then(|operation| protocol::of_request(operation, request, &mut budget))
        .or_else(|refusal| as_upload(request).ok_or(refusal))?;
    patch::read(&mut operations)?;
    Ok(operations)
}

/// A stored object may be any file, so one that is past the limits is judged without its fields.
fn as_upload(request: Request) -> Option<Vec<Operation>> {
    let mut budget = Budget::default();
    let mut operation = without_body(request, &mut budget).ok()?;
    overrides::apply_methods(&mut operation, &[]);
    operation.body = Body::Unreadable("the uploaded object is past the gate's limits".to_owned());
    let head = Request {
        body: &bytes::Bytes::new(),
        ..request
    };
    let operations = protocol::of_request(operation, head, &mut budget).ok()?;
    (operations.iter().all(protocol::is_upload)).then_some(operations)
}

/// What a client's message asks of the WebSocket that `socket` opened.
pub(crate) fn message(socket: Request, data: &[u8], text: bool) -> Inspection {
    let mut budget = Budget::default();
    let mut operation = without_body(socket, &mut budget)?;
    operation.method = MESSAGE_METHOD.to_owned();
    let mut operations = protocol::of_message(operation, data, text, &mut budget)?;
    patch::read(&mut operations)?;
    Ok(operations)
}

/// One HTTP request. The requests inside a batch share the batch's `budget`.
fn http_operation(request: Request, budget: &mut Budget) -> Result<Operation, Uninspectable> {
    if request.method.eq_ignore_ascii_case(MESSAGE_METHOD) {
        return Err(Uninspectable(format!(
            "the method {MESSAGE_METHOD} is kept for WebSocket messages"
        )));
    }
    let mut operation = without_body(request, budget)?;
    let mut fields = Fields::new(budget);
    let read = body::read(request, &mut fields);
    if let Err(Fault::Unreadable(_)) = read {
        salvage::read(request, &mut fields)?;
    }
    // An override counts even in a body that turns out to be unreadable further on.
    let fields = fields.finish();
    overrides::apply_methods(&mut operation, &fields);
    match read {
        Ok(body::Found::Nothing) => {}
        Ok(body::Found::Fields) => operation.body = Body::Fields(fields),
        Ok(body::Found::File) => operation.body = Body::File,
        Ok(body::Found::SomeFields(why)) | Err(Fault::Unreadable(why)) => {
            operation.give_up_on_body(why, &fields);
        }
        Err(Fault::Refused(refusal)) => return Err(refusal),
    }
    Ok(operation)
}

fn without_body(request: Request, budget: &mut Budget) -> Result<Operation, Uninspectable> {
    let (path, query) = split_target(request.target);
    let mut fields = Fields::new(budget);
    form::read(query.as_bytes(), false, &mut fields)?;
    let mut other_paths = Vec::new();
    for target in overrides::targets(request.headers) {
        let (path, query) = split_target(&target);
        other_paths.push(path.to_owned());
        form::read(query.as_bytes(), true, &mut fields)?;
    }
    Ok(Operation {
        method: request.method.to_owned(),
        other_methods: Vec::new(),
        origin: request.origin.clone(),
        path: path.to_owned(),
        other_paths,
        query: fields.finish(),
        headers: Arc::new(request.headers.clone()),
        body: Body::Empty,
        patch: None,
        name: None,
    })
}

fn split_target(target: &str) -> (&str, &str) {
    target.split_once('?').unwrap_or((target, ""))
}

/// Why a body was not read to its end.
enum Fault {
    /// The rules decide what follows. The reason is static so that it cannot quote the content.
    Unreadable(&'static str),
    Refused(Uninspectable),
}

impl Fault {
    fn into_body(self) -> Result<Body, Uninspectable> {
        match self {
            Self::Unreadable(reason) => Ok(Body::Unreadable(reason.to_owned())),
            Self::Refused(refusal) => Err(refusal),
        }
    }
}

impl From<Uninspectable> for Fault {
    fn from(refusal: Uninspectable) -> Self {
        Self::Refused(refusal)
    }
}
