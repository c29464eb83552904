//! A client's WebSocket message.

use super::{graphql, jsonrpc, parts, socketio, unread};
use crate::inspect::fields::Fields;
use crate::inspect::limits::Budget;
use crate::inspect::{Fault, json, lax};
use crate::model::{Body, Inspection, Operation};

/// Where plain JSON messages say what they are. The first that is present names the message.
const NAMING_KEYS: [&str; 8] = [
    "action", "method", "cmd", "command", "op", "type", "msg", "event",
];
const HEARTBEATS: [&str; 3] = ["ping", "pong", "heartbeat"];
const LONGEST_HEARTBEAT: usize = 256;

/// `socket` is the operation as far as the socket's URL and headers give it.
pub(in crate::inspect) fn operations(
    mut socket: Operation,
    data: &[u8],
    text: bool,
    budget: &mut Budget,
) -> Inspection {
    let words = str::from_utf8(data).ok().filter(|_| text);
    if let Some(word) = words.and_then(|words| {
        HEARTBEATS
            .iter()
            .find(|word| words.trim().eq_ignore_ascii_case(word))
    }) {
        return Ok(vec![socket.named(format!("message:{word}"), budget)?]);
    }
    if let Some(words) = words.filter(|_| socketio::is_spoken(&socket))
        && let Some(packet) = socketio::packet(&socket, words, budget)?
    {
        return Ok(vec![packet]);
    }
    let mut fields = Fields::new(budget);
    let read = if text {
        json::read(data, &mut fields)
    } else {
        Err(Fault::Unreadable("the message is binary"))
    };
    match read {
        Ok(()) => socket.body = Body::Fields(fields.finish()),
        Err(Fault::Refused(refusal)) => return Err(refusal),
        Err(Fault::Unreadable(why)) => return of_unread(socket, data, why, budget),
    }
    of_calls(socket, budget)
}

/// Many servers parse a binary message as they do text, and SignalR ends its JSON with a separator.
/// So the message counts both without a name and under each name that a lenient reader finds.
fn of_unread(mut socket: Operation, data: &[u8], why: &str, budget: &mut Budget) -> Inspection {
    if graphql::is_called(&socket) {
        return Err(unread::refusal(graphql::CALL, why));
    }
    let text = lax::decode(data);
    let mut fields = Fields::new(budget);
    lax::read("", &text, 0, &mut fields)?;
    socket.give_up_on_body(why, &fields.finish());
    let mut operations = of_calls(unread::lenient(&socket), budget)?;
    operations.retain(|call| call.name.is_some());
    for call in &mut operations {
        *call = socket.named(call.name.take().unwrap_or_default(), budget)?;
    }
    if socketio::is_spoken(&socket) {
        operations.extend(socketio::events_in(&socket, &text, budget)?);
    }
    operations.insert(0, socket);
    Ok(operations)
}

fn of_calls(message: Operation, budget: &mut Budget) -> Inspection {
    let mut operations = Vec::new();
    for call in parts::calls(message, budget)? {
        operations.extend(of_call(call, budget)?);
    }
    Ok(operations)
}

fn of_call(call: Operation, budget: &mut Budget) -> Inspection {
    let mut operations = jsonrpc::operations(&call, budget)?;
    let names: Vec<_> = if operations.is_empty() {
        names(&call)
    } else {
        Vec::new()
    };
    // A document speaks for the message only in a frame that graphql-ws or its forerunner defines.
    let documents = if call
        .body_fields()
        .iter()
        .any(|field| field.key.to_ascii_lowercase().starts_with("payload."))
    {
        graphql::operations(&call, budget)?
    } else {
        Vec::new()
    };
    let only_carries = !documents.is_empty()
        && names
            .iter()
            .all(|name| matches!(*name, "subscribe" | "start"));
    for name in names.into_iter().filter(|_| !only_carries) {
        operations.push(call.named(format!("message:{name}"), budget)?);
    }
    let carries_unread = call
        .body_values("payload.query")
        .any(|query| query.contains('{'))
        && documents.is_empty();
    if carries_unread
        && call
            .body_values("type")
            .any(|kind| matches!(kind, "subscribe" | "start"))
    {
        operations.push(call.named("graphql:invalid".into(), budget)?);
    }
    operations.extend(documents);
    Ok(if operations.is_empty() {
        vec![call]
    } else {
        operations
    })
}

fn names(call: &Operation) -> Vec<&str> {
    let fields = call.body_fields();
    // Phoenix: `[join, ref, topic, event, payload]`.
    if let Some([_, _, topic, event]) = fields.first_chunk()
        && (topic.name == "[2]" && event.name == "[3]")
    {
        return vec![&event.value];
    }
    // A key that only some servers would find adds a name, but does not hide the next key's.
    let mut names = Vec::new();
    for key in NAMING_KEYS {
        names.extend(call.body_values(key));
        if fields
            .iter()
            .any(|field| field.name == key && !field.shadow)
        {
            break;
        }
    }
    names
}

/// Whether the message only keeps its socket alive, so that it need not wait behind a held one.
pub(crate) fn is_heartbeat(inspection: impl FnOnce() -> Inspection, length: usize) -> bool {
    let beats = |operation: &Operation| {
        operation
            .name
            .as_deref()
            .and_then(|name| {
                name.rsplit([':', '.'])
                    .next()
                    .filter(|_| name.matches(':').count() == 1)
            })
            .is_some_and(|word| {
                HEARTBEATS
                    .iter()
                    .any(|beat| word.eq_ignore_ascii_case(beat))
            })
    };
    length <= LONGEST_HEARTBEAT && inspection().is_ok_and(|operations| operations.iter().all(beats))
}
