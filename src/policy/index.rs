//! Finds the few rules that could match, however many there are.
//!
//! A rule is indexed under the rarest words (host labels, path segments or parts of an operation's
//! name) that a matching request must contain. A crowded entry is indexed again by other words,
//! which separates a hundred paths on each of a hundred hosts.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use fixedbitset::FixedBitSet;

use super::HostPattern;
use super::matcher::{RequestMatcher, Segments, fold};
use super::prefilter::Prefilter;
use super::reading::{PathReading, Readings, inner};
use super::rule::Rule;
use crate::model::Operation;

const MAX_DEPTH: usize = 3;
/// Trying this many rules costs about as much as looking further.
const FEW: usize = 2;
/// A rule with more patterns is in many entries, and indexing it again in each would multiply them.
const MAX_REINDEXED_PATTERNS: usize = 32;

/// All other methods share one more set of `Index::by_method`.
const METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"];

const HOST: u8 = b'.';
const PATH: u8 = b'/';
const NAME: u8 = b':';

/// The hash of a word, folded, and of its kind. A collision only adds a rule to try.
type Word = u64;
type ByWord<T> = HashMap<Word, T, BuildHasherDefault<Prehashed>>;

/// A matching request contains one of these words.
type Choice = Vec<Word>;
/// A matching request satisfies every choice of a pattern, and one pattern of a key.
type Pattern = Vec<Choice>;
type Key = Vec<Pattern>;

/// Each set has the positions of rules.
#[derive(Debug)]
pub(crate) struct Index {
    root: Node,
    /// The rules that have no word to be indexed under. The other sets rule out most of them.
    wordless: FixedBitSet,
    by_method: [FixedBitSet; METHODS.len() + 1],
    need_name: FixedBitSet,
    need_fields: FixedBitSet,
    prefilter: Prefilter,
}

#[derive(Debug, Default)]
struct Node {
    /// The rules to try, whatever other words the request has.
    always: Vec<usize>,
    children: ByWord<Node>,
}

impl Index {
    pub fn new(rules: &[Rule]) -> Self {
        let keys: Vec<_> = rules.iter().map(|rule| keys(&rule.matcher)).collect();
        let mut root = Node::build((0..rules.len()).collect(), &keys, MAX_DEPTH);
        let set_of = |has: &dyn Fn(&RequestMatcher) -> bool| {
            let ranks = (0..rules.len()).filter(|at| has(&rules[*at].matcher));
            ranks.collect::<FixedBitSet>()
        };
        let takes = |matcher: &RequestMatcher, slot| {
            let mut slots = matcher.methods.iter().map(|method| method_slot(method));
            matcher.methods.is_empty() || slots.any(|own| own == slot)
        };
        let mut wordless = FixedBitSet::with_capacity(rules.len());
        wordless.extend(std::mem::take(&mut root.always));
        Self {
            root,
            wordless,
            by_method: std::array::from_fn(|slot| set_of(&|matcher| takes(matcher, slot))),
            need_name: set_of(&|matcher| matcher.operations.is_some()),
            need_fields: set_of(&RequestMatcher::needs_fields),
            prefilter: Prefilter::new(rules),
        }
    }

    /// The positions of the rules that could match on some reading.
    pub fn candidates(&self, operation: &Operation, readings: &Readings) -> FixedBitSet {
        let name = operation.name.as_deref();
        let mut found = self.by_words(&operation.origin.host, &readings.paths, name);
        let mut with_method = FixedBitSet::new();
        for method in &readings.methods {
            with_method.union_with(&self.by_method[method_slot(method)]);
        }
        found.intersect_with(&with_method);
        if name.is_none() {
            found.difference_with(&self.need_name);
        }
        if !operation.may_have_fields() {
            found.difference_with(&self.need_fields);
        }
        self.prefilter.narrow(&mut found, operation, readings);
        found
    }

    /// Like `candidates`, for any method and any fields.
    pub(super) fn by_words(
        &self,
        host: &str,
        paths: &[PathReading],
        name: Option<&str>,
    ) -> FixedBitSet {
        let mut found = self.wordless.clone();
        let words = request_words(host, paths, name);
        self.root.collect(&words, &mut found);
        found
    }
}

impl Node {
    fn build(members: Vec<usize>, keys: &[Vec<Key>], depth: usize) -> Self {
        let patterns = |member: &usize| keys[*member].iter().map(Vec::len).sum::<usize>();
        let (members, always): (Vec<_>, _) = (members.into_iter())
            .partition(|member| depth == MAX_DEPTH || patterns(member) <= MAX_REINDEXED_PATTERNS);
        let mut node = Self {
            always,
            ..Self::default()
        };
        if depth == 0 || members.len() <= FEW {
            node.always.extend(members);
            return node;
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
                _ => node.always.push(member),
            }
        }
        let reindex = |(word, members)| (word, Self::build(members, keys, depth - 1));
        node.children = entries.into_iter().map(reindex).collect();
        node
    }

    fn collect(&self, present: &[Word], found: &mut FixedBitSet) {
        found.extend(self.always.iter().copied());
        if !self.children.is_empty() {
            for entry in present.iter().filter_map(|word| self.children.get(word)) {
                entry.collect(present, found);
            }
        }
    }
}

fn request_words(host: &str, paths: &[PathReading], name: Option<&str>) -> Vec<Word> {
    let mut found = Vec::with_capacity(16);
    found.extend(words(host, HOST));
    found.extend(words(name.unwrap_or_default(), NAME));
    for path in paths {
        found.extend(words(inner(&path.text), PATH));
    }
    distinct(found)
}

fn method_slot(method: &str) -> usize {
    let position = METHODS.iter().position(|known| *known == method);
    position.unwrap_or(METHODS.len())
}

/// The words to index a key under, and how many rules share the commonest of them. None if one of
/// its patterns has no literal segment.
fn rarest(key: &Key, counts: &ByWord<usize>) -> Option<(usize, Vec<Word>)> {
    let mut worst = 0;
    let mut words = Vec::new();
    for pattern in key {
        let count = |choice: &Choice| choice.iter().filter_map(|w| counts.get(w)).max().copied();
        let choice = pattern.iter().min_by_key(|choice| count(choice))?;
        worst = worst.max(count(choice)?);
        words.extend(choice);
    }
    Some((worst, words))
}

fn keys(matcher: &RequestMatcher) -> Vec<Key> {
    let host = |host: &HostPattern| pattern(host.labels(), HOST);
    let paths = matcher.path_spellings();
    let mut keys: Vec<Key> = vec![
        paths.map(|path| pattern(path, PATH)).collect(),
        matcher.hosts.iter().map(host).collect(),
    ];
    keys.extend(
        matcher
            .scope
            .bounds()
            .map(|hosts| hosts.map(host).collect()),
    );
    if let Some(names) = &matcher.operations {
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
