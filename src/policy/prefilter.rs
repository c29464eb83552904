//! Rules out most rules with one search of an operation's path and one of its keys.
//!
//! The index needs a whole segment to file a rule under, and a list of words or a glob has none.
//! But each has a few fragments of text, one of which must be in whatever it matches.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use fixedbitset::FixedBitSet;

use super::matcher::{Segments, rarest};
use super::reading::Readings;
use super::rule::Rule;
use crate::model::{Body, Operation};

const USUAL_BYTES: usize = 128;

#[derive(Debug)]
pub(super) struct Prefilter {
    paths: Finder,
    keys: Finder,
}

/// Finds which rules have one of their fragments in some texts.
#[derive(Debug)]
struct Finder {
    fragments: Option<AhoCorasick>,
    /// For each fragment, the positions of the rules that have it.
    rules: Vec<Vec<usize>>,
    /// The rules that have no fragments, and so may match anything.
    open: FixedBitSet,
    separator: char,
}

impl Prefilter {
    pub fn new(rules: &[Rule]) -> Self {
        let of_paths = |Rule { matcher, .. }: &Rule| {
            let each: Option<Vec<_>> = matcher.path_spellings().map(Segments::fragments).collect();
            each.filter(|each| !each.is_empty()).map(|it| it.concat())
        };
        let of_keys = |Rule { matcher, .. }: &Rule| {
            let conditions = matcher.query.iter().chain(&matcher.fields);
            let needed = conditions.filter(|condition| condition.needs_key());
            rarest(needed.filter_map(|condition| condition.key.segments().fragments()))
        };
        Self {
            paths: Finder::new(rules.iter().map(of_paths), '/'),
            keys: Finder::new(rules.iter().map(of_keys), '.'),
        }
    }

    /// Removes from `ranks` rules that cannot match on any reading.
    pub fn narrow(&self, ranks: &mut FixedBitSet, operation: &Operation, readings: &Readings) {
        let paths = readings.paths.iter().map(|path| &*path.text);
        self.paths.narrow(ranks, paths);
        // Any other body may have keys that are not among its fields.
        if matches!(operation.body, Body::Empty | Body::Fields(_))
            && operation.patch.is_none()
            && operation.opaque.is_none()
        {
            let fields = operation.query.iter().chain(operation.body.fields());
            self.keys.narrow(ranks, fields.map(|field| &*field.key));
        }
    }
}

impl Finder {
    fn new(of_rules: impl ExactSizeIterator<Item = Option<Vec<String>>>, separator: char) -> Self {
        let mut by_fragment = HashMap::<_, Vec<_>>::new();
        let mut open = FixedBitSet::with_capacity(of_rules.len());
        for (rank, fragments) in of_rules.enumerate() {
            open.set(rank, fragments.is_none());
            for fragment in fragments.into_iter().flatten().filter(|it| it.is_ascii()) {
                by_fragment.entry(fragment).or_default().push(rank);
            }
        }
        let (fragments, rules): (Vec<_>, _) = by_fragment.into_iter().unzip();
        let fragments = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .prefilter(false)
            .build(fragments);
        Self {
            fragments: fragments.ok(),
            rules,
            open,
            separator,
        }
    }

    fn narrow<'a>(&self, ranks: &mut FixedBitSet, texts: impl Iterator<Item = &'a str>) {
        let mut joined = String::with_capacity(USUAL_BYTES);
        joined.push(self.separator);
        for text in texts {
            joined.push_str(text);
            joined.push(self.separator);
        }
        // Patterns ignore accents and blanks around a key, which a plain search cannot.
        let is_plain = joined.bytes().all(|byte| byte.is_ascii_graphic());
        let Some(fragments) = self.fragments.as_ref().filter(|_| is_plain) else {
            return;
        };
        joined.make_ascii_lowercase();
        let mut found: Vec<_> = (fragments.find_overlapping_iter(&joined))
            .map(|found| found.pattern().as_usize())
            .collect();
        found.sort_unstable();
        found.dedup();
        let mut possible = self.open.clone();
        possible.extend(found.into_iter().flat_map(|at| &self.rules[at]).copied());
        ranks.intersect_with(&possible);
    }
}
