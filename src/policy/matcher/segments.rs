//! A pattern over text that a separator divides: a path, a host, a field key or an operation.

use super::{BadPattern, Case, Glob, rarest};

#[derive(Clone, Debug)]
pub(crate) struct Segments {
    separator: u8,
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
enum Part {
    One(Glob),
    AnyNumber,
}

impl Segments {
    pub fn parse(pattern: &str, separator: u8) -> Result<Self, BadPattern> {
        let parts = Pieces::new(pattern, separator)
            .map(|piece| match piece {
                "**" => Ok(Part::AnyNumber),
                _ => Glob::parse(piece).map(Part::One),
            })
            .collect::<Result<_, _>>();
        match parts {
            Ok(parts) => Ok(Self { separator, parts }),
            Err(_) if Glob::parse(pattern).is_ok() => Err(BadPattern::new(
                format!("braces or brackets span a `{}`", char::from(separator)),
                "give each alternative as an entry of its own in the list",
            )),
            Err(error) => Err(error),
        }
    }

    /// Also matches whatever lies under a match.
    pub fn or_below(mut self) -> Self {
        self.parts.push(Part::AnyNumber);
        self
    }

    /// Backtracks only to the latest `**`, so the work is at most parts times pieces.
    pub fn matches(&self, text: &str, case: Case) -> bool {
        let mut parts = &self.parts[..];
        let mut pieces = Pieces::new(text, self.separator);
        let mut retry = None;
        loop {
            match parts {
                [Part::AnyNumber] => return true,
                [Part::AnyNumber, Part::One(glob)] => {
                    return pieces.last().is_some_and(|last| glob.matches(last, case));
                }
                [Part::AnyNumber, rest @ ..] => {
                    retry = Some((rest, pieces.clone()));
                    parts = rest;
                    continue;
                }
                [Part::One(glob), rest @ ..] => match pieces.next() {
                    None => return false,
                    Some(piece) if glob.matches(piece, case) => {
                        parts = rest;
                        continue;
                    }
                    Some(_) => {}
                },
                [] if pieces.next().is_none() => return true,
                [] => {}
            }
            let Some((after, skipped)) = &mut retry else {
                return false;
            };
            skipped.next();
            parts = *after;
            pieces = skipped.clone();
        }
    }

    /// True only if this matches all that `other` does when compared in this `case`.
    pub fn covers(&self, other: &Self, case: Case) -> bool {
        // Whether the parts so far cover each prefix of `other`.
        let mut covered = vec![false; other.parts.len() + 1];
        covered[0] = true;
        for part in &self.parts {
            let mut next = vec![covered[0] && matches!(part, Part::AnyNumber)];
            for (at, theirs) in other.parts.iter().enumerate() {
                next.push(match (part, theirs) {
                    (Part::AnyNumber, _) => covered[at + 1] || next[at],
                    (Part::One(own), Part::One(theirs)) => covered[at] && own.covers(theirs, case),
                    (Part::One(_), Part::AnyNumber) => false,
                });
            }
            covered = next;
        }
        covered[other.parts.len()]
    }

    /// True only if no text matches both, letter for letter.
    pub fn excludes(&self, other: &Self) -> bool {
        let clash = |pair: (&Part, &Part)| match pair {
            (Part::One(own), Part::One(theirs)) => Some(own.excludes(theirs)),
            _ => None,
        };
        let own = self.parts.iter();
        let theirs = other.parts.iter();
        let is_fixed = |part| matches!(part, &Part::One(_));
        let are_fixed = own.clone().chain(theirs.clone()).all(is_fixed);
        let from_end = own.clone().rev().zip(theirs.clone().rev()).map_while(clash);
        let lengths_differ = are_fixed && own.len() != theirs.len();
        let from_start = own.zip(theirs).map_while(clash);
        lengths_differ || from_start.chain(from_end).any(|clashes| clashes)
    }

    /// For each literal segment, the texts that it allows. A matching text contains one of each.
    pub fn literals(&self) -> impl Iterator<Item = &[String]> {
        self.parts.iter().filter_map(|part| match part {
            Part::One(glob) => glob.literals(),
            Part::AnyNumber => None,
        })
    }

    /// A text that matches has one of these, once it has the separator on both sides.
    pub fn fragments(&self) -> Option<Vec<String>> {
        rarest(self.parts.iter().filter_map(|part| match part {
            Part::One(glob) => glob.fragments(self.separator.into()),
            Part::AnyNumber => None,
        }))
    }

    /// The word that this matches `text` by, looking from the end of both.
    pub fn word_in<'a>(&'a self, text: &'a str) -> Option<&'a str> {
        self.parts.iter().rev().find_map(|part| match part {
            Part::One(glob) => {
                (text.rsplit(char::from(self.separator))).find_map(|piece| glob.word_in(piece))
            }
            Part::AnyNumber => None,
        })
    }

    pub fn split(text: &str, separator: u8) -> impl Iterator<Item = &str> {
        Pieces::new(text, separator)
    }
}

/// Like `str::split`, but cheap to copy, and empty text has no pieces.
#[derive(Clone)]
struct Pieces<'a> {
    rest: Option<&'a str>,
    separator: u8,
}

impl<'a> Pieces<'a> {
    fn new(text: &'a str, separator: u8) -> Self {
        let rest = Some(text).filter(|text| !text.is_empty());
        Self { rest, separator }
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let rest = self.rest?;
        let end = rest.bytes().position(|byte| byte == self.separator);
        self.rest = end.map(|end| &rest[end + 1..]);
        Some(&rest[..end.unwrap_or(rest.len())])
    }

    fn last(self) -> Option<&'a str> {
        let rest = self.rest?;
        let start = rest.bytes().rposition(|byte| byte == self.separator);
        Some(&rest[start.map_or(0, |start| start + 1)..])
    }
}
