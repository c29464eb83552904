//! Tries the rules on each reading of one operation.

use fixedbitset::FixedBitSet;
use serde::Serialize;

use super::Policy;
use super::matcher::{Case, MatchResult, Mode};
use super::reading::{Readings, TooManyReadings};
use super::rule::Rule;
use crate::model::{Body, Operation};

/// What becomes of a rule whose method and path match a reading.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MatchStatus {
    Counts,
    /// It counts if the operation would otherwise be a write.
    Escalates,
    /// All else matches, and the body that it asks about cannot be read.
    NeedsBody,
    Overridden,
    /// A passing rule, on a reading other than the plain one.
    NotPlain,
}

pub(super) struct Match<'a> {
    /// The rule's position in the order of precedence.
    pub rank: usize,
    pub rule: &'a Rule,
    pub status: MatchStatus,
    pub overridden_by: Option<&'a Rule>,
}

/// One combination of a method, a path and a way to compare letter case.
#[derive(Clone, Copy)]
pub(super) struct Reading<'a> {
    pub method: &'a str,
    pub path: &'a str,
    /// The path with its format suffix, if this reading has dropped one.
    with_suffix: Option<&'a str>,
    pub case: Case,
    pub plain: bool,
}

/// The rules that match an operation on some reading.
pub(super) struct Candidates<'a> {
    readings: Readings<'a>,
    rules: Vec<(usize, &'a Rule, MatchResult)>,
    /// Those of them whose `overrides` take effect.
    overriders: Vec<&'a Rule>,
}

impl<'a> Candidates<'a> {
    pub fn new(policy: &'a Policy, operation: &'a Operation) -> Result<Self, TooManyReadings> {
        let readings = Readings::of(operation)?;
        let mut rules = Vec::new();
        let mut overriders = Vec::new();
        let ranks = policy.index.candidates(operation, &readings);
        let opened = opened(policy, &ranks, operation, &readings);
        for rank in ranks.ones() {
            let rule = &policy.rules[rank];
            let evaluate = |mode| rule.matcher.evaluate(operation, &readings, mode);
            let mut result = evaluate(rule.mode());
            if let Some(opened) = &opened
                && rule.built_in
                && rule.tier.stops()
                && (result == MatchResult::No
                    || result == MatchResult::Unknown && rule.yields_to_body())
            {
                result = rule.matcher.evaluate(opened, &readings, Mode::Wide);
            }
            if result != MatchResult::No {
                rules.push((rank, rule, result));
            }
            // An override can let a request pass, so even a stopping rule must match narrowly.
            if result == MatchResult::Yes
                && !rule.overrides.is_empty()
                && (!rule.tier.stops() || evaluate(Mode::Narrow) == MatchResult::Yes)
            {
                overriders.push(rule);
            }
        }
        let names_it = |rule: &Rule| !rule.last_resort && !rule.escalates;
        if rules.iter().any(|(_, rule, _)| names_it(rule)) {
            rules.retain(|(_, rule, _)| !rule.last_resort);
        }
        Ok(Self {
            readings,
            rules,
            overriders,
        })
    }

    /// Readings other than the first, plain one matter only to a stopping rule.
    pub fn relevant_readings(&self) -> impl Iterator<Item = Reading<'_>> {
        let any_stop = self.rules.iter().any(|(_, rule, _)| rule.tier.stops());
        self.readings().take(if any_stop { usize::MAX } else { 1 })
    }

    pub fn readings(&self) -> impl Iterator<Item = Reading<'_>> {
        let Readings { methods, paths } = &self.readings;
        methods.iter().enumerate().flat_map(move |(m, method)| {
            paths.iter().enumerate().flat_map(move |(p, path)| {
                [Case::Exact, Case::Folded].map(|case| Reading {
                    method,
                    path: &path.text,
                    with_suffix: path.stem_of.map(|at| &*paths[at].text),
                    case,
                    plain: m == 0 && p == 0 && case == Case::Exact,
                })
            })
        })
    }

    /// In order of precedence.
    pub fn matches(&self, reading: Reading) -> impl Iterator<Item = Match<'a>> {
        let accepts = move |rule: &Rule, path| {
            rule.matcher.matches_method(reading.method)
                && rule.matcher.matches_path(path, reading.case, reading.plain)
        };
        self.rules.iter().filter_map(move |&(rank, rule, result)| {
            // A rule that also matches the path with its suffix is decided on that reading.
            // Otherwise an exception for `/status.json` could never override a stop for `/**`.
            if !accepts(rule, reading.path)
                || reading.with_suffix.is_some_and(|path| accepts(rule, path))
            {
                return None;
            }
            let mut overriders = self.overriders.iter().copied();
            let overridden_by =
                overriders.find(|other| other.overrides(rule) && accepts(other, reading.path));
            let status = match overridden_by {
                Some(_) => MatchStatus::Overridden,
                None if !reading.plain && !rule.tier.stops() => MatchStatus::NotPlain,
                None if result == MatchResult::Unknown => MatchStatus::NeedsBody,
                None if rule.escalates => MatchStatus::Escalates,
                None => MatchStatus::Counts,
            };
            Some(Match {
                rank,
                rule,
                status,
                overridden_by,
            })
        })
    }
}

/// The operation with the elements of its XML as its fields, or with no fields if its body is text
/// or binary. None unless a passing rule allows that format in its `body`.
fn opened(
    policy: &Policy,
    ranks: &FixedBitSet,
    operation: &Operation,
    readings: &Readings,
) -> Option<Operation> {
    let opaque = operation.opaque.as_ref()?;
    let allows_format = |rule: &Rule| {
        let matcher = &rule.matcher;
        !rule.tier.stops()
            && matcher.body.contains(&opaque.format)
            && matcher.matches_method(&readings.methods[0])
            && matcher.matches_path(&readings.paths[0].text, Case::Exact, true)
            && matcher.evaluate(operation, readings, Mode::Narrow) == MatchResult::Yes
    };
    let is_allowed = ranks.ones().any(|rank| allows_format(&policy.rules[rank]));
    is_allowed.then(|| Operation {
        body: match opaque.fields.is_empty() {
            true => Body::File,
            false => Body::Fields(opaque.fields.clone()),
        },
        ..operation.clone()
    })
}
