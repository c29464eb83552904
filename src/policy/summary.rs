//! A rule's `summary`, filled in from a request.

use super::matcher::{BadPattern, FieldKey, RequestMatcher};
use crate::model::{Field, Operation, cut};
use crate::redact;

const MAX_VALUE_CHARS: usize = 120;
const MAX_VALUES: usize = 3;
const MISSING: &str = "(none)";
/// For a match that cannot be quoted, such as one in a body that only some servers could read.
const UNKNOWN_MATCH: &str = "a word or field that the rule names";
const HINT: &str = "a summary takes {fields.NAME}, {query.NAME}, {method}, {host}, {path}, {path.N}, \
                    {operation}, {request}, {match} and {sql}; write {{ and }} for braces";

#[derive(Debug)]
pub(crate) struct Summary(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Text(String),
    Field(FieldKey),
    Query(FieldKey),
    Method,
    Host,
    Path,
    /// Counted from 1, or from the end if negative.
    Segment(isize),
    Operation,
    /// The method and the path, with the operation's name if it has one.
    Request,
    Match,
    Sql,
}

impl Summary {
    pub fn parse(template: &str) -> Result<Self, BadPattern> {
        let bad = |cause: String| BadPattern::new(cause, HINT);
        let mut pieces = Vec::new();
        let mut rest = template;
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            if let Some(after) = after.strip_prefix(brace) {
                pieces.push(Piece::Text(rest[..=at].to_owned()));
                rest = after;
                continue;
            }
            let (name, after) = (after.split_once('}').filter(|_| brace == "{"))
                .ok_or_else(|| bad(format!("a lone `{brace}`")))?;
            pieces.push(Piece::Text(rest[..at].to_owned()));
            pieces.push(match (name, name.split_once('.')) {
                ("method", _) => Piece::Method,
                ("host", _) => Piece::Host,
                ("path", _) => Piece::Path,
                ("operation", _) => Piece::Operation,
                ("request", _) => Piece::Request,
                ("match", _) => Piece::Match,
                ("sql", _) => Piece::Sql,
                (_, Some(("fields", key))) => Piece::Field(FieldKey::parse(key)?),
                (_, Some(("path", at))) if let Ok(at @ (..=-1 | 1..)) = at.parse() => {
                    Piece::Segment(at)
                }
                (_, Some(("query", key))) => Piece::Query(FieldKey::parse(key)?),
                _ => return Err(bad(format!("unknown placeholder `{{{name}}}`"))),
            });
            rest = after;
        }
        pieces.push(Piece::Text(rest.to_owned()));
        Ok(Self(pieces))
    }

    /// `matcher` is that of the summary's own rule.
    pub fn fill(&self, operation: &Operation, matcher: &RequestMatcher) -> String {
        let fill = |(piece, text): (&Piece, Option<String>)| match piece {
            Piece::Match => matcher.cause(operation).unwrap_or(UNKNOWN_MATCH.into()),
            _ => text.unwrap_or(MISSING.into()),
        };
        self.0
            .iter()
            .zip(self.pieces(operation))
            .map(fill)
            .collect()
    }

    /// None if a value is missing. Every value but the whole path goes through `escape`.
    pub fn fill_exactly(
        &self,
        operation: &Operation,
        escape: impl Fn(&str) -> String,
    ) -> Option<String> {
        let filled = self.0.iter().zip(self.pieces(operation));
        filled
            .map(|(piece, text)| {
                if matches!(piece, Piece::Text(_) | Piece::Path) {
                    text
                } else {
                    text.as_deref().map(&escape)
                }
            })
            .collect()
    }

    fn pieces<'a>(&'a self, operation: &'a Operation) -> impl Iterator<Item = Option<String>> + 'a {
        let body = operation.body.fields();
        let query = &operation.query;
        let fill = move |piece: &Piece| match piece {
            Piece::Text(text) => Some(text.clone()),
            Piece::Field(key) => values(key, body, query).or_else(|| values(key, query, body)),
            Piece::Query(key) => values(key, query, body),
            Piece::Method => Some(truncated(&operation.method)),
            Piece::Host => Some(operation.origin.authority()),
            Piece::Path => Some(truncated(&redact::path(&operation.path))),
            Piece::Segment(at) => {
                let path = redact::path(&operation.path);
                let mut segments = path.split('/').filter(|segment| !segment.is_empty());
                let segment = if *at > 0 {
                    segments.nth(at.unsigned_abs() - 1)
                } else {
                    segments.nth_back(at.unsigned_abs() - 1)
                };
                segment.map(|segment| {
                    truncated(&percent_encoding::percent_decode_str(segment).decode_utf8_lossy())
                })
            }
            Piece::Operation => operation.name.as_deref().map(truncated),
            Piece::Request => Some(request(operation)),
            Piece::Match => None,
            Piece::Sql => operation
                .code
                .as_ref()
                .map(|code| redact::text(&code.text).to_string()),
        };
        self.0.iter().map(fill)
    }
}

fn request(operation: &Operation) -> String {
    let method = truncated(&operation.method);
    let path = truncated(&redact::path(&operation.path));
    match operation.name.as_deref() {
        Some(name) => format!("{method} {path} ({})", truncated(name)),
        None => format!("{method} {path}"),
    }
}

/// Lists the values of a repeated key, so that a harmless first value cannot hide a second.
fn values(key: &FieldKey, among: &[Field], beside: &[Field]) -> Option<String> {
    let mut found = among.iter().filter(|f| !f.shadow && key.loosely_is(&f.key));
    let shown: Vec<_> = (found.by_ref().take(MAX_VALUES))
        .map(|field| truncated(&redact::field_value(field, among, beside)))
        .collect();
    match found.count() {
        0 if shown.is_empty() => None,
        0 => Some(shown.join(", ")),
        more => Some(format!("{} and {more} more", shown.join(", "))),
    }
}

fn truncated(text: &str) -> String {
    cut(text, MAX_VALUE_CHARS)
}
