//! Tells a 401 that is a step of signing in from one that ends a login. No I/O.

use base64::prelude::*;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, Response, StatusCode};

use super::logins::has_session;
use crate::model::headers;

/// Clients of these schemes must be challenged before they can sign, whatever cookies they have.
const HANDSHAKE_SCHEMES: [&str; 3] = ["Digest", "NTLM", "Negotiate"];
const KEY_WORDS: [&str; 5] = ["api-key", "api_key", "apikey", "token", "auth"];
/// The start of NTLM's first message, which names no user. Negotiate may wrap it.
const NTLM_GREETING: &[u8] = b"NTLMSSP\0\x01\0\0\0";

/// Whether the site asks for credentials that the request did not have, had only begun to give, or
/// signed with a Digest nonce that has expired.
pub(in crate::gate) fn asks_to_sign_in<B>(request: &HeaderMap, response: &Response<B>) -> bool {
    let challenges = response.headers();
    if response.status() != StatusCode::UNAUTHORIZED || !challenges.contains_key(WWW_AUTHENTICATE) {
        return false;
    }
    if request.contains_key(AUTHORIZATION) {
        return begins_ntlm(request) || has_stale_nonce(challenges);
    }
    let mut challenges = headers::items(challenges, WWW_AUTHENTICATE);
    challenges.any(needs_handshake) || !(has_session(request) || has_key(request))
}

fn has_key(request: &HeaderMap) -> bool {
    let mut names = request.keys().map(|name| name.as_str());
    names.any(|name| !name.contains("srf") && KEY_WORDS.iter().any(|word| name.contains(word)))
}

fn has_stale_nonce(challenges: &HeaderMap) -> bool {
    let says = |item| headers::lists(challenges, WWW_AUTHENTICATE, item);
    says("stale=true") || says("stale=\"true\"")
}

pub(in crate::gate) fn begins_ntlm(request: &HeaderMap) -> bool {
    let mut values = request.get_all(AUTHORIZATION).iter();
    let (Some(value), None) = (values.next(), values.next()) else {
        return false;
    };
    let Some((scheme, token)) = value.to_str().ok().and_then(|it| it.split_once(' ')) else {
        return false;
    };
    let is_greeting = |token: Vec<u8>| memchr::memmem::find(&token, NTLM_GREETING).is_some();
    needs_handshake(scheme.as_bytes()) && BASE64_STANDARD.decode(token).is_ok_and(is_greeting)
}

fn needs_handshake(challenge: &[u8]) -> bool {
    let scheme = challenge.split(|byte| *byte == b' ').next();
    let scheme = scheme.unwrap_or_default();
    HANDSHAKE_SCHEMES
        .iter()
        .any(|name| scheme.eq_ignore_ascii_case(name.as_bytes()))
}
