//! Idle connections. hyper bounds them for each site but not over all sites, so each site has a
//! pool of its own, and the one that was used longest ago is closed to make room.

use std::num::NonZeroUsize;
use std::sync::Arc;

use hudsucker::Body;
use hyper_util::client::legacy::{Builder, Client};
use lru::LruCache;
use parking_lot::Mutex;

use super::dial::Dialer;
use crate::origin::Origin;

const SITES: NonZeroUsize = NonZeroUsize::new(256).expect("not zero");

pub(super) struct Pools {
    builder: Builder,
    dialer: Dialer,
    by_site: Mutex<LruCache<Origin, Arc<Client<Dialer, Body>>>>,
}

impl Pools {
    pub fn new(builder: Builder, dialer: Dialer) -> Self {
        Self {
            builder,
            dialer,
            by_site: Mutex::new(LruCache::new(SITES)),
        }
    }

    pub fn of(&self, site: &Origin) -> Arc<Client<Dialer, Body>> {
        let open = || Arc::new(self.builder.build(self.dialer.clone()));
        Arc::clone(self.by_site.lock().get_or_insert_ref(site, open))
    }
}
