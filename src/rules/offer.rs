//! Recognises an app whose built-in pack is not among the default rules. Pure.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use super::endpoint::is_one_host;
use super::parse_policy;
use crate::model::{Inspection, Origin};
use crate::policy::Policy;

static FINGERPRINTS: LazyLock<Policy> = LazyLock::new(|| {
    let text = include_str!("app_fingerprints.toml");
    parse_policy(Path::new("app_fingerprints.toml"), text).expect("the fingerprints load")
});

/// A pack that suits a site. It is only ever offered, since any client can fake a fingerprint.
#[derive(Clone, PartialEq)]
pub(crate) struct Offer {
    pub origin: Origin,
    pack: String,
    app: String,
}

impl Offer {
    /// For a request that matches an app's fingerprint.
    pub fn of(inspection: &Inspection) -> Option<Self> {
        let origin = &inspection.as_deref().ok()?.first()?.origin;
        let verdicts = FINGERPRINTS.judge(inspection).operations;
        let matched = verdicts.into_iter().find_map(|verdict| verdict.rule)?;
        let (pack, _) = matched.id.split_once('/')?;
        is_one_host(&origin.authority()).then(|| Self {
            origin: origin.clone(),
            pack: format!("builtin:{pack}"),
            app: matched.impact.clone().unwrap_or_default(),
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
