//! Recognises an app whose built-in pack is not among the default rules. Pure.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use super::endpoint::is_one_host;
use super::parse_policy;
use crate::model::{Inspection, Origin};
use crate::policy::Policy;

static SIGNS: LazyLock<Policy> = LazyLock::new(|| {
    parse_policy(Path::new("signs.toml"), include_str!("signs.toml")).expect("the signs load")
});

/// A pack that suits a site. It is only ever offered, since any client can fake the signs.
#[derive(Clone, PartialEq)]
pub(crate) struct Offer {
    pub origin: Origin,
    pack: String,
    app: String,
}

impl Offer {
    /// For a request that shows the signs of an app.
    pub fn of(inspection: &Inspection) -> Option<Self> {
        let origin = &inspection.as_deref().ok()?.first()?.origin;
        let verdicts = SIGNS.judge(inspection).operations;
        let sign = verdicts.into_iter().find_map(|verdict| verdict.rule)?;
        let (pack, _) = sign.id.split_once('/')?;
        is_one_host(&origin.authority()).then(|| Self {
            origin: origin.clone(),
            pack: format!("builtin:{pack}"),
            app: sign.impact.clone().unwrap_or_default(),
        })
    }

    /// Whether `policy` already applies the pack to the site.
    pub fn is_taken(&self, policy: &Policy) -> bool {
        let mut rules = policy.rules().iter();
        rules.any(|rule| *rule.info.source == self.pack && rule.matcher.scope.covers(&self.origin))
    }
}

impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pack, app, .. } = self;
        let host = self.origin.authority();
        write!(
            f,
            "{host} looks like {app}, which has built-in rules. To use them, add `--rules {pack}` \
             beside `--rules builtin:default`, or add {{ pack = \"{pack}\", hosts = [\"{host}\"] }} \
             to `include` in your rules."
        )
    }
}
