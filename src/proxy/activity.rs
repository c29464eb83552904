//! Tells when a client's connection has rested: the gate had nothing to do for it, because it asked
//! for nothing or read none of its answers. Waiting for a person or a site counts as work.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::{Body as HttpBody, Frame, SizeHint};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::system::body::Body;

#[derive(Clone, Default)]
pub(super) struct Activity(Arc<Mutex<State>>);

struct State {
    working: usize,
    last_worked: Instant,
}

impl Default for State {
    fn default() -> Self {
        Self {
            working: 0,
            last_worked: Instant::now(),
        }
    }
}

impl Activity {
    pub fn begin_work(&self) -> Work {
        let mut work = Work {
            activity: self.clone(),
            is_working: false,
        };
        work.set(true);
        work
    }

    pub async fn rests_for(&self, limit: Duration) {
        loop {
            let rested = match &*self.0.lock() {
                state if state.working > 0 => Duration::ZERO,
                state => state.last_worked.elapsed(),
            };
            if rested >= limit {
                return;
            }
            tokio::time::sleep(limit - rested).await;
        }
    }
}

/// One request's part in its connection's activity.
pub(super) struct Work {
    activity: Activity,
    is_working: bool,
}

impl Work {
    fn set(&mut self, is_working: bool) {
        let mut state = self.activity.0.lock();
        state.working = state.working + usize::from(is_working) - usize::from(self.is_working);
        state.last_worked = Instant::now();
        self.is_working = is_working;
    }

    pub fn go_on_with(mut self, body: Body) -> WatchedBody {
        self.set(false);
        WatchedBody { body, work: self }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        self.set(false);
    }
}

/// hyper asks for a frame only when the client has room for it, so a pending frame is the site's delay.
pub(super) struct WatchedBody {
    body: Body,
    work: Work,
}

impl HttpBody for WatchedBody {
    type Data = <Body as HttpBody>::Data;
    type Error = <Body as HttpBody>::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Self::Data>, Self::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        self.work.set(frame.is_pending());
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
