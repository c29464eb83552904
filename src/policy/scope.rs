//! The hosts that a file's rules and fallback apply to.

use std::sync::Arc;

use super::HostPattern;
use crate::model::{Origin, Tier};

pub(crate) type Hosts = Arc<[HostPattern]>;

/// A file can be included along several chains of `include`, and each link can have a `hosts`
/// list. The file applies to a host that is in every list of some chain.
#[derive(Debug, Default)]
pub(crate) struct HostScope {
    chains: Vec<Vec<Hosts>>,
}

impl HostScope {
    pub fn everywhere() -> Self {
        let chains = vec![Vec::new()];
        Self { chains }
    }

    /// Returns false, and adds nothing, if a known chain already allows all that this one does.
    pub fn add_chain(&mut self, chain: Vec<Hosts>) -> bool {
        let is_new = !self.any_chain(|known| chain.iter().any(|list| Arc::ptr_eq(known, list)));
        if is_new {
            self.chains.push(chain);
        }
        is_new
    }

    pub fn covers(&self, origin: &Origin) -> bool {
        self.any_chain(|hosts| hosts.iter().any(|host| host.matches(origin)))
    }

    /// Whether every list of some chain passes the test.
    pub(super) fn any_chain(&self, test: impl Fn(&Hosts) -> bool) -> bool {
        self.chains.iter().any(|chain| chain.iter().all(&test))
    }

    /// Every covered host matches one of these patterns. None if the file applies everywhere.
    pub fn bounds(&self) -> Option<impl Iterator<Item = &HostPattern>> {
        let is_limited = self.chains.iter().all(|chain| !chain.is_empty());
        let innermost = self.chains.iter().filter_map(|chain| chain.last());
        is_limited.then(|| innermost.flat_map(|hosts| hosts.iter()))
    }
}

/// The tier of an operation that no rule matches. A fallback for certain hosts outranks a general one.
#[derive(Debug, Default)]
pub(crate) struct Fallbacks {
    general: Option<Tier>,
    scoped: Vec<(Arc<HostScope>, Tier)>,
}

impl Fallbacks {
    pub fn add(&mut self, scope: &Arc<HostScope>, tier: Tier) {
        if scope.bounds().is_some() {
            self.scoped.push((scope.clone(), tier));
        } else {
            self.general = self.general.max(Some(tier));
        }
    }

    pub fn at(&self, origin: &Origin) -> Tier {
        let covering = self.scoped.iter().filter(|(scope, _)| scope.covers(origin));
        let strictest = covering.map(|(_, tier)| *tier).max();
        strictest.or(self.general).unwrap_or(Tier::Block)
    }
}
