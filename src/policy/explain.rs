//! Lists the rules that match each reading of an operation, for `rules explain`.

use std::sync::Arc;

use serde::Serialize;

use super::candidates::{Candidates, Match, Reading};
use super::matcher::Case;
use super::{MatchStatus, Policy};
use crate::model::{Operation, Tier};

#[derive(Serialize)]
pub(crate) struct ReadingReport {
    pub method: String,
    pub path: String,
    pub plain: bool,
    pub any_case: bool,
    pub matches: Vec<MatchReport>,
}

#[derive(Serialize)]
pub(crate) struct MatchReport {
    pub rule: Arc<str>,
    pub source: Arc<str>,
    pub tier: Tier,
    #[serde(rename = "standing")]
    pub status: MatchStatus,
    pub overridden_by: Option<Arc<str>>,
}

impl Policy {
    /// The plain reading comes first. Empty if the operation has too many readings.
    pub fn explain(&self, operation: &Operation) -> Vec<ReadingReport> {
        let Ok(candidates) = Candidates::new(self, operation) else {
            return Vec::new();
        };
        let report_match = |found: Match| MatchReport {
            rule: found.rule.info.id.clone(),
            source: found.rule.info.source.clone(),
            tier: found.rule.tier,
            status: found.status,
            overridden_by: found.overridden_by.map(|other| other.info.id.clone()),
        };
        let report = |reading: Reading| ReadingReport {
            method: reading.method.to_owned(),
            path: reading.path.to_owned(),
            plain: reading.plain,
            any_case: reading.case == Case::Folded,
            matches: candidates.matches(reading).map(report_match).collect(),
        };
        let mut reports: Vec<_> = candidates.readings().map(report).collect();
        // Each reading is followed by its case-insensitive form. Keep that only if it finds more.
        reports.dedup_by(|folded, exact| {
            let is_known = |found: &MatchReport| exact.matches.iter().any(|m| m.rule == found.rule);
            folded.any_case && folded.matches.iter().all(is_known)
        });
        reports
    }
}
