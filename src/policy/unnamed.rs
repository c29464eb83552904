//! Tells a request that no rule names from one that is blocked for a reason.

use super::Verdict;
use super::reading::Readings;
use crate::model::{Operation, Tier};

impl Verdict {
    /// Whether only the fallback blocks it. A path with too many readings might be one that a rule
    /// blocks.
    pub fn is_unnamed(&self, operations: &[Operation]) -> bool {
        self.tier == Tier::Block
            && !self.operations.is_empty()
            && self.operations.iter().all(|each| {
                each.tier != Tier::Drop && (each.tier != Tier::Block || each.rule.is_none())
            })
            && operations.iter().all(|each| Readings::of(each).is_ok())
    }
}
