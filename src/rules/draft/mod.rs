//! Drafts a rule file for requests that no rule names.
//!
//! `propose` gives each rule its shape and its tier. This module finds the requests, merges those
//! of one shape, and names the rules.

pub(crate) mod blocked;
pub(crate) mod har;
pub(crate) mod openapi;
mod render;
mod yaml;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use heck::ToKebabCase;
use percent_encoding::percent_decode_str;

use super::endpoint::Endpoint;
use super::load::{LoadError, Loaded, load};
use super::propose::{Description, Guess, Pins, Shape, guess, guess_stricter};
use super::taught_file;
use super::teach::{IN_STORE, with_distinct_ids};
use crate::model::{BodyFormat, Operation, Served, Tier};
use crate::policy::matcher::{Case, PathPattern};
use crate::policy::{MatchStatus, Policy};
use crate::system::StateDir;

const MAX_ID_CHARS: usize = 60;

/// One kind of request.
struct Call {
    shape: Shape,
    example: Operation,
    description: Description,
}

struct DraftRule {
    id: String,
    call: Call,
    guess: Guess,
    /// The tier that the example gets all the same, by a rule that the draft leaves in force.
    overruled: Option<(Tier, String)>,
}

/// A rule file in the making, to be used beside the current rules.
pub(crate) struct Draft {
    sources: Vec<String>,
    current: Loaded,
    calls: BTreeMap<(Endpoint, Pins), (Call, Guess)>,
    /// Requests that the current rules pass, with their tiers. A drafted stop must not catch them.
    passing: BTreeMap<Endpoint, (Operation, Tier)>,
    /// Operations that no rule can name exactly, or without quoting what may be a secret.
    left_out: usize,
    /// Parts of the input that were skipped, each with its place and cause.
    skipped: Vec<String>,
}

impl Draft {
    /// The current rules are `sources`, the default pack and the taught ones, of which `stored`
    /// are those in the store.
    pub fn new(sources: &[String], state: &StateDir, stored: &str) -> Result<Self, LoadError> {
        let mut sources = sources.to_vec();
        sources.push("builtin:default".into());
        let taught = taught_file(state);
        sources.extend(taught.exists().then(|| taught.display().to_string()));
        let in_file = std::fs::read_to_string(&taught).unwrap_or_default();
        let texts = HashMap::from([(IN_STORE.into(), with_distinct_ids(stored, &in_file))]);
        sources.extend((!stored.is_empty()).then(|| IN_STORE.into()));
        Ok(Self {
            current: load(&sources, &texts)?,
            sources,
            calls: BTreeMap::new(),
            passing: BTreeMap::new(),
            left_out: 0,
            skipped: Vec::new(),
        })
    }

    pub fn left_out(&self) -> usize {
        self.left_out
    }

    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    pub fn rule_count(&self) -> usize {
        self.calls.len()
    }

    /// Takes an operation from traffic that no rule names. `is_whole` says that it has all of its
    /// fields, so that the rule can list them.
    fn add(&mut self, example: Operation, served: &Served, is_whole: bool) {
        let Ok(mut shape) = Shape::of(&example, served) else {
            self.left_out += 1;
            return;
        };
        let description = Description::default();
        let guess = guess(&shape, &example, &description, served);
        let has_content = match example.body_format() {
            Some(BodyFormat::Fields) => !example.body.fields().is_empty(),
            format => format.is_some(),
        };
        if is_whole
            && has_content
            && !guess.tier.stops()
            && shape.list_fields(&example, served).is_err()
        {
            self.left_out += 1;
            return;
        }
        let call = Call {
            shape,
            example,
            description,
        };
        self.keep(guess, call);
    }

    fn add_described(&mut self, call: Call) {
        let served = Served::default();
        let guess = match self.named(&call.example) {
            None => Some(guess(
                &call.shape,
                &call.example,
                &call.description,
                &served,
            )),
            Some(Tier::Read | Tier::Write) => guess_stricter(&call.example, &call.description),
            Some(_) => None,
        };
        if let Some(guess) = guess {
            self.keep(guess, call);
        }
    }

    /// The tier that a current rule gives the operation.
    fn named(&mut self, operation: &Operation) -> Option<Tier> {
        let verdict = self.current.policy.judge(&Ok(vec![operation.clone()]));
        let tier = verdict.rule.map(|_| verdict.tier)?;
        if !tier.stops()
            && operation.method != "GET"
            && let Ok(shape) = Shape::of(operation, &Served::default())
        {
            self.passing
                .insert(shape.endpoint, (operation.clone(), tier));
        }
        Some(tier)
    }

