//! `password: "x"`, `SECRET=x` and `<token>x</token>` inside free text.

use std::borrow::Cow;
use std::cell::LazyCell;

use super::edits::Edits;
use super::graphql::SecretVariables;
use super::labels::{self, Scope};
use super::{MASK, names};

const MAX_NAME_CHARS: usize = 64;
const QUOTES: [char; 3] = ['"', '\'', '`'];

pub(super) fn scrub(text: &str) -> Cow<'_, str> {
    if text.is_ascii() && memchr::memchr3(b':', b'=', b'>', text.as_bytes()).is_none() {
        return text.into();
    }
    let variables = SecretVariables::of([text]);
    let scope = LazyCell::new(|| Scope::of_labels_in(text));
    let is_secret = |name: &str| {
        names::is_secret(name) || variables.has(name) || labels::is_labelled_secret(name, || *scope)
    };
    let mut edits = Edits::of(text);
    let mut done = 0;
    for (at, separator) in text.match_indices([':', '=', '：', '>']) {
        if at < done {
            continue;
        }
        let (prefix, name) = split_last_name(&text[done..at]);
        let starts_line =
            prefix.trim_end_matches(' ').ends_with('\n') || done == 0 && prefix.is_empty();
        let follows_colon = text[..done].ends_with(':');
        done = at + separator.len();
        let is_pair = match separator {
            ">" => prefix.ends_with('<'),
            // `$p: String` only declares a GraphQL variable.
            ":" if prefix.ends_with('$') && !names::is_secret(name) => false,
            // Not a field of an ARN, nor a host and its port.
            ":" => !(prefix.ends_with('/') || prefix.is_empty() && follows_colon),
            _ => true,
        };
        if !is_pair || !(is_secret(name) || is_spaced_key(prefix, name)) {
            continue;
        }
        let rest = text[done..].trim_start_matches([' ', '\t', '=', '>']);
        let header = name.to_ascii_lowercase();
        let (skipped, length) = if separator == ">" {
            (0, rest.find("</").unwrap_or(rest.len()))
        } else {
            let whole_line = header.ends_with("cookie") || header.ends_with("authorization");
            let is_prose = text[at..].starts_with(": ") && opens_clause(rest);
            if is_prose && !whole_line && !starts_line {
                continue;
            }
            value_span(rest, whole_line || starts_line)
        };
        let start = text.len() - rest.len() + skipped;
        done = start + length;
        edits.replace(start..done, MASK);
    }
    edits.finish()
}

/// Whether words such as `don't delete it` follow. Of a value within a line only the first word is
/// masked, and one as common as these hides nothing.
fn opens_clause(rest: &str) -> bool {
    let start = &rest[..rest.floor_char_boundary(MAX_NAME_CHARS)];
    start
        .split_once(' ')
        .is_some_and(|(word, _)| names::Kind::OpensClause.has(&word.to_lowercase()))
}

/// Whether the name is two words, as in `API key: x`.
fn is_spaced_key(prefix: &str, name: &str) -> bool {
    let kind = split_last_name(prefix).1;
    name.eq_ignore_ascii_case("key")
        && ["api", "access", "secret", "private"]
            .iter()
            .any(|secret| kind.eq_ignore_ascii_case(secret))
}

/// Splits off the name that `text` ends with, without any quotes around it.
fn split_last_name(text: &str) -> (&str, &str) {
    let text = text.trim_end_matches([' ', '\t', '"', '\'', '\\', ']']);
    let letters = text.char_indices().rev().take(MAX_NAME_CHARS);
    let name = letters.take_while(|&(_, c)| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'));
    text.split_at(name.last().map_or(text.len(), |(start, _)| start))
}

/// Where the value at the start of `rest` begins, and its length.
fn value_span(rest: &str, whole_line: bool) -> (usize, usize) {
    let until = |text: &str, end: Option<usize>| end.unwrap_or(text.len());
    if let Some(inner) = rest.strip_prefix("\\\"") {
        return (2, until(inner, closing_quote(inner, "\\\"")));
    }
    if let Some(inner) = rest.strip_prefix(QUOTES) {
        return (1, until(inner, closing_quote(inner, &rest[..1])));
    }
    let end = if rest.starts_with(['{', '[', '|']) && !rest.starts_with(MASK) {
        // The end of a structure or a block is uncertain, so all the rest is masked.
        None
    } else if whole_line {
        rest.find(['\r', '\n'])
    } else {
        rest.find(|c: char| c.is_whitespace() || matches!(c, '&' | '"' | '，' | '。'))
    };
    (0, until(rest, end))
}

fn closing_quote(text: &str, quote: &str) -> Option<usize> {
    let mut found = text.match_indices(quote).map(|(at, _)| at);
    found.find(|&at| !text[..at].ends_with('\\'))
}
