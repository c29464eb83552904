//! One task's kept pages, and which of them go when there are too many. No I/O.

use std::sync::Arc;
use std::time::Instant;

use http::header::CONTENT_TYPE;

use crate::evidence::Page;
use crate::model::{Field, Origin};

pub(super) const MAX_WRITE_BYTES: usize = 2 << 20;
/// What an entry takes beside its URL, body and fields.
const OVERHEAD_BYTES: usize = 1024;

/// Each kind has its own limits, so that a script's polling cannot push out the page that is open.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A page or a frame that the browser loaded with a GET.
    Document,
    /// Any other response.
    Other,
    /// The fields of a write, with no response.
    Write,
}

impl Kind {
    fn max_count(self) -> usize {
        match self {
            Self::Document => 16,
            Self::Other => 64,
            Self::Write => 256,
        }
    }

    fn max_bytes(self) -> usize {
        match self {
            Self::Document | Self::Other => 6 << 20,
            Self::Write => MAX_WRITE_BYTES,
        }
    }
}

pub(super) struct CacheEntry {
    kind: Kind,
    origin: Origin,
    served: Instant,
    bytes: usize,
    page: Arc<Page>,
}

impl CacheEntry {
    pub fn new(kind: Kind, origin: &Origin, served: Instant, page: Page) -> Self {
        let written = page.written.as_deref().unwrap_or_default();
        let written_bytes: usize = written.iter().map(size_of_field).sum();
        let header_bytes: usize = page.headers.values().map(|value| value.len()).sum();
        Self {
            kind,
            origin: origin.clone(),
            served,
            bytes: OVERHEAD_BYTES + page.url.len() + header_bytes + page.body.len() + written_bytes,
            page: Arc::new(page),
        }
    }

    fn is_get_of(&self, kind: Kind, url: &str) -> bool {
        self.kind == kind && self.page.is_get && self.page.written.is_none() && self.page.url == url
    }

    fn is_version_of(&self, other: &Self) -> bool {
        self.is_get_of(other.kind, &other.page.url)
            && other.is_get_of(self.kind, &self.page.url)
            && self.page.headers.get(CONTENT_TYPE) == other.page.headers.get(CONTENT_TYPE)
    }
}

/// Oldest first.
#[derive(Default)]
pub(super) struct RecentPages(Vec<CacheEntry>);

impl RecentPages {
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|kept| kept.bytes).sum()
    }

    /// Newest first.
    pub fn of(&self, origin: &Origin) -> Vec<Arc<Page>> {
        let of_origin = self.0.iter().rev().filter(|kept| kept.origin == *origin);
        of_origin.map(|kept| Arc::clone(&kept.page)).collect()
    }

    pub fn add(&mut self, new: CacheEntry) {
        let kind = new.kind;
        self.0.retain(|kept| !kept.is_version_of(&new));
        let position = self.0.partition_point(|kept| kept.served <= new.served);
        self.0.insert(position, new);
        while let Some(oldest) = self.oldest_past_limit(kind) {
            let gone = self.0.remove(oldest);
            // Without the write, the forms before it would look current.
            if kind == Kind::Write {
                self.0
                    .retain(|kept| kept.origin != gone.origin || kept.served > gone.served);
            }
        }
    }

    /// The site has answered that the client's copy of this URL is still current.
    pub fn renew(&mut self, kind: Kind, url: &str) {
        if let Some(position) = self.0.iter().rposition(|kept| kept.is_get_of(kind, url)) {
            let mut kept = self.0.remove(position);
            kept.served = Instant::now();
            self.0.push(kept);
        }
    }

    fn oldest_past_limit(&self, kind: Kind) -> Option<usize> {
        let of_kind = || self.0.iter().filter(|kept| kept.kind == kind);
        let bytes: usize = of_kind().map(|kept| kept.bytes).sum();
        if of_kind().count() <= kind.max_count() && bytes <= kind.max_bytes() {
            return None;
        }
        self.0.iter().position(|kept| kept.kind == kind)
    }
}

pub(super) fn size_of_field(field: &Field) -> usize {
    size_of::<Field>() + field.name.len() + field.key.len() + field.value.len()
}