    /// Drafts a rule for `/items/search`, though it passes now, if a stop for `/items/*` is drafted.
    fn keep_passing(&mut self) {
        let stops = self.calls.values().filter(|(_, guess)| guess.tier.stops());
        let stops: Vec<_> = stops
            .map(|(call, _)| call.shape.endpoint.clone())
            .filter(|stop| stop.path.contains('*'))
            .filter_map(|stop| Some((PathPattern::parse(&stop.path).ok()?, stop)))
            .collect();
        for (endpoint, (example, tier)) in std::mem::take(&mut self.passing) {
            let is_caught = stops.iter().any(|(path, stop)| {
                (&stop.host, &stop.method) == (&endpoint.host, &endpoint.method)
                    && stop.path != endpoint.path
                    && path.matches(&example.path, Case::Exact, true)
            });
            if is_caught {
                let call = Call {
                    shape: Shape::at(endpoint),
                    example,
                    description: Description::default(),
                };
                self.keep(Guess::pass(tier, "The current rules pass it."), call);
            }
        }
    }

    /// Requests that share a rule get the strictest of their tiers.
    fn keep(&mut self, guess: Guess, call: Call) {
        let key = (call.shape.endpoint.clone(), call.shape.pins.clone());
        let (known, known_guess) = match self.calls.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert((call, guess));
                return;
            }
        };
        known.shape.widen(&call.shape);
        if known_guess.tier < guess.tier {
            *known_guess = guess;
            known.example = call.example;
            known.description = call.description;
        }
    }

    /// Returns the rule file, after trying each rule on its example.
    pub fn finish(mut self) -> Result<String, LoadError> {
        self.keep_passing();
        let current = self.current.policy.rules().iter();
        let mut taken: HashSet<_> = current.map(|rule| rule.info.id.to_string()).collect();
        let mut repeats = HashMap::<_, usize>::new();
        let mut rules = Vec::new();
        for (call, guess) in std::mem::take(&mut self.calls).into_values() {
            let stem = call.stem();
            let mut id = stem.clone();
            let count = repeats.entry(stem.clone()).or_insert(1);
            while !taken.insert(id.clone()) {
                *count += 1;
                id = format!("{stem}-{count}");
            }
            rules.push(DraftRule {
                id,
                call,
                guess,
                overruled: None,
            });
        }
        rules.sort_by_key(|rule| rule.guess.tier);
        make_exceptions(&self.load_with(&rules)?, &mut rules);
        let policy = self.load_with(&rules)?;
        for rule in &mut rules {
            let verdict = policy.judge(&Ok(vec![rule.call.example.clone()]));
            let other = verdict.rule.filter(|_| verdict.tier != rule.guess.tier);
            rule.overruled = other.map(|other| (verdict.tier, other.id.to_string()));
        }
        Ok(render::file(&rules))
    }

    /// The current rules together with the drafted ones.
    fn load_with(&self, rules: &[DraftRule]) -> Result<Policy, LoadError> {
        let name = "(draft)".to_owned();
        let mut files = self.current.files.clone();
        files.insert(name.clone().into(), render::file(rules));
        Ok(load(&[&self.sources[..], &[name]].concat(), &files)?.policy)
    }
}

/// Lets `/items/search` through a drafted stop for `/items/*`. Only the draft's own rules are ever
/// set aside, and only by a narrower one.
fn make_exceptions(policy: &Policy, rules: &mut [DraftRule]) {
    let breadths: HashMap<_, _> = (rules.iter())
        .map(|rule| (rule.id.clone(), rule.call.breadth()))
        .collect();
    for rule in rules {
        let readings = policy.explain(&rule.call.example);
        for found in readings.into_iter().take(1).flat_map(|plain| plain.matches) {
            let is_wider = (breadths.get(&*found.rule)).is_some_and(|b| *b > rule.call.breadth());
            if is_wider && found.tier > rule.guess.tier && found.status == MatchStatus::Counts {
                rule.call.shape.overrides.push(found.rule.to_string());
            }
        }
    }
}

impl Call {
    fn breadth(&self) -> usize {
        let Shape { endpoint, pins, .. } = &self.shape;
        let takes_any_action = endpoint.operation.is_none() && pins.is_empty();
        endpoint.path.matches('*').count() + usize::from(takes_any_action)
    }

    fn stem(&self) -> String {
        let Endpoint { method, path, .. } = &self.shape.endpoint;
        let name = match self
            .shape
            .endpoint
            .operation
            .clone()
            .or(self.shape.action())
        {
            Some(name) => name,
            None if !self.description.id.is_empty() => self.description.id.clone(),
            None => format!("{method} {path}"),
        };
        let words = percent_decode_str(&name)
            .decode_utf8_lossy()
            .to_kebab_case();
        let stem: String = words.chars().take(MAX_ID_CHARS).collect();
        match stem.floor_char_boundary(3 * MAX_ID_CHARS) {
            0 => "rule".into(),
            end => stem[..end].into(),
        }
    }
}
