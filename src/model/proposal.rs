//! What the gate offers to save when it asks about a request.

use serde::{Deserialize, Serialize};

use super::{ServedForm, Tier};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Proposal {
    /// The answer that the request's shape and words suggest.
    pub tier: Tier,
    /// Why, as a sentence. It also says why there is no rule, if there is none.
    pub reason: String,
    /// The `[[rule]]` table that would be saved, as TOML.
    pub rule: Option<String>,
    /// The tiers that the rule may be saved with. Empty if there is no rule.
    pub tiers: Vec<Tier>,
    /// Every key that the rule has under any tier, as TOML. An answer picks those of its tier.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shape: Option<String>,
}

/// What the site served before a request. It shapes a proposed rule, and never passes a request.
#[derive(Clone, Debug, Default)]
pub(crate) struct Served {
    /// The path and query of each link and form action that leads to the request's origin.
    pub links: Vec<String>,
    /// The form that made the request, or the record as a JSON API last served it.
    pub form: Option<ServedForm>,
    /// The request was compared with it, and changes no sensitive field.
    pub is_unchanged: bool,
}
