//! What the gate offers to save when it asks about a request.

use serde::{Deserialize, Serialize};

use super::Tier;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Proposal {
    /// The answer that the request's shape and words suggest.
    pub tier: Tier,
    /// Why, as a sentence. It also says why there is no rule, if there is none.
    pub reason: String,
    /// The `[[rule]]` tables that would be saved for `tier`, as TOML.
    pub rule: Option<String>,
    /// The tiers that the rule may be saved with. Empty if there is no rule.
    pub tiers: Vec<Tier>,
}

/// What the site served before a request. It shapes a proposed rule, and never passes a request.
#[derive(Clone, Debug, Default)]
pub(crate) struct Served {
    /// The path and query of each link and form action that leads to the request's origin.
    pub links: Vec<String>,
    /// The name of every control in the form that made the request, whether it was sent or not.
    pub fields: Vec<String>,
    /// The names of that form's submit buttons.
    pub buttons: Vec<String>,
}
