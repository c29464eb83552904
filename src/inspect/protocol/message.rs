//! A client's WebSocket message.

use super::{calls, graphql, jsonrpc, socketio};
use crate::inspect::body::{json, lenient_json};
use crate::inspect::error::unreadable_call;
use crate::inspect::fields::{Fields, is_among};
use crate::inspect::limits::Budget;
use crate::model::{Body, Field, Inspection, Operation};

/// The keys that give a plain JSON message's type. The first that is present names the message.
const TYPE_KEYS: [&str; 8] = [
    "action", "method", "cmd", "command", "op", "type", "msg", "event",
];
const HEARTBEATS: [&str; 3] = ["ping", "pong", "heartbeat"];
const MAX_HEARTBEAT_BYTES: usize = 256;

/// `socket` has the handshake's URL and headers, and no body yet.
pub(in crate::inspect) fn operations(
    mut socket: Operation,
    data: &[u8],
    is_text: bool,
    budget: &mut Budget,
) -> Inspection {
    if !is_text {
        return of_unread(socket, data, "the message is binary", budget);
    }
    if let Ok(text) = str::from_utf8(data) {
        if is_among(text.trim(), &HEARTBEATS) {
            let name = format!("message:{}", text.trim().to_ascii_lowercase());
            return Ok(vec![socket.named(name, budget)?]);
        }
        if socketio::is_endpoint(&socket)
            && let Some(packet) = socketio::packet(&socket, text, budget)?
        {
            return Ok(vec![packet]);
        }
    }
    let mut fields = Fields::new(budget);
    if let Err(error) = json::read(data, &mut fields) {
        return of_unread(socket, data, error.reason()?, budget);
    }
    socket.body = Body::Fields(fields.finish());
    of_calls(socket, budget)
}

/// Many servers parse a binary message as they do text, and SignalR ends its JSON with a separator.
/// So the message counts both without a name and under each name that a lenient reader finds.
fn of_unread(mut socket: Operation, data: &[u8], why: &str, budget: &mut Budget) -> Inspection {
    if graphql::is_called(&socket) {
        return Err(unreadable_call(graphql::DESCRIPTION, why));
    }
    let text = lenient_json::decode(data);
    let mut fields = Fields::new(budget);
    lenient_json::read("", &text, 0, &mut fields)?;
    socket.give_up_on_body(why, &fields.finish());
    let mut operations = of_calls(socket.with_salvaged_body(), budget)?;
    operations.retain(|call| call.name.is_some());
    for call in &mut operations {
        *call = socket.named(call.name.take().unwrap_or_default(), budget)?;
    }
    if socketio::is_endpoint(&socket) {
        operations.extend(socketio::events_in(&socket, &text, budget)?);
    }
    operations.insert(0, socket);
    Ok(operations)
}

fn of_calls(message: Operation, budget: &mut Budget) -> Inspection {
    let mut operations = Vec::new();
    for call in calls::split_list(message, budget)? {
        operations.extend(of_call(call, budget)?);
    }
    Ok(operations)
}

fn of_call(call: Operation, budget: &mut Budget) -> Inspection {
    let mut operations = jsonrpc::operations(&call, budget)?;
    let mut names = Vec::new();
    if operations.is_empty() {
        names = type_names(&call);
    }
    // graphql-ws and its forerunner put a document in the `payload` of a frame of these types.
    let is_graphql_frame = |kind: &str| matches!(kind, "subscribe" | "start");
    let is_in_payload = |field: &Field| field.key.to_ascii_lowercase().starts_with("payload.");
    let mut documents = Vec::new();
    if call.body_fields().iter().any(is_in_payload) {
        documents = graphql::operations(&call, budget)?;
    }
    if documents.is_empty() || !names.iter().copied().all(is_graphql_frame) {
        for name in names {
            operations.push(call.named(format!("message:{name}"), budget)?);
        }
    }
    let has_document = call.body_values("payload.query").any(|it| it.contains('{'));
    if has_document && documents.is_empty() && call.body_values("type").any(is_graphql_frame) {
        operations.push(call.named("graphql:invalid".into(), budget)?);
    }
    operations.extend(documents);
    if operations.is_empty() {
        operations.push(call);
    }
    Ok(operations)
}

fn type_names(call: &Operation) -> Vec<&str> {
    let fields = call.body_fields();
    // Phoenix: `[join, ref, topic, event, payload]`.
    if let Some([_, _, topic, event]) = fields.first_chunk()
        && (topic.name == "[2]" && event.name == "[3]")
    {
        return vec![&event.value];
    }
    // A key that only some servers would find adds a name, but does not hide the next key's.
    let mut names = Vec::new();
    for key in TYPE_KEYS {
        names.extend(call.body_values(key));
        let is_exact = |field: &Field| field.name == key && !field.shadow;
        if fields.iter().any(is_exact) {
            break;
        }
    }
    names
}

/// Whether the message only keeps its socket alive, so that it need not wait behind a held one.
pub(crate) fn is_heartbeat(inspection: impl FnOnce() -> Inspection, length: usize) -> bool {
    length <= MAX_HEARTBEAT_BYTES
        && inspection().is_ok_and(|operations| operations.iter().all(is_keepalive))
}

pub(in crate::inspect) fn is_keepalive(operation: &Operation) -> bool {
    let name = operation.name.as_deref().unwrap_or_default();
    let last_word = name.rsplit([':', '.']).next().unwrap_or_default();
    name.matches(':').count() == 1 && is_among(last_word, &HEARTBEATS)
}
