//! Keeps each task's recent HTML and JSON in memory, as it came, for the judge to read evidence
//! from. Nothing here parses a page or writes one anywhere.

mod recent;

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, Method, Response, StatusCode};
use hyper::body::Body as _;
use lru::LruCache;
use parking_lot::Mutex;

use super::responses::is_subresource;
use super::tee::tee;
use crate::evidence::{self, Page};
use crate::model::{Field, Operation, Origin, RequestFacts, TaskId, Tier, headers};
use crate::system::body::Body;
use crate::system::limits::memory::{Budget, Share};
use crate::upstream::Outbound;
use recent::{CacheEntry, Kind, RecentPages};

const MAX_PAGE_BYTES: usize = 4 << 20;
const MAX_TOTAL_BYTES: usize = 32 << 20;
/// For all the pages that are still arriving.
const MAX_ARRIVING_BYTES: usize = 16 << 20;
/// A longer value is cut, after which it equals nothing that a client sends.
const MAX_WRITTEN_VALUE_BYTES: usize = 16 << 10;

pub(super) struct Pages {
    tasks: Mutex<PagesByTask>,
    arriving: Budget,
}

struct PagesByTask {
    recent: LruCache<TaskId, RecentPages>,
    bytes: usize,
}

impl Pages {
    pub fn new() -> Arc<Self> {
        let tasks = PagesByTask {
            recent: LruCache::unbounded(),
            bytes: 0,
        };
        Arc::new(Self {
            tasks: Mutex::new(tasks),
            arriving: Budget::default(),
        })
    }

    /// Newest first.
    pub fn of(&self, task: &TaskId, origin: &Origin) -> Vec<Arc<Page>> {
        let mut tasks = self.tasks.lock();
        let recent = tasks.recent.get(task);
        recent.map(|recent| recent.of(origin)).unwrap_or_default()
    }

    pub fn has_any(&self, task: &TaskId) -> bool {
        self.tasks.lock().recent.contains(task)
    }

    /// Notes what a write sent, since the forms that were served before it are now out of date.
    pub fn note_write(&self, request: &Outbound, written: &Arc<[Field]>) {
        let page = Page {
            written: Some(Arc::clone(written)),
            ..empty_page(request)
        };
        let kept = CacheEntry::new(Kind::Write, &request.origin, Instant::now(), page);
        self.change(&request.task, |recent| recent.add(kept));
    }

    /// Passes the response on unchanged, and keeps a copy before its last byte reaches the client.
    pub fn watch(
        self: &Arc<Self>,
        response: Response<Body>,
        request: &Outbound,
        facts: &RequestFacts,
        written: Option<Arc<[Field]>>,
    ) -> Response<Body> {
        if !facts.navigation && is_subresource(&request.headers) {
            return response;
        }
        let kind = match facts.navigation && request.method == Method::GET {
            true => Kind::Document,
            false => Kind::Other,
        };
        if response.status() == StatusCode::NOT_MODIFIED && request.method == Method::GET {
            self.change(&request.task, |recent| recent.renew(kind, &request.url()));
            return response;
        }
        if !is_worth_keeping(&response, request, facts) {
            return response;
        }
        let mut page = empty_page(request);
        page.written = written;
        for name in [CONTENT_TYPE, CONTENT_ENCODING] {
            for value in response.headers().get_all(&name) {
                // A clone would keep the connection's whole read buffer alive.
                if let Ok(copy) = value.as_bytes().try_into() {
                    page.headers.append(&name, copy);
                }
            }
        }
        let mut arriving = Some(PartialPage {
            page,
            body: Vec::new(),
            memory: self.arriving.empty_share(),
        });
        let pages = Arc::clone(self);
        let task = request.task.clone();
        let origin = request.origin.clone();
        // Its age counts from now, so that reading it slowly cannot make it newer than a write.
        let served = Instant::now();
        let copy = move |data: &[u8], is_last: bool| {
            // Part of a page is never kept: a form that is cut short hides what a request unticks.
            arriving.take_if(|arriving| !arriving.append(data));
            if let Some(whole) = arriving.take_if(|_| is_last) {
                let kept = CacheEntry::new(kind, &origin, served, whole.into_page());
                pages.change(&task, |recent| recent.add(kept));
            }
        };
        response.map(|body| tee(body, copy))
    }

    /// Past the total, the tasks that have been idle for longest lose their pages.
    fn change(&self, task: &TaskId, change: impl FnOnce(&mut RecentPages)) {
        let mut tasks = self.tasks.lock();
        let mut recent = tasks.recent.pop(task).unwrap_or_default();
        tasks.bytes -= recent.bytes();
        change(&mut recent);
        if recent.bytes() > 0 {
            tasks.bytes += recent.bytes();
            tasks.recent.put(task.clone(), recent);
        }
        while tasks.bytes > MAX_TOTAL_BYTES
            && let Some((_, idle)) = tasks.recent.pop_lru()
        {
            tasks.bytes -= idle.bytes();
        }
    }
}

struct PartialPage {
    page: Page,
    body: Vec<u8>,
    memory: Share,
}

impl PartialPage {
    /// False if there is no room.
    fn append(&mut self, data: &[u8]) -> bool {
        let size = self.body.len() + data.len();
        let fits = size <= MAX_PAGE_BYTES && self.memory.grow_to(size, MAX_ARRIVING_BYTES);
        if fits {
            self.body.extend_from_slice(data);
        }
        fits
    }

    fn into_page(self) -> Page {
        Page {
            body: self.body.into_boxed_slice().into(),
            ..self.page
        }
    }
}

/// The fields that a write sent, in the form that is kept.
pub(super) fn written_fields(operations: &[Operation]) -> Arc<[Field]> {
    let fields = operations
        .iter()
        .flat_map(|operation| operation.query.iter().chain(operation.body.fields()));
    let shorten = |field: &Field| Field {
        name: field.name.clone(),
        key: field.key.clone(),
        value: field.value[..field.value.floor_char_boundary(MAX_WRITTEN_VALUE_BYTES)].into(),
        ..*field
    };
    // One field past the limit is kept, so that the write counts as too large to remember.
    let mut bytes = 0;
    let within_limit = |field: &Field| {
        let fitted = bytes <= recent::MAX_WRITE_BYTES;
        bytes += recent::size_of_field(field);
        fitted
    };
    fields.map(shorten).take_while(within_limit).collect()
}

fn empty_page(request: &Outbound) -> Page {
    Page {
        url: request.url(),
        is_get: request.method == Method::GET,
        headers: HeaderMap::new(),
        body: Bytes::new(),
        written: None,
    }
}

fn is_worth_keeping(response: &Response<Body>, request: &Outbound, facts: &RequestFacts) -> bool {
    let status = response.status();
    let content_type = headers::text(response.headers(), CONTENT_TYPE).unwrap_or_default();
    // Tokens and a model's answers name no records.
    let is_support_data = facts.tier == Tier::Support && !content_type.contains("html");
    // Some frameworks answer a page's request with a script that inserts a form.
    let is_fetched_script =
        content_type.contains("javascript") && request.headers.contains_key("x-requested-with");
    status.is_success()
        && status != StatusCode::PARTIAL_CONTENT
        && !is_support_data
        && !response.body().is_end_stream()
        && response.body().size_hint().lower() <= MAX_PAGE_BYTES as u64
        && (is_fetched_script || evidence::is_readable(response.headers()))
}
