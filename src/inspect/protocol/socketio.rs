//! socket.io, on a WebSocket or in the POSTs that it starts with.

use std::io::Read;

use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use regex::regex;

use super::Contents;
use crate::inspect::body::{self, json, lenient_json};
use crate::inspect::error::unreadable_call;
use crate::inspect::fields::{Fields, renamed, split_bracket, values};
use crate::inspect::limits::{Budget, MAX_FIELD_BYTES};
use crate::model::{Body, Field, Inspection, Operation, Request, Uninspectable};

const SEPARATOR: char = '\u{1e}';

/// Whether the URL is a socket.io endpoint. At any other, `42` is only a number.
pub(super) fn is_endpoint(operation: &Operation) -> bool {
    values(&operation.query, "EIO").next().is_some() || operation.path.contains("socket.io")
}

/// Under another type the site may find fields in the packet, so it must stay unreadable.
fn is_plain_text(headers: &HeaderMap) -> bool {
    let types: Vec<_> = headers.get_all(CONTENT_TYPE).iter().collect();
    let is_text =
        |kind: &str| kind.to_ascii_lowercase().starts_with("text/plain") && !kind.contains(',');
    matches!(types[..], [only] if only.to_str().is_ok_and(is_text))
        && !headers.contains_key(CONTENT_ENCODING)
}

/// The packets in a POST of the polling transport. None unless all of them are known.
pub(super) fn unpack_polling(
    carrier: &Operation,
    request: Request,
    budget: &mut Budget,
) -> Result<Option<Contents>, Uninspectable> {
    let may_be_packets = matches!(carrier.body, Body::Unreadable(_))
        && request.body.size() <= MAX_FIELD_BYTES as u64
        && is_plain_text(request.headers)
        && is_endpoint(carrier);
    let mut text = String::new();
    if !may_be_packets || request.body.reader().read_to_string(&mut text).is_err() {
        return Ok(None);
    }
    let packets = text.split(SEPARATOR).map(|it| packet(carrier, it, budget));
    let packets: Option<_> = packets.collect::<Result<_, _>>()?;
    Ok(packets.map(|operations| Contents {
        operations,
        requests: Vec::new(),
    }))
}

/// The events in a POST that `unpack_polling` did not accept. Servers ignore its Content-Type.
pub(super) fn events_in_body(
    carrier: &Operation,
    request: Request,
    budget: &mut Budget,
) -> Inspection {
    if !is_endpoint(carrier) || request.body.size() == 0 {
        return Ok(Vec::new());
    }
    match body::decoded(request) {
        Ok(data) => events_in(carrier, &String::from_utf8_lossy(&data), budget),
        Err(error) => Err(unreadable_call("a socket.io packet", error.reason()?)),
    }
}

/// Every event that starts anywhere in a text that was not read as packets.
pub(super) fn events_in(carrier: &Operation, text: &str, budget: &mut Budget) -> Inspection {
    let event_start = regex!(r#"4[25](?:[0-9]+-)?(?:/[^,]*,)?[0-9]*\s*\[\s*("(?:[^"\\]|\\.)*")"#);
    let mut events = Vec::new();
    for found in event_start.captures_iter(text) {
        let name = format!("socketio:event:{}", lenient_json::unquote(&found[1]));
        let mut event = carrier.named(name, budget)?;
        event.body = Body::Unreadable("the packet is not as socket.io writes it".to_owned());
        events.push(event);
    }
    Ok(events)
}

/// None if the text is no packet that the gate knows.
pub(super) fn packet(
    carrier: &Operation,
    text: &str,
    budget: &mut Budget,
) -> Result<Option<Operation>, Uninspectable> {
    let bare = |name: &str, budget: &mut Budget| {
        Ok(Some(Operation {
            body: Body::Empty,
            ..carrier.named(format!("socketio:{name}"), budget)?
        }))
    };
    let (kind, rest) = match text {
        "2" | "3" | "2probe" | "3probe" | "5" | "6" => return bare("ping", budget),
        "1" => return bare("disconnect", budget),
        _ => text.split_at_checked(2).unwrap_or_default(),
    };
    let data = skip_header(kind, rest);
    let mut fields = Fields::new(budget);
    if !data.is_empty()
        && let Err(error) = json::read(data.as_bytes(), &mut fields)
    {
        return error.reason().map(|_| None);
    }
    let fields = fields.finish();
    let (name, arguments) = match (kind, fields.split_first()) {
        ("40", _) => ("connect".to_owned(), &fields[..]),
        ("41", None) => ("disconnect".to_owned(), &fields[..]),
        ("43" | "46", _) => ("ack".to_owned(), &fields[..]),
        ("42" | "45", Some((event, arguments))) if event.name == "[0]" => {
            (format!("event:{}", event.value), arguments)
        }
        _ => return Ok(None),
    };
    let packet = carrier.with_fields(arguments.iter().map(argument).collect(), budget)?;
    packet.named(format!("socketio:{name}"), budget).map(Some)
}

/// Before a packet's data come a count of attachments, a namespace and an id, each optional.
fn skip_header<'a>(kind: &str, mut rest: &'a str) -> &'a str {
    if matches!(kind, "45" | "46") {
        rest = rest.split_once('-').map_or(rest, |(_, rest)| rest);
    }
    if rest.starts_with('/') {
        rest = rest.split_once(',').map_or("", |(_, rest)| rest);
    }
    rest.trim_start_matches(|digit: char| digit.is_ascii_digit())
}

/// The members of an object keep their own names, and any other argument is `args[N]`.
fn argument(field: &Field) -> Field {
    let name = match split_bracket(&field.name) {
        Some((_, member)) if member.starts_with('.') => member[1..].to_owned(),
        Some(_) => format!("args{}", field.name),
        None => field.name.clone(),
    };
    renamed(field, name)
}
