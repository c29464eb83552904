//! Which segments of a path name a record, and what a `*` in their place may stand for.
//!
//! An id is known by its look. A name, such as a slug, is known by the links that the site served:
//! it has siblings, or pages of its own.

use std::collections::HashSet;
use std::sync::LazyLock;

use heck::ToSnakeCase;
use percent_encoding::percent_decode_str;
use regex::Regex;

use super::{keys, pins};
use crate::model::{Body, Operation};
use crate::policy::matcher::WildcardTest;
use crate::policy::reading::{inner, plain};
use crate::rules::endpoint::{is_id, split_format};
use crate::rules::words;

const ID: &str = "id";
pub(super) const NAME: &str = "name";
/// The choices of a rule's `wildcards`.
pub(in crate::rules) const WILDCARD_KINDS: [(&str, WildcardTest); 2] =
    [(ID, may_be_id), (NAME, may_be_name)];

const MAX_LINKS: usize = 20_000;
/// As in `/{owner}/{repository}`.
const MAX_NAMES_IN_A_ROW: usize = 2;
const SCRIPT_SUFFIXES: [&str; 7] = [".php", ".asp", ".aspx", ".ashx", ".cgi", ".jsp", ".do"];

fn may_be_id(segment: &str) -> bool {
    let is_long = segment.len() >= 8 && segment.contains(|c: char| c.is_ascii_digit());
    let is_address = segment.contains('@') || segment.contains("%40");
    match is_id(segment) {
        true => is_plain(segment) && (is_address || !words("dangerous").matches(segment)),
        false => (is_long || is_numbered(segment)) && may_be_name(segment),
    }
}

fn may_be_name(segment: &str) -> bool {
    if is_id(segment) {
        return may_be_id(segment);
    }
    let verbs = words("verb");
    // A longer run of words is a title, which may well start with a verb.
    let is_short = segment.to_snake_case().split('_').count() <= 3;
    let is_action = is_short && (verbs.starts(segment) || verbs.ends(segment));
    segment.contains(char::is_alphanumeric)
        && is_plain(segment)
        && !is_action
        && !words("rare-verb").is(segment)
        && !words("dangerous").matches(segment)
        && !words("reserved-route").is(segment)
        && !SCRIPT_SUFFIXES.iter().any(|end| segment.ends_with(end))
}

/// No server finds a further route in it, as in `a%2Fb`, `a;b` or `a:undelete`.
fn is_plain(segment: &str) -> bool {
    let text = percent_decode_str(segment).decode_utf8_lossy();
    let mut after_colons = text.split(':').skip(1);
    !text.contains(['/', '\\', ';'])
        && !after_colons.any(|rest| rest.starts_with(char::is_lowercase))
}

/// A ticket's key such as `OPS-17`, or a number with its title, as in `17-first-post`.
fn is_numbered(segment: &str) -> bool {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([A-Z][A-Z0-9]+-[0-9]+$|[0-9]+-[^0-9])").expect("a valid pattern")
    });
    NUMBERED.is_match(segment)
}

/// Whether a person, and not the site's programmer, seems to have chosen it.
fn is_unusual(segment: &str) -> bool {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(v[0-9][a-z0-9.]*|[0-9.-]+)$").expect("a valid pattern"));
    segment.chars().nth(1).is_some()
        && !VERSION.is_match(segment)
        && !words("route").is(segment)
        && !words("collection").is(segment)
        && may_be_name(segment)
}

fn is_collection(segment: &str) -> bool {
    let is_plural = segment.len() > 3 && segment.ends_with('s') && !segment.ends_with("ss");
    (is_plural || words("collection").is(segment)) && !words("action-route").is(segment)
}

/// Puts a `*` for each name in `pattern`, which has one for each id already. Returns their kinds.
pub(super) fn widen(
    pattern: &mut String,
    operation: &Operation,
    links: &[String],
) -> Vec<&'static str> {
    let path = plain(&operation.path);
    let own = segments(&path);
    let mut patterns: Vec<_> = inner(pattern).split('/').map(str::to_owned).collect();
    let links = links.iter().take(MAX_LINKS);
    let links = links.map(|link| plain(link.split(['?', '#']).next().unwrap_or_default()));
    let links: Vec<_> = links.collect();
    let mut walk = Walk {
        own: &own,
        replaces: matches!(&*operation.method, "PUT" | "PATCH"),
        has_content: keys::sent(operation).any(|field| !pins::is_incidental(field))
            || !matches!(operation.body, Body::Empty | Body::Fields(_)),
        kinds: Vec::new(),
        links: links.iter().map(|link| segments(link)).collect(),
    };
    for (segment, stem) in patterns.iter_mut().zip(&own) {
        let is_wildcard = segment.starts_with('*');
        let kind = if (is_wildcard || is_numbered(stem)) && may_be_id(stem) {
            Some(ID)
        } else {
            (is_wildcard || walk.is_at_name()).then_some(NAME)
        };
        if kind.is_some() && !is_wildcard {
            *segment = format!("*{}", split_format(segment).1);
        }
        walk.step(kind);
    }
    *pattern = format!("/{}", patterns.join("/"));
    walk.kinds.into_iter().flatten().collect()
}

