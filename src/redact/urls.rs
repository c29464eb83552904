//! URLs and request targets. All that is not secret keeps its spelling, so these work on the text
//! and not on a parsed URL.

use std::borrow::Cow;
use std::cell::LazyCell;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::edits::Edits;
use super::graphql::{self, SecretVariables};
use super::labels::{self, Scope};
use super::{free_text, names, paths, shapes};

/// How many URLs deep, and how many layers of percent-encoding, a value is followed.
const MAX_NESTING: usize = 4;

const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'&')
    .add(b'+')
    .add(b'<')
    .add(b'>');

/// A request's path and query.
pub(crate) fn target(path_and_query: &str) -> Cow<'_, str> {
    let mut edits = Edits::of(path_and_query);
    scrub_target(path_and_query, 0, &mut edits);
    edits.finish()
}

/// An absolute or relative URL.
pub(crate) fn url(url: &str) -> Cow<'_, str> {
    nested_url(url, 0)
}

pub(super) fn nested_url(url: &str, depth: usize) -> Cow<'_, str> {
    let mut edits = Edits::of(url);
    let mut rest = url;
    if let Some((scheme, after)) = url.split_once("//")
        && !scheme.contains(['/', '?', '#'])
    {
        let (userinfo, after) = split_userinfo(after);
        edits.mask(userinfo);
        rest = &after[authority_end(after)..];
    }
    scrub_target(rest, depth, &mut edits);
    edits.finish()
}

fn authority_end(text: &str) -> usize {
    text.find(['/', '?', '#']).unwrap_or(text.len())
}

fn split_userinfo(text: &str) -> (&str, &str) {
    let authority = &text[..authority_end(text)];
    // In `postgres://app:pa/ss@db` the password was pasted without escapes.
    let has_bad_port = !authority.contains(['@', '['])
        && authority
            .split_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let searched = if has_bad_port { text } else { authority };
    text.split_at(searched.rfind('@').unwrap_or(0))
}

fn scrub_target(target: &str, depth: usize, edits: &mut Edits) {
    for (index, part) in target.splitn(2, '#').enumerate() {
        let (path, query) = match part.split_once('?') {
            // A fragment is a route or, as in OAuth, a query.
            _ if index > 0 && !part.starts_with(['/', '!']) => ("", part),
            Some(halves) => halves,
            None => (part, ""),
        };
        edits.replace_part(path, &paths::path(path));
        if !query.is_empty() {
            scrub_query(query, depth, edits);
        }
    }
}

fn scrub_query(query: &str, depth: usize, edits: &mut Edits) {
    let pairs = || {
        let pairs = query.split('&');
        pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")))
    };
    let scope = LazyCell::new(|| {
        pairs()
            .filter_map(|(name, value)| Scope::of_label(&decode(name), &decode(value)))
            .max()
    });
    let documents = LazyCell::new(|| {
        let sources = pairs().filter(|(name, _)| graphql::names_document(&decode(name)));
        sources.map(|(_, value)| decode(value)).collect::<Vec<_>>()
    });
    let variables = LazyCell::new(|| SecretVariables::of(documents.iter().map(|text| &**text)));
    for (name, value) in pairs() {
        let decoded_name = decode(name);
        if value.trim_matches('=').is_empty() && shapes::is_bare_token(&decoded_name) {
            edits.mask(name);
        } else {
            scrub_component(name, &decoded_name, depth, edits);
        }
        let decoded_value = decode(value);
        if names::is_secret_in_url(&decoded_name)
            || labels::is_labelled_secret(&decoded_name, || *scope)
            || value.split(';').skip(1).any(is_secret_pair)
            // With the document in the body, the URL does not show which variables are secrets.
            || graphql::holds_variables(&decoded_name)
                && (documents.is_empty() || variables.has_field(&decoded_name))
        {
            edits.mask(value);
        } else if graphql::holds_variables(&decoded_name)
            && let Some(rest) = variables.mask_in_json(&decoded_value)
        {
            let scrubbed = free_text::nested_text(&rest, depth + 1);
            edits.replace_part(value, &utf8_percent_encode(&scrubbed, ESCAPED).to_string());
        } else {
            scrub_component(value, &decoded_value, depth, edits);
        }
    }
}

fn is_secret_pair(pair: &str) -> bool {
    pair.split_once('=')
        .is_some_and(|(name, _)| names::is_secret_in_url(&decode(name)))
}

fn scrub_component(raw: &str, decoded: &str, depth: usize, edits: &mut Edits) {
    if shapes::is_short_word(decoded) {
        return;
    }
    if depth >= MAX_NESTING {
        return edits.mask(raw);
    }
    match free_text::nested_text(decoded, depth + 1) {
        Cow::Borrowed(_) => {}
        // Decoding again may have cut a nested secret in two, at an `&` or a space of its own.
        Cow::Owned(_) if raw.contains("%25") => edits.mask(raw),
        Cow::Owned(scrubbed) => {
            let encoded = utf8_percent_encode(&scrubbed, ESCAPED).to_string();
            edits.replace_part(raw, &encoded);
        }
    }
}

fn decode(component: &str) -> Cow<'_, str> {
    if !component.contains(['%', '+']) {
        return component.into();
    }
    let mut text = component.replace('+', " ");
    for _ in 0..MAX_NESTING {
        match percent_decode_str(&text).decode_utf8_lossy() {
            Cow::Owned(decoded) => text = decoded,
            Cow::Borrowed(_) => break,
        }
    }
    text.into()
}
