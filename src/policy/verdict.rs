//! What `policy` hands to the gate.

use std::sync::Arc;

use crate::model::Tier;

#[derive(Clone, Debug)]
pub(crate) struct Verdict {
    pub tier: Tier,
    /// The rule that decided; none when the fallback or a limit did.
    pub rule: Option<Arc<RuleInfo>>,
    /// Why it is stopped, as a sentence for the client. None when it passes.
    pub reason: Option<String>,
    /// The rule's summary, filled in with redacted values.
    pub summary: Option<String>,
    /// One for each operation, in order.
    pub operations: Vec<OperationVerdict>,
}

#[derive(Clone, Debug)]
pub(crate) struct OperationVerdict {
    pub tier: Tier,
    pub rule: Option<Arc<RuleInfo>>,
}

#[derive(Debug)]
pub(crate) struct RuleInfo {
    pub id: Arc<str>,
    /// `FILE:LINE`, or `builtin:PACK`.
    pub source: Arc<str>,
    pub category: Option<String>,
    pub impact: Option<String>,
    pub snapshot: Option<Arc<super::Snapshot>>,
}
