//! Checks a request's head, and removes the headers that are not meant for the site. No I/O.

use http::header::{self, HeaderValue};
use http::request::Parts;
use http::uri::{Authority, PathAndQuery};
use http::{Method, Version};

use crate::gate::Refusal;
use crate::model::{Origin, headers};

/// The origin in the request line. A CONNECT counts as TLS until its first byte shows otherwise.
pub(super) fn named_origin(head: &Parts) -> Option<Origin> {
    let secure = match head.uri.scheme_str() {
        Some("http" | "ws") => false,
        Some("https" | "wss") | None => true,
        Some(_) => return None,
    };
    Origin::parse(secure, head.uri.authority()?.as_str()).ok()
}

/// The one origin that the request names. Sites behind one address are told apart by `Host`, so a
/// request that named two could be judged as one site's and served as another's.
pub(super) fn origin(head: &Parts, tunnel: Option<&Origin>) -> Result<Origin, Refusal> {
    if head.method == Method::CONNECT {
        return Err(Refusal::blocked("A tunnel inside a tunnel cannot be read."));
    }
    let origin = match tunnel {
        Some(origin) => origin.clone(),
        None => named_origin(head).ok_or_else(|| {
            Refusal::blocked("This is writegate's proxy port, and the request names no valid http or https site. Set this address as the client's proxy.")
        })?,
    };
    let in_line = head.uri.authority().filter(|_| tunnel.is_some());
    let hosts = head.headers.get_all(header::HOST).into_iter();
    let mut authorities = hosts
        .map(|host| host.to_str().unwrap_or_default())
        .chain(in_line.map(Authority::as_str));
    if !authorities.all(|authority| names_origin(authority, &origin)) {
        let reason = format!(
            "The request's Host or :authority names another host than {}, which it was sent to.",
            origin.authority()
        );
        return Err(Refusal::blocked(reason));
    }
    Ok(origin)
}

/// The port may be left out, since `Host` is rewritten from the origin.
fn names_origin(authority: &str, origin: &Origin) -> bool {
    if authority == &*origin.host {
        return true;
    }
    let after_ipv6 = authority.rsplit(']').next().unwrap_or_default();
    let has_port = after_ipv6.contains(':');
    Origin::parse(origin.secure, authority)
        .is_ok_and(|named| named.host == origin.host && (!has_port || named.port == origin.port))
}

pub(super) fn target(head: &Parts) -> Result<PathAndQuery, Refusal> {
    let mut codings = headers::items(&head.headers, header::TRANSFER_ENCODING);
    if !codings.all(|coding| coding.eq_ignore_ascii_case(b"chunked")) {
        return Err(Refusal::blocked(
            "A Transfer-Encoding other than chunked cannot be read.",
        ));
    }
    let target = match head.uri.path_and_query() {
        // `http://host?query` has an empty path.
        Some(target) if target.as_str().starts_with('?') => {
            format!("/{}", target.as_str()).parse().ok()
        }
        target => target.cloned(),
    };
    target
        .filter(|target| target.as_str().starts_with('/'))
        .ok_or_else(|| Refusal::blocked("The request's target is not a path."))
}

/// An offer to go on in HTTP/2 or in TLS changes nothing about the request, so it is just dropped.
pub(super) fn opens_websocket(head: &Parts) -> Result<bool, Refusal> {
    let mut offers = headers::items(&head.headers, header::UPGRADE);
    if offers.all(is_optional_upgrade) {
        return Ok(false);
    }
    let mut protocols = headers::items(&head.headers, header::UPGRADE);
    if head.method == Method::GET
        && head.version == Version::HTTP_11
        && protocols.all(|protocol| protocol.eq_ignore_ascii_case(b"websocket"))
    {
        return Ok(true);
    }
    Err(Refusal::blocked(
        "The only upgrade that the gate can read is to a WebSocket, on an HTTP/1.1 GET.",
    ))
}

fn is_optional_upgrade(protocol: &[u8]) -> bool {
    let name = protocol.split(|byte| *byte == b'/').next();
    let name = name.unwrap_or_default();
    [&b"h2c"[..], b"h2", b"HTTP", b"TLS"]
        .iter()
        .any(|known| name.eq_ignore_ascii_case(known))
}

/// Makes the headers those that the site will get. It runs before judging, so that the gate
/// judges what it sends.
pub(super) fn prepare(head: &mut Parts, body_bytes: u64) {
    let headers = &mut head.headers;
    let takes_trailers = headers::lists(headers, header::TE, "trailers");
    headers::remove_hop_by_hop(headers);
    headers.remove(headers::TEST_LABEL);
    // The gate has already taken the whole body, and cannot read compressed WebSocket messages.
    for name in [
        header::HOST,
        header::EXPECT,
        header::TRAILER,
        header::SEC_WEBSOCKET_EXTENSIONS,
    ] {
        headers.remove(name);
    }
    if takes_trailers {
        headers.insert(header::TE, HeaderValue::from_static("trailers"));
    }
    if body_bytes > 0
        || headers.contains_key(header::CONTENT_LENGTH)
        || matches!(head.method, Method::POST | Method::PUT | Method::PATCH)
    {
        headers.insert(header::CONTENT_LENGTH, body_bytes.into());
    }
    // HTTP/2 may split cookies over several lines, which HTTP/1.1 forbids.
    if headers.get_all(header::COOKIE).iter().nth(1).is_some() {
        let lines = headers.get_all(header::COOKIE).iter();
        let cookies: Vec<_> = lines.map(HeaderValue::as_bytes).collect();
        if let Ok(joined) = HeaderValue::from_bytes(&cookies.join(&b"; "[..])) {
            headers.insert(header::COOKIE, joined);
        }
    }
}
