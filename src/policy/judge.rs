//! The verdict on each operation, and on the request.

use std::cmp::Reverse;
use std::sync::Arc;

use super::reading::TooManyReadings;
use super::rule::{Fit, Rule};
use super::standing::{Candidates, Standing};
use super::{OperationVerdict, Policy, Snapshot, Verdict};
use crate::model::{Body, Inspection, Operation, Tier};

#[derive(Clone, Copy)]
enum Basis<'a> {
    Rule(&'a Rule),
    HeldWrite(&'a Rule),
    NeedsBody(&'a Rule),
    Fallback(Tier),
    TooManyReadings,
}

/// The first, by precedence, of the rules that count and of those that need the body.
#[derive(Default)]
struct Leaders {
    counts: Option<usize>,
    needs_body: Option<usize>,
}

impl Policy {
    pub fn judge(&self, inspection: &Inspection) -> Verdict {
        let operations = match inspection {
            Ok(operations) => operations,
            Err(refusal) => return blocked(refusal.to_string(), Vec::new()),
        };
        let bases: Vec<_> = operations.iter().map(|op| self.basis(op)).collect();
        let each = bases.iter().map(|basis| basis.verdict()).collect();
        let strictest = (bases.iter().zip(operations)).min_by_key(|(g, _)| Reverse(g.tier()));
        let Some((&basis, operation)) = strictest else {
            return blocked("The request holds no operation to judge.".into(), each);
        };
        // Dropping it would feign success for the rest, and sending it would leak what is dropped.
        if basis.tier() == Tier::Drop && bases.iter().any(|g| g.tier() != Tier::Drop) {
            let reason = "The request mixes operations to drop with operations to send.";
            return blocked(reason.into(), each);
        }
        let summary = match basis {
            Basis::Rule(rule) | Basis::HeldWrite(rule) => rule.summary.as_ref(),
            _ => None,
        };
        let OperationVerdict { tier, rule } = basis.verdict();
        Verdict {
            tier,
            rule,
            reason: basis.reason(operation),
            summary: summary.map(|summary| summary.fill(operation)),
            operations: each,
        }
    }

    /// Of any rule that matches, so that a save keeps its snapshot where a stricter rule holds it.
    pub fn snapshot_for(&self, operation: &Operation) -> Option<Arc<Snapshot>> {
        let candidates = Candidates::new(self, operation).ok()?;
        let mut standings = candidates.standings(candidates.readings_that_matter().next()?);
        standings.find_map(|(at, standing)| {
            self.rules[at]
                .info
                .snapshot
                .clone()
                .filter(|_| matches!(standing, Standing::Counts))
        })
    }

    pub(crate) fn names(&self, operation: &Operation) -> bool {
        matches!(self.basis(operation), Basis::Rule(_))
    }

    /// Also if that cannot be told, as when it depends on a body that cannot be read.
    pub fn may_name(&self, operation: &Operation) -> bool {
        !matches!(self.basis(operation), Basis::Fallback(_))
    }

    /// As `may_name`, with the conditions read as narrowly as those of a passing rule.
    pub fn may_name_narrowly(&self, operation: &Operation) -> bool {
        Candidates::new(self, operation).is_ok_and(|candidates| {
            (candidates.rules()).any(|rule| rule.narrow_fit(operation) != Fit::No)
        })
    }

    fn basis(&self, operation: &Operation) -> Basis<'_> {
        let Ok(candidates) = Candidates::new(self, operation) else {
            return Basis::TooManyReadings;
        };
        let (mut ordinary, mut escalating) = (Leaders::default(), Leaders::default());
        for reading in candidates.readings_that_matter() {
            for (at, standing) in candidates.standings(reading) {
                match self.rules[at].escalates {
                    true => escalating.note(at, &standing),
                    false => ordinary.note(at, &standing),
                }
            }
        }
        match ordinary.basis(&self.rules) {
            None => Basis::Fallback(self.fallbacks.at(&operation.origin)),
            Some(Basis::Rule(rule)) if rule.tier == Tier::Write => escalating
                .basis(&self.rules)
                .unwrap_or(match self.hold_writes {
                    true => Basis::HeldWrite(rule),
                    false => Basis::Rule(rule),
                }),
            Some(basis) => basis,
        }
    }
}

impl Leaders {
    fn note(&mut self, at: usize, standing: &Standing) {
        let leader = match standing {
            Standing::Counts => &mut self.counts,
            Standing::NeedsBody => &mut self.needs_body,
            Standing::OverriddenBy(_) | Standing::NotPlain => return,
        };
        *leader = Some(leader.map_or(at, |first| first.min(at)));
    }

    fn basis<'a>(&self, rules: &'a [Rule]) -> Option<Basis<'a>> {
        match (self.counts.map(|at| &rules[at]), self.needs_body) {
            (Some(rule), _) if rule.tier == Tier::Block => Some(Basis::Rule(rule)),
            (_, Some(at)) => Some(Basis::NeedsBody(&rules[at])),
            (rule, None) => rule.map(Basis::Rule),
        }
    }
}

impl Basis<'_> {
    fn tier(self) -> Tier {
        match self {
            Self::Rule(rule) => rule.tier,
            Self::HeldWrite(_) => Tier::Irreversible,
            Self::Fallback(tier) => tier,
            Self::NeedsBody(_) | Self::TooManyReadings => Tier::Block,
        }
    }

    fn verdict(self) -> OperationVerdict {
        let rule = match self {
            Self::Rule(rule) | Self::HeldWrite(rule) | Self::NeedsBody(rule) => Some(rule),
            Self::Fallback(_) | Self::TooManyReadings => None,
        };
        OperationVerdict {
            tier: self.tier(),
            rule: rule.map(|rule| rule.info.clone()),
        }
    }

    fn reason(self, operation: &Operation) -> Option<String> {
        Some(match self {
            Self::Rule(rule) => match rule.tier {
                Tier::Block => format!("Rule `{}` blocks this request.", rule.info.id),
                Tier::Irreversible => format!(
                    "Rule `{}` holds this request until a person approves it.",
                    rule.info.id
                ),
                _ => return None,
            },
            Self::HeldWrite(rule) => format!(
                "Rule `{}` makes this a write, and `hold_writes` holds every write until a person approves it.",
                rule.info.id
            ),
            Self::NeedsBody(rule) => format!(
                "Rule `{}` needs the fields of the body, which cannot be read: {}.",
                rule.info.id,
                match &operation.body {
                    Body::Unreadable(why) => why.trim_end_matches('.'),
                    _ => "it is a file",
                }
            ),
            Self::Fallback(Tier::Block) => "No rule matches this request, so it is blocked.".into(),
            Self::Fallback(_) => {
                "No rule matches this request, so it is held until a person approves it.".into()
            }
            Self::TooManyReadings => TooManyReadings.to_string(),
        })
    }
}

fn blocked(reason: String, operations: Vec<OperationVerdict>) -> Verdict {
    Verdict {
        tier: Tier::Block,
        rule: None,
        reason: Some(reason),
        summary: None,
        operations,
    }
}
