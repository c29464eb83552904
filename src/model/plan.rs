//! A plan as people read it and the ledger keeps it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Tier;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum PlanOwner {
    Operator,
    /// An agent's plan can only make verdicts stricter.
    Agent,
}

/// Whether a step's `requests` name a request that was made during the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepMatch {
    No,
    /// It depends on a part of the request that cannot be read.
    Unknown,
    Yes,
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
