//! Finds the few rules that could match, however many there are.
//!
//! A rule is filed under the rarest words (host labels, path segments or parts of an operation's
//! name) that a match must hold. A crowded entry is filed again by other words, which separates
//! a hundred paths on each of a hundred hosts.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::HostPattern;
use super::matcher::{PathPattern, Segments, fold};
use super::reading::{Readings, inner};
use super::rule::Rule;
use crate::model::Operation;

const MAX_DEPTH: usize = 3;
/// Trying this many rules costs about as much as looking further.
const FEW: usize = 2;
/// A rule with more patterns is in many entries, and filing it again in each would multiply them.
const MAX_REFILED_PATTERNS: usize = 32;

const HOST: u8 = b'.';
const PATH: u8 = b'/';
const NAME: u8 = b':';

/// The hash of a word, folded, and of its kind. A collision only adds a rule to try.
type Word = u64;
type ByWord<T> = HashMap<Word, T, BuildHasherDefault<Prehashed>>;

/// A match holds one of these words.
type Choice = Vec<Word>;
/// A match satisfies every choice of a pattern, and one pattern of a key.
type Pattern = Vec<Choice>;
type Key = Vec<Pattern>;

#[derive(Debug, Default)]
pub(crate) struct Index {
    always: Vec<usize>,
    filed: ByWord<Index>,
}

impl Index {
    pub fn new(rules: &[Rule]) -> Self {
        let keys: Vec<_> = rules.iter().map(keys).collect();
        Self::build((0..rules.len()).collect(), &keys, MAX_DEPTH)
    }

    fn build(members: Vec<usize>, keys: &[Vec<Key>], depth: usize) -> Self {
        let patterns = |member: &usize| keys[*member].iter().map(Vec::len).sum::<usize>();
        let (members, always): (Vec<_>, _) = (members.into_iter())
            .partition(|member| depth == MAX_DEPTH || patterns(member) <= MAX_REFILED_PATTERNS);
        let mut index = Self {
            always,
            ..Self::default()
        };
        if depth == 0 || members.len() <= FEW {
            index.always.extend(members);
            return index;
        }
        let mut counts = ByWord::<usize>::default();
        for &member in &members {
            let words = keys[member].iter().flatten().flatten().flatten();
            for word in distinct(words.copied().collect()) {
                *counts.entry(word).or_default() += 1;
            }
        }
        let mut entries = ByWord::<Vec<usize>>::default();
        for &member in &members {
            let rarest = keys[member].iter().filter_map(|key| rarest(key, &counts));
            match rarest.min_by_key(|(count, words)| (*count, words.len())) {
                // Below the top, a word that every member has is the one that led here.
                Some((count, words)) if depth == MAX_DEPTH || count < members.len() => {
                    for word in distinct(words) {
                        entries.entry(word).or_default().push(member);
                    }
                }
                _ => index.always.push(member),
            }
        }
        let refile = |(word, members)| (word, Self::build(members, keys, depth - 1));
        index.filed = entries.into_iter().map(refile).collect();
        index
    }

    /// Positions in the rule list, ascending, of those that are `wanted`.
    pub fn candidates(
        &self,
        operation: &Operation,
        readings: &Readings,
        wanted: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let mut present = Vec::with_capacity(16);
        present.extend(words(&operation.origin.host, HOST));
        present.extend(words(operation.name.as_deref().unwrap_or_default(), NAME));
        for path in &readings.paths {
            present.extend(words(inner(&path.text), PATH));
        }
        let mut found = Vec::with_capacity(64);
        self.collect(&distinct(present), &wanted, &mut found);
        distinct(found)
    }

    fn collect(&self, present: &[Word], wanted: &impl Fn(usize) -> bool, found: &mut Vec<usize>) {
        found.extend(self.always.iter().filter(|at| wanted(**at)));
        if !self.filed.is_empty() {
            for entry in present.iter().filter_map(|word| self.filed.get(word)) {
                entry.collect(present, wanted, found);
            }
        }
    }
}

/// The words to file a key under, and how many rules share the commonest of them. None if one of
/// its patterns has no literal segment.
fn rarest(key: &Key, counts: &ByWord<usize>) -> Option<(usize, Vec<Word>)> {
    let (mut worst, mut words) = (0, Vec::new());
    for pattern in key {
        let count = |choice: &Choice| choice.iter().filter_map(|w| counts.get(w)).max().copied();
        let choice = pattern.iter().min_by_key(|choice| count(choice))?;
        worst = worst.max(count(choice)?);
        words.extend(choice);
    }
    Some((worst, words))
}

fn keys(rule: &Rule) -> Vec<Key> {
    let host = |host: &HostPattern| pattern(host.labels(), HOST);
    let paths = rule.paths.iter().flat_map(PathPattern::spellings);
    let mut keys: Vec<Key> = vec![
        paths.map(|path| pattern(path, PATH)).collect(),
        rule.hosts.iter().map(host).collect(),
    ];
    keys.extend(rule.reach.bounds().map(|hosts| hosts.map(host).collect()));
    if let Some(names) = &rule.operations {
        let plain = |name| words(name, NAME).map(|word| vec![word]).collect();
        let globs = names.globs().iter().map(|glob| pattern(glob, NAME));
        keys.push(names.plain().map(plain).chain(globs).collect());
    }
    keys.retain(|key| !key.is_empty());
    keys
}

fn pattern(segments: &Segments, kind: u8) -> Pattern {
    let choice = |texts: &[String]| texts.iter().map(|text| word(text, kind)).collect();
    segments.literals().map(choice).collect()
}

fn words(text: &str, kind: u8) -> impl Iterator<Item = Word> {
    Segments::split(text, kind).map(move |piece| word(piece, kind))
}

/// FNV-1a. Only rule files add to the tables, so traffic cannot crowd them.
fn word(text: &str, kind: u8) -> Word {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    fold(text)
        .bytes()
        .fold(mix(0xcbf2_9ce4_8422_2325, kind), mix)
}

fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}

#[derive(Default)]
struct Prehashed(u64);

impl Hasher for Prehashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = (bytes.iter()).fold(self.0, |hash, byte| hash.rotate_left(8) ^ u64::from(*byte));
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = word;
    }

    fn finish(&self) -> u64 {
        // The table sorts by the top bits, which FNV mixes poorly for short words.
        self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}
