//! What `policy` hands to the gate.

use std::sync::Arc;

use super::reading::Readings;
use crate::model::{Operation, Tier};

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
    /// Its rule passes it only if the gate has the served form to compare it with.
    pub needs_form: bool,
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

impl RuleInfo {
    pub fn is_built_in(&self) -> bool {
        self.source.starts_with("builtin:")
    }
}

impl Verdict {
    /// The position of the operation that gave the request its tier and its rule.
    pub fn deciding_operation(&self) -> Option<usize> {
        let rule = self.rule.as_ref().map(Arc::as_ptr);
        let decides = |each: &OperationVerdict| {
            each.tier == self.tier && each.rule.as_ref().map(Arc::as_ptr) == rule
        };
        self.operations.iter().position(decides)
    }

    /// Whether only the fallback blocks the request. That is not so for a path with too many
    /// readings, since a rule might block one of them.
    pub fn is_unnamed(&self, operations: &[Operation]) -> bool {
        self.tier == Tier::Block
            && !self.operations.is_empty()
            && self.operations.iter().all(|each| {
                each.tier != Tier::Drop && (each.tier != Tier::Block || each.rule.is_none())
            })
            && operations.iter().all(|each| Readings::of(each).is_ok())
    }
}
