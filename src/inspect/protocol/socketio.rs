//! socket.io, on a WebSocket or in the POSTs that it starts with.

use std::io::Read;
use std::sync::LazyLock;

use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use regex::Regex;

use super::parts::values;
use crate::inspect::fields::Fields;
use crate::inspect::limits::{Budget, MAX_FIELD_BYTES};
use crate::inspect::{Fault, body, encoding, field_key, json, lax};
use crate::model::{Body, Field, Inspection, Operation, Request, Uninspectable};

const SEPARATOR: char = '\u{1e}';

/// Elsewhere `42` is only a number.
pub(super) fn is_spoken(operation: &Operation) -> bool {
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

pub(super) fn polling(
    operation: &Operation,
    request: Request,
    budget: &mut Budget,
) -> Result<Option<Vec<Operation>>, Uninspectable> {
    let mut text = String::new();
    let fits = request.body.size() <= MAX_FIELD_BYTES as u64;
    if !(matches!(operation.body, Body::Unreadable(_))
        && fits
        && is_plain_text(request.headers)
        && is_spoken(operation)
        && request.body.reader().read_to_string(&mut text).is_ok())
    {
        return Ok(None);
    }
    text.split(SEPARATOR)
        .map(|text| packet(operation, text, budget))
        .collect()
}

/// For a POST that is not a plain run of known packets. Servers ignore its Content-Type.
pub(super) fn events_in_body(
    carrier: &Operation,
    request: Request,
    budget: &mut Budget,
) -> Inspection {
    if !is_spoken(carrier) || request.body.size() == 0 {
        return Ok(Vec::new());
    }
    match encoding::decoded(request).and_then(body::whole) {
        Ok(data) => events_in(carrier, &String::from_utf8_lossy(&data), budget),
        Err(Fault::Unreadable(why)) => Err(super::unread::refusal("a socket.io packet", why)),
        Err(Fault::Refused(refusal)) => Err(refusal),
    }
}

/// Every event that starts anywhere in a text that was not read as packets.
pub(super) fn events_in(carrier: &Operation, text: &str, budget: &mut Budget) -> Inspection {
    static EVENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"4[25](?:[0-9]+-)?(?:/[^,]*,)?[0-9]*\s*\[\s*("(?:[^"\\]|\\.)*")"#)
            .expect("a valid pattern")
    });
    let mut events = Vec::new();
    for found in EVENT.captures_iter(text) {
        events.push(Operation {
            body: Body::Unreadable("the packet is not as socket.io writes it".to_owned()),
            ..carrier.named(
                format!("socketio:event:{}", lax::unquote(&found[1])),
                budget,
            )?
        });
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
    // Before the data come a count of attachments, a namespace and an id, each if needed.
    let rest = if matches!(kind, "45" | "46") {
        rest.split_once('-').map_or(rest, |(_, rest)| rest)
    } else {
        rest
    };
    let rest = if rest.starts_with('/') {
        rest.split_once(',').map_or("", |(_, rest)| rest)
    } else {
        rest
    };
    let data = rest.trim_start_matches(|digit: char| digit.is_ascii_digit());
    let mut fields = Fields::new(budget);
    if !data.is_empty()
        && json::read(data.as_bytes(), &mut fields)
            .map_or_else(|fault| fault.into_body().map(|_| true), |()| Ok(false))?
    {
        return Ok(None);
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
    Ok(Some(
        carrier
            .with_fields(arguments.iter().map(argument).collect(), budget)?
            .named(format!("socketio:{name}"), budget)?,
    ))
}

/// The members of an object keep their own names, and any other argument is `args[N]`.
fn argument(field: &Field) -> Field {
    let name = match field
        .name
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
    {
        Some((_, member)) if member.starts_with('.') => member[1..].to_owned(),
        Some(_) => format!("args{}", field.name),
        None => field.name.clone(),
    };
    Field {
        key: field_key(&name),
        name,
        ..field.clone()
    }
}
