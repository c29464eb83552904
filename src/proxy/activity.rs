//! Detects an idle client connection: one that has no request in progress, or reads none of its
//! responses. A connection that waits for a person or a site is not idle.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::{Body as HttpBody, Frame, SizeHint};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::system::body::Body;

#[derive(Clone)]
pub(super) struct Activity(Arc<Mutex<State>>);

struct State {
    busy_requests: usize,
    last_busy: Instant,
}

impl Activity {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(State {
            busy_requests: 0,
            last_busy: Instant::now(),
        })))
    }

    pub fn begin_request(&self) -> RequestActivity {
        self.0.lock().busy_requests += 1;
        RequestActivity {
            connection: self.clone(),
            is_busy: true,
        }
    }

    /// Returns once the connection has been idle for `limit`.
    pub async fn idle_for(&self, limit: Duration) {
        loop {
            let idle = match &*self.0.lock() {
                state if state.busy_requests > 0 => Duration::ZERO,
                state => state.last_busy.elapsed(),
            };
            if idle >= limit {
                return;
            }
            tokio::time::sleep(limit - idle).await;
        }
    }
}

/// Counts one request towards its connection's activity.
pub(super) struct RequestActivity {
    connection: Activity,
    is_busy: bool,
}

impl RequestActivity {
    fn set_busy(&mut self, is_busy: bool) {
        let mut state = self.connection.0.lock();
        state.busy_requests += usize::from(is_busy);
        state.busy_requests -= usize::from(self.is_busy);
        state.last_busy = Instant::now();
        self.is_busy = is_busy;
    }

    pub fn watch_response(mut self, body: Body) -> WatchedBody {
        self.set_busy(false);
        WatchedBody {
            body,
            request: self,
        }
    }
}

impl Drop for RequestActivity {
    fn drop(&mut self) {
        self.set_busy(false);
    }
}

/// hyper asks for a frame only when the client has room for it. So if the frame is pending, it is
/// the site that is slow, and the request counts as busy.
pub(super) struct WatchedBody {
    body: Body,
    request: RequestActivity,
}

impl HttpBody for WatchedBody {
    type Data = <Body as HttpBody>::Data;
    type Error = <Body as HttpBody>::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Self::Data>, Self::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        self.request.set_busy(frame.is_pending());
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