fn segments(path: &str) -> Vec<&str> {
    let segments = inner(path).split('/');
    segments.map(|segment| split_format(segment).0).collect()
}

/// Goes along a request's path, with the links that have had the same shape so far.
struct Walk<'a> {
    own: &'a [&'a str],
    /// The method replaces what the path names, so the path ends in a record.
    replaces: bool,
    /// It sends more than a token, so its fields tell it from another action.
    has_content: bool,
    /// For each segment behind, the kind of its wildcard if it got one.
    kinds: Vec<Option<&'static str>>,
    links: Vec<Vec<&'a str>>,
}

impl<'a> Walk<'a> {
    fn step(&mut self, kind: Option<&'static str>) {
        let at = self.kinds.len();
        let own = self.own[at];
        self.links.retain(|link| {
            link.get(at).is_some_and(|&theirs| match kind {
                _ if theirs == own => true,
                Some(ID) => may_be_id(theirs),
                Some(_) => is_unusual(theirs),
                None => false,
            })
        });
        self.kinds.push(kind);
    }

    /// The different segments that links have at a position, among those with `prefix`.
    fn values(&self, at: usize, prefix: &[&str]) -> HashSet<&'a str> {
        let below = self.links.iter().filter(|link| link.starts_with(prefix));
        below.filter_map(|link| link.get(at).copied()).collect()
    }

    fn is_at_name(&self) -> bool {
        let at = self.kinds.len();
        let own = self.own[at];
        let next = self.own.get(at + 1).copied();
        let names_before = self.kinds.iter().rev().take_while(|k| **k == Some(NAME));
        if !may_be_name(own) || names_before.count() >= MAX_NAMES_IN_A_ROW {
            return false;
        }
        // Nothing else would tell `POST /recipes/soup` from a verb that no list has.
        if next.is_none() && !self.replaces && !self.has_content {
            return false;
        }
        let mut siblings = self.values(at, &[]);
        siblings.remove(own);
        let names = siblings.iter().filter(|other| is_unusual(other)).count();
        let is_among_names = 2 * names > siblings.len();
        // A repository may be called `docs`, which only its siblings reveal.
        let is_candidate = is_unusual(own) || is_among_names && names >= 2 && own.len() > 1;
        if !is_candidate || self.recurs() {
            return false;
        }
        let mut pages = self.values(at + 1, &self.own[..=at]);
        pages.retain(|page| Some(*page) != next);
        // What is followed by an id, or by `new`, is a kind of record and not a record.
        let is_kind = next.is_some_and(|next| is_id(next) || words("resource").is(next))
            || next.is_some_and(|next| words("verb").is(next))
                && self.own.get(at + 2).is_some_and(|after| is_id(after));

        let Some(&parent) = self.own[..at].last() else {
            return names > 0 && next.is_some() && !is_kind;
        };
        match self.kinds[at - 1] {
            // A title that only decorates an id is the one thing under that id.
            Some(ID) => {
                let beside = self.values(at, &self.own[..at]);
                let is_alone = beside
                    .iter()
                    .all(|other| *other == own || !is_unusual(other));
                names > 0 && is_alone && next.is_some() && !is_kind
            }
            None if is_collection(parent) => {
                let is_linked = self.links.iter().any(|link| link[..] == self.own[..=at]);
                let has_id_next = next.is_some_and(is_id);
                match next.is_some() || self.replaces {
                    _ if is_kind => has_id_next && names > 0 && words("collection").is(parent),
                    true => names > 0 || is_linked || !pages.is_empty(),
                    // The end of a POST is where a verb would be, and a verb has no pages.
                    false => {
                        !pages.is_empty()
                            || is_among_names && names >= 2 && words("collection").is(parent)
                    }
                }
            }
            None if words("action-route").is(parent) => false,
            _ if is_kind => false,
            _ if next.is_none() => names > 0 && pages.len() >= 2,
            _ => names > 0 || pages.len() >= 3,
        }
    }

    /// A word that links have under several records, as `issues` is, belongs to the route.
    fn recurs(&self) -> bool {
        let at = self.kinds.len();
        let follows_record = self.kinds.last().is_some_and(Option::is_some);
        let is_elsewhere =
            |link: &Vec<&str>| link.get(at) == Some(&self.own[at]) && link[..at] != self.own[..at];
        follows_record && self.links.iter().any(is_elsewhere)
    }
}
