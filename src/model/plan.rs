//! A plan as people read it and the ledger keeps it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Tier, words};

words! {
    PlanOwner {
        Operator = "operator",
        /// Such a plan can only tighten.
        Agent = "agent",
    }
}

/// A step as people read it and the ledger keeps it. The client performs it; the gate does not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StepOutline {
    pub id: Arc<str>,
    /// `read`, `write` or `irreversible`.
    pub risk: Tier,
    pub description: Option<String>,
    pub action: Option<String>,
    pub target: Option<String>,
    pub url: Option<String>,
    pub expect: Option<String>,
}

impl StepOutline {
    /// Its risk, as plans spell it.
    pub fn label(&self) -> &'static str {
        if self.risk == Tier::Read {
            "read_only"
        } else {
            self.risk.as_str()
        }
    }

    pub fn needs_confirming(&self) -> bool {
        self.risk == Tier::Irreversible
    }
}
