//! Counts how often in a row a site has failed the same write.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use lru::LruCache;

use crate::gate::judge::Fingerprint;

const MAX_URLS: NonZeroUsize = NonZeroUsize::new(1024).expect("not zero");
const MAX_WRITES_PER_URL: usize = 64;
/// A site that was down gets another chance.
const FORGET_AFTER: Duration = Duration::from_secs(15 * 60);

/// Keyed by URL first, so that a write to a URL with no failures needs no fingerprint.
pub(super) struct Failures(LruCache<String, Vec<FailedWrite>>);

struct FailedWrite {
    write: Fingerprint,
    count: u32,
    last: Instant,
}

impl Default for Failures {
    fn default() -> Self {
        Self(LruCache::new(MAX_URLS))
    }
}

impl Failures {
    pub fn has_any(&self, url: &str) -> bool {
        !self.0.is_empty() && self.0.contains(url)
    }

    pub fn count(&self, url: &str, write: &Fingerprint) -> u32 {
        let mut writes = self.0.peek(url).into_iter().flatten();
        writes
            .find(|known| known.write == *write && known.last.elapsed() < FORGET_AFTER)
            .map_or(0, |known| known.count)
    }

    pub fn record(&mut self, url: &str, write: Fingerprint, failed: bool) {
        let count = self.count(url, &write) + 1;
        let mut writes = self.0.pop(url).unwrap_or_default();
        writes.retain(|known| known.write != write);
        if failed {
            let last = Instant::now();
            writes.insert(0, FailedWrite { write, count, last });
            writes.truncate(MAX_WRITES_PER_URL);
        }
        if !writes.is_empty() {
            self.0.put(url.into(), writes);
        }
    }
}
