//! How a request is judged, in the form that `rules explain` and `rules classify` print.

use serde::Serialize;

use crate::model::{Inspection, Tier};
use crate::policy::explain::ReadingReport;
use crate::policy::{Policy, Verdict};

#[derive(Serialize)]
pub(crate) struct Report<'a> {
    #[serde(flatten)]
    pub verdict: VerdictReport<'a>,
    pub operations: Vec<OperationReport<'a>>,
}

#[derive(Serialize)]
pub(crate) struct VerdictReport<'a> {
    pub tier: Tier,
    pub rule: Option<&'a str>,
    pub source: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub summary: Option<&'a str>,
    pub category: Option<&'a str>,
    pub impact: Option<&'a str>,
}

#[derive(Serialize)]
pub(crate) struct OperationReport<'a> {
    pub method: &'a str,
    pub url: String,
    pub name: Option<&'a str>,
    pub tier: Tier,
    pub rule: Option<&'a str>,
    pub readings: Vec<ReadingReport>,
}

impl<'a> Report<'a> {
    pub fn new(policy: &Policy, inspection: &'a Inspection, verdict: &'a Verdict) -> Self {
        let judged = inspection.iter().flatten().zip(&verdict.operations);
        let operations = judged.map(|(operation, verdict)| OperationReport {
            method: &operation.method,
            url: format!("{}{}", operation.origin, operation.path),
            name: operation.name.as_deref(),
            tier: verdict.tier,
            rule: verdict.rule.as_ref().map(|rule| &*rule.id),
            readings: policy.explain(operation),
        });
        Self {
            verdict: verdict.into(),
            operations: operations.collect(),
        }
    }
}

impl<'a> From<&'a Verdict> for VerdictReport<'a> {
    fn from(verdict: &'a Verdict) -> Self {
        let rule = verdict.rule.as_deref();
        Self {
            tier: verdict.tier,
            rule: rule.map(|rule| &*rule.id),
            source: rule.map(|rule| &*rule.source),
            reason: verdict.reason.as_deref(),
            summary: verdict.summary.as_deref(),
            category: rule.and_then(|rule| rule.category.as_deref()),
            impact: rule.and_then(|rule| rule.impact.as_deref()),
        }
    }
}
