//! How many of a browser's requests may wait on their connections. Chromium opens six HTTP/1.1
//! connections to a host, 32 to a proxy, and 256 streams on HTTP/2; held requests that took them all
//! would stall its reads.

use std::collections::HashMap;

use http::Version;
use parking_lot::Mutex;

use crate::model::{Origin, TaskId, headers};
use crate::upstream::Outbound;

const PER_HOST: u32 = 4;
const PER_PROXY: u32 = 16;
const PER_HTTP2_HOST: u32 = 200;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Scope {
    Host(TaskId, Origin),
    Proxy(TaskId),
    Http2Host(TaskId, Origin),
}

#[derive(Default)]
pub(super) struct ConnectionBudget(Mutex<HashMap<Scope, u32>>);

pub(super) struct ConnectionSlot<'a>(&'a ConnectionBudget, Vec<(Scope, u32)>);

impl ConnectionBudget {
    pub fn take(&self, request: &Outbound, version: Version) -> Option<ConnectionSlot<'_>> {
        let is_browser = headers::is_from_browser(&request.headers);
        let task = request.task.clone();
        let origin = request.origin.clone();
        let limits = match version {
            _ if !is_browser || request.opens_websocket => vec![],
            Version::HTTP_2 => vec![(Scope::Http2Host(task, origin), PER_HTTP2_HOST)],
            _ => vec![
                (Scope::Host(task.clone(), origin), PER_HOST),
                (Scope::Proxy(task), PER_PROXY),
            ],
        };
        let mut taken = self.0.lock();
        if limits
            .iter()
            .any(|(scope, limit)| taken.get(scope) >= Some(limit))
        {
            return None;
        }
        for (scope, _) in &limits {
            *taken.entry(scope.clone()).or_default() += 1;
        }
        Some(ConnectionSlot(self, limits))
    }
}

impl Drop for ConnectionSlot<'_> {
    fn drop(&mut self) {
        let mut taken = self.0.0.lock();
        for (scope, _) in self.1.drain(..) {
            if let Some(count @ 2..) = taken.remove(&scope) {
                taken.insert(scope, count - 1);
            }
        }
    }
}
