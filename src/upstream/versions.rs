//! Remembers which TLS sites do not take HTTP/2.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;

use crate::model::Origin;

const MAX_SITES: NonZeroUsize = NonZeroUsize::new(1024).expect("not zero");

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Http1 {
    /// The site chose it when it was last offered both versions.
    Chosen,
    /// The site chose HTTP/2, and then refused a request with `HTTP_1_1_REQUIRED`.
    Required,
}

pub(super) struct Http1Sites(Mutex<LruCache<Origin, Http1>>);

impl Http1Sites {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::new(MAX_SITES)))
    }

    pub fn get(&self, site: &Origin) -> Option<Http1> {
        self.0.lock().get(site).copied()
    }

    pub fn record_choice(&self, site: &Origin, is_http2: bool) {
        let mut sites = self.0.lock();
        match sites.peek(site) {
            Some(Http1::Chosen) if is_http2 => drop(sites.pop(site)),
            None if !is_http2 => drop(sites.put(site.clone(), Http1::Chosen)),
            _ => {}
        }
    }

    pub fn record_required(&self, site: &Origin) {
        self.0.lock().put(site.clone(), Http1::Required);
    }
}
