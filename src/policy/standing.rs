//! Where each rule stands on each reading of one operation.

use std::sync::Arc;

use super::matcher::Case;
use super::reading::{Readings, TooManyReadings};
use super::rule::{Fit, Rule};
use super::shape::Shape;
use super::{Policy, RuleInfo};
use crate::model::{Operation, Tier};

#[derive(Clone, Debug)]
pub(crate) enum Standing {
    Counts,
    /// All else matches, and the body that it asks about cannot be read.
    NeedsBody,
    OverriddenBy(Arc<RuleInfo>),
    /// A passing rule, on a reading other than the plain one.
    NotPlain,
}

#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    method: &'a str,
    path: &'a str,
    /// The path with its format suffix, if this reading has dropped one.
    with_suffix: Option<&'a str>,
    case: Case,
    plain: bool,
}

/// One reading of an operation, for `rules explain`.
pub(crate) struct Explanation {
    pub method: String,
    pub path: String,
    pub plain: bool,
    pub any_case: bool,
    pub matches: Vec<Match>,
}

pub(crate) struct Match {
    pub rule: Arc<RuleInfo>,
    pub tier: Tier,
    pub escalates: bool,
    pub standing: Standing,
}

/// The rules that match on some reading, each with its position in the policy.
pub(crate) struct Candidates<'a> {
    readings: Readings<'a>,
    entrants: Vec<(usize, &'a Rule, Fit)>,
    /// The entrants whose `overrides` count.
    overriders: Vec<&'a Rule>,
}

impl<'a> Candidates<'a> {
    pub fn new(policy: &'a Policy, operation: &'a Operation) -> Result<Self, TooManyReadings> {
        let readings = Readings::of(operation)?;
        let shape = Shape::of(operation, &readings);
        let in_shape = |at: usize| shape.may_satisfy(policy.shapes[at]);
        let entrants: Vec<_> = (policy
            .index
            .candidates(operation, &readings, in_shape)
            .into_iter())
        .map(|at| (at, &policy.rules[at]))
        .filter(|(_, rule)| {
            readings
                .methods
                .iter()
                .any(|method| rule.takes_method(method))
                && (readings.paths.iter()).any(|p| rule.takes_path(&p.text, Case::Folded, false))
        })
        .map(|(at, rule)| (at, rule, rule.fit(operation)))
        .filter(|(.., fit)| *fit != Fit::No)
        .collect();
        let overriders = (entrants.iter())
            .filter(|(_, rule, fit)| rule.may_override(*fit, operation))
            .map(|(_, rule, _)| *rule)
            .collect();
        Ok(Self {
            readings,
            entrants,
            overriders,
        })
    }

    pub fn rules(&self) -> impl Iterator<Item = &'a Rule> {
        self.entrants.iter().map(|(_, rule, _)| *rule)
    }

    /// Readings other than the first, plain one matter only to a stopping rule.
    pub fn readings_that_matter(&self) -> impl Iterator<Item = Reading<'_>> {
        let any_stop = self.entrants.iter().any(|(_, rule, _)| rule.tier.stops());
        self.readings().take(if any_stop { usize::MAX } else { 1 })
    }

    fn readings(&self) -> impl Iterator<Item = Reading<'_>> {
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

    pub fn standings(&self, reading: Reading) -> impl Iterator<Item = (usize, Standing)> {
        let takes = move |rule: &Rule, path| {
            rule.takes_method(reading.method) && rule.takes_path(path, reading.case, reading.plain)
        };
        (self.entrants.iter())
            .filter(move |(_, rule, _)| takes(rule, reading.path))
            // A rule that matches with the suffix too is settled on that reading. Otherwise an
            // exception for `/status.json` could never set aside a stop for `/**`.
            .filter(move |(_, rule, _)| !reading.with_suffix.is_some_and(|path| takes(rule, path)))
            .map(move |&(at, rule, fit)| {
                let overrider = (self.overriders.iter())
                    .find(|other| other.overrides(rule) && takes(other, reading.path));
                let standing = match overrider {
                    Some(other) => Standing::OverriddenBy(other.info.clone()),
                    None if !reading.plain && !rule.tier.stops() => Standing::NotPlain,
                    None if fit == Fit::Unknown => Standing::NeedsBody,
                    None => Standing::Counts,
                };
                (at, standing)
            })
    }
}

impl Policy {
    /// Every reading of the operation, the plain one first. Empty if it has too many.
    pub fn explain(&self, operation: &Operation) -> Vec<Explanation> {
        let Ok(candidates) = Candidates::new(self, operation) else {
            return Vec::new();
        };
        let describe = |(at, standing): (usize, _)| Match {
            rule: self.rules[at].info.clone(),
            tier: self.rules[at].tier,
            escalates: self.rules[at].escalates,
            standing,
        };
        let explain = |reading: Reading| Explanation {
            method: reading.method.to_owned(),
            path: reading.path.to_owned(),
            plain: reading.plain,
            any_case: reading.case == Case::Folded,
            matches: candidates.standings(reading).map(describe).collect(),
        };
        candidates.readings().map(explain).collect()
    }
}
