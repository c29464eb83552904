//! Says when a request that no rule names is held for a person instead of being blocked.

use std::sync::Arc;

use super::follow_ups::FollowUps;
use crate::upstream::Outbound;

pub(super) struct Asking {
    /// Whether the gate was started with `--ask`.
    pub is_on: bool,
    pub follow_ups: Arc<FollowUps>,
}

impl Asking {
    /// A site's follow-up to an approved request is asked about even without `--ask`.
    pub fn applies_to(&self, request: &Outbound) -> bool {
        self.is_on || self.follow_ups.expects(request)
    }
}
