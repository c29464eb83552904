//! How often a site has failed the same write in a row.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use lru::LruCache;

use crate::gate::digest::Fingerprint;
use crate::model::RequestFacts;

const ENDPOINTS: NonZeroUsize = NonZeroUsize::new(1024).expect("not zero");
const WRITES_PER_ENDPOINT: usize = 64;
/// A site that was down gets another chance.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(15 * 60);

/// By endpoint first, so that a write to an endpoint with no failures needs no fingerprint.
pub(super) struct Failures(LruCache<String, Vec<(Fingerprint, u32, Instant)>>);

impl Default for Failures {
    fn default() -> Self {
        Self(LruCache::new(ENDPOINTS))
    }
}

impl Failures {
    pub fn knows(&self, facts: &RequestFacts) -> bool {
        !self.0.is_empty() && self.0.contains(&facts.url)
    }

    pub fn count(&self, facts: &RequestFacts, write: &Fingerprint) -> u32 {
        let mut writes = self.0.peek(&facts.url).into_iter().flatten();
        writes
            .find(|(known, _, last)| known == write && last.elapsed() < FORGOTTEN_AFTER)
            .map_or(0, |(_, count, _)| *count)
    }

    pub fn record(&mut self, facts: &RequestFacts, write: Fingerprint, failed: bool) {
        let (count, mut writes) = (
            self.count(facts, &write),
            self.0.pop(&facts.url).unwrap_or_default(),
        );
        writes.retain(|(known, ..)| *known != write);
        if failed {
            writes.insert(0, (write, count + 1, Instant::now()));
            writes.truncate(WRITES_PER_ENDPOINT);
        }
        if !writes.is_empty() {
            self.0.put(facts.url.clone(), writes);
        }
    }
}
