//! The verdict on each operation, and on the request.

use std::cmp::Reverse;
use std::sync::Arc;

use super::candidates::{Candidates, Match, MatchStatus};
use super::reading::TooManyReadings;
use super::rule::Rule;
use super::{OperationVerdict, Policy, Snapshot, Verdict};
use crate::model::{Body, Inspection, Operation, Tier};

/// What decides the tier of one operation.
#[derive(Clone, Copy)]
enum Basis<'a> {
    Rule(&'a Rule),
    HeldWrite(&'a Rule),
    NeedsBody(&'a Rule),
    Fallback(Tier),
    TooManyReadings,
}

/// The lowest rank among the rules that count, and among those that need the body.
#[derive(Default)]
struct BestMatches {
    counts: Option<usize>,
    needs_body: Option<usize>,
}

impl Policy {
    pub fn judge(&self, inspection: &Inspection) -> Verdict {
        self.judge_with(inspection, None)
    }

    /// Holds what no rule names, whatever the rules' own fallback is.
    pub fn judge_asking(&self, inspection: &Inspection) -> Verdict {
        self.judge_with(inspection, Some(Tier::Irreversible))
    }

    fn judge_with(&self, inspection: &Inspection, fallback: Option<Tier>) -> Verdict {
        let operations = match inspection {
            Ok(operations) => operations,
            Err(refusal) => return blocked(refusal.to_string(), Vec::new()),
        };
        let bases: Vec<_> = operations
            .iter()
            .map(|op| self.basis(op, fallback))
            .collect();
        let verdicts = bases.iter().map(|basis| basis.verdict()).collect();
        // A rule that holds one operation says more than the fallback that holds another.
        let rank = |basis: &Basis| {
            let is_unnamed = matches!(basis, Basis::Fallback(Tier::Irreversible));
            (Reverse(basis.tier()), is_unnamed)
        };
        let strictest = (bases.iter().zip(operations)).min_by_key(|(basis, _)| rank(basis));
        let Some((&basis, operation)) = strictest else {
            return blocked("The request holds no operation to judge.".into(), verdicts);
        };
        // Dropping it would feign success for the rest, and sending it would leak what is dropped.
        if basis.tier() == Tier::Drop && bases.iter().any(|b| b.tier() != Tier::Drop) {
            let reason = "The request mixes operations to drop with operations to send.";
            return blocked(reason.into(), verdicts);
        }
        let summary = match basis {
            Basis::Rule(rule) | Basis::HeldWrite(rule) => {
                let summary = rule.summary.as_ref();
                summary.map(|summary| summary.fill(operation, &rule.matcher))
            }
            _ => None,
        };
        let OperationVerdict { tier, rule, .. } = basis.verdict();
        Verdict {
            tier,
            rule,
            reason: basis.reason(operation),
            summary,
            operations: verdicts,
        }
    }

    /// The snapshot of any rule that matches, not only of the one that decides. A save thus keeps
    /// its snapshot when a stricter rule holds it.
    pub fn snapshot_for(&self, operation: &Operation) -> Option<Arc<Snapshot>> {
        let candidates = Candidates::new(self, operation).ok()?;
        let plain = candidates.readings().next()?;
        candidates
            .matches(plain)
            .filter(|found| matches!(found.status, MatchStatus::Counts | MatchStatus::Escalates))
            .find_map(|found| found.rule.info.snapshot.clone())
    }

    fn basis(&self, operation: &Operation, fallback: Option<Tier>) -> Basis<'_> {
        let Ok(candidates) = Candidates::new(self, operation) else {
            return Basis::TooManyReadings;
        };
        let mut ordinary = BestMatches::default();
        let mut escalating = BestMatches::default();
        for reading in candidates.relevant_readings() {
            for found in candidates.matches(reading) {
                match found.rule.escalates {
                    true => escalating.add(&found),
                    false => ordinary.add(&found),
                }
            }
        }
        match ordinary.basis(&self.rules) {
            None => {
                Basis::Fallback(fallback.unwrap_or_else(|| self.fallbacks.at(&operation.origin)))
            }
            Some(Basis::Rule(rule)) if rule.tier == Tier::Write => {
                match escalating.basis(&self.rules) {
                    // The approver's answer can give a rule whose `body` allows the format.
                    Some(Basis::NeedsBody(stop))
                        if let Some(tier) = fallback
                            && stop.yields_to_body()
                            && operation.opaque.is_some() =>
                    {
                        Basis::Fallback(tier)
                    }
                    Some(escalated) => escalated,
                    None if self.settings.hold_writes => Basis::HeldWrite(rule),
                    None => Basis::Rule(rule),
                }
            }
            Some(basis) => basis,
        }
    }
}

impl BestMatches {
    fn add(&mut self, found: &Match) {
        let best = match found.status {
            MatchStatus::Counts | MatchStatus::Escalates => &mut self.counts,
            MatchStatus::NeedsBody => &mut self.needs_body,
            MatchStatus::Overridden | MatchStatus::NotPlain => return,
        };
        *best = Some(best.map_or(found.rank, |rank| rank.min(found.rank)));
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
            needs_form: rule.is_some_and(|rule| rule.needs_form),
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
