//! The operations of a REST service that a method, path and query select.

use std::borrow::Cow;

use crate::model::Operation;

pub(super) struct Route {
    pub operation: &'static str,
    method: &'static str,
    /// Literals, `*` for one segment and `**` for several.
    path: Vec<&'static str>,
    /// What else the request must have: `key`, `key=value`, `key=*` or `@header`.
    conditions: Vec<&'static str>,
}

/// One way to read a request.
pub(super) struct Call<'a> {
    pub request: &'a Operation,
    pub method: &'a str,
    pub path: &'a [Cow<'a, str>],
    pub with_shadows: bool,
}

impl Route {
    pub fn parse(line: &'static str) -> Option<Self> {
        let mut words = line.split(' ');
        Some(Self {
            operation: words.next()?,
            method: words.next()?,
            path: words.next()?.split('/').filter(|s| !s.is_empty()).collect(),
            conditions: words.collect(),
        })
    }

    pub fn matches(&self, call: &Call) -> bool {
        self.method == call.method
            && path_matches(&self.path, call.path)
            && self.conditions.iter().all(|condition| call.has(condition))
    }

    /// Whether a server prefers this route to another that matches the same call. Of `?acl` and
    /// `?policy` neither is preferred, so both count.
    pub fn outranks(&self, other: &Self) -> bool {
        let covers = other
            .conditions
            .iter()
            .all(|condition| self.conditions.contains(condition));
        covers
            && (self.specificity(), self.conditions.len())
                > (other.specificity(), other.conditions.len())
    }

    fn specificity(&self) -> Vec<u8> {
        let rank = |segment: &&str| match *segment {
            "**" => 0,
            "*" => 1,
            _ => 2,
        };
        self.path.iter().map(rank).collect()
    }
}

impl Call<'_> {
    fn has(&self, condition: &str) -> bool {
        let counts = |shadow: bool| self.with_shadows || !shadow;
        let mut query = self.request.query.iter().filter(|f| counts(f.shadow));
        if let Some(header) = condition.strip_prefix('@') {
            // A presigned URL carries its headers in the query.
            return self.request.headers.contains_key(header)
                || query.any(|field| field.name.eq_ignore_ascii_case(header));
        }
        match condition.split_once('=') {
            None => query.any(|field| field.name == condition),
            Some((key, "*")) => query.any(|field| field.name == key && !field.value.is_empty()),
            Some((key, value)) => query.any(|field| field.name == key && field.value == value),
        }
    }
}

/// A path's decoded segments.
pub(super) fn segments(path: &str, has_bucket: bool) -> Vec<Cow<'_, str>> {
    let decode = |segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy();
    let bucket = has_bucket.then_some("bucket");
    let own = path.strip_prefix('/').unwrap_or(path).split_terminator('/');
    bucket.into_iter().chain(own).map(decode).collect()
}

/// The path with its dot segments resolved, or None if it has none.
pub(super) fn without_dots<'a>(
    path: &[Cow<'a, str>],
    has_bucket: bool,
) -> Option<Vec<Cow<'a, str>>> {
    let mut kept = Vec::new();
    for segment in path {
        match &**segment {
            ".." if kept.len() > usize::from(has_bucket) => drop(kept.pop()),
            "." | ".." => {}
            _ => kept.push(segment.clone()),
        }
    }
    (kept.len() < path.len()).then_some(kept)
}

/// A route has at most one `**`, so what follows it fixes how much it matches.
fn path_matches(pattern: &[&str], path: &[Cow<str>]) -> bool {
    match (pattern, path) {
        ([], []) => true,
        (["**", rest @ ..], _) => {
            path.len() > rest.len() && path_matches(rest, &path[path.len() - rest.len()..])
        }
        (["*", rest @ ..], [first, others @ ..]) => !first.is_empty() && path_matches(rest, others),
        ([literal, rest @ ..], [first, others @ ..]) => {
            literal == first && path_matches(rest, others)
        }
        _ => false,
    }
}
