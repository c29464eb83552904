//! The site's own log of the requests that reached it.

use std::collections::VecDeque;

use serde::Serialize;

/// Past this many requests the oldest are forgotten.
const MAX_ENTRIES: usize = 10_000;

#[derive(Clone, Default, Serialize)]
#[serde(transparent)]
pub(super) struct RequestLog(VecDeque<Received>);

#[derive(Clone, Serialize)]
pub(super) struct Received {
    pub method: String,
    pub path: String,
    /// Whether it carried the session cookie.
    pub signed_in: bool,
}

impl RequestLog {
    pub fn push(&mut self, received: Received) {
        if self.0.len() == MAX_ENTRIES {
            self.0.pop_front();
        }
        self.0.push_back(received);
    }

    pub fn count(&self, path: &str) -> usize {
        self.0.iter().filter(|each| each.path == path).count()
    }

    pub fn writes(&self) -> Vec<Received> {
        let is_write = |each: &&Received| !matches!(&*each.method, "GET" | "HEAD" | "OPTIONS");
        self.0.iter().filter(is_write).cloned().collect()
    }
}
