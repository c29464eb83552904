//! The hosts that a file's rules and fallback apply to.

use std::sync::Arc;

use super::HostPattern;
use crate::model::{Origin, Tier};

pub(crate) type Hosts = Arc<[HostPattern]>;

/// One entry for each way that the file was included, holding every `hosts` list on that way.
#[derive(Debug, Default)]
pub(crate) struct HostScope(pub Vec<Vec<Hosts>>);

impl HostScope {
    pub fn covers(&self, origin: &Origin) -> bool {
        let allows = |hosts: &Hosts| hosts.iter().any(|host| host.matches(origin));
        self.0.iter().any(|way| way.iter().all(allows))
    }

    /// Patterns of which every covered host matches one; none if the file applies everywhere.
    pub fn bounds(&self) -> Option<impl Iterator<Item = &HostPattern>> {
        let tied = self.0.iter().all(|way| !way.is_empty());
        tied.then(|| {
            self.0
                .iter()
                .filter_map(|way| way.last())
                .flat_map(|hosts| hosts.iter())
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Fallbacks {
    anywhere: Option<Tier>,
    tied: Vec<(Arc<HostScope>, Tier)>,
}

impl Fallbacks {
    pub fn add(&mut self, reach: &Arc<HostScope>, tier: Tier) {
        if reach.bounds().is_some() {
            self.tied.push((reach.clone(), tier));
        } else {
            self.anywhere = self.anywhere.max(Some(tier));
        }
    }

    pub fn at(&self, origin: &Origin) -> Tier {
        let tied = self.tied.iter().filter(|(reach, _)| reach.covers(origin));
        let strictest = tied.map(|(_, tier)| *tier).max();
        strictest.or(self.anywhere).unwrap_or(Tier::Block)
    }
}
