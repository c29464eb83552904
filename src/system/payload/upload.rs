//! A request's body while it arrives.

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body as _;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout, timeout_at};

use super::BadBody;
use crate::system::body::Body;
use crate::system::limits::{Limits, Timeout};

/// If it is dropped before its end, the rest is read and discarded for a while. Many clients write
/// a whole body before they read, and would otherwise get a broken pipe instead of the refusal.
pub(crate) struct Upload {
    body: Option<Body>,
    started: Instant,
    pause_timeout: Timeout,
    total_timeout: Timeout,
}

impl Upload {
    pub fn new(body: Body, limits: &Limits) -> Self {
        Self {
            body: Some(body).filter(|body| !body.is_end_stream()),
            started: Instant::now(),
            pause_timeout: limits.client_timeout,
            total_timeout: limits.stream_timeout,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.body.is_none()
    }

    /// How many more bytes the client has announced.
    pub(super) fn announced(&self) -> u64 {
        (self.body.as_ref()).map_or(0, |body| body.size_hint().lower())
    }

    /// Drops trailers. No rule can judge them, so they must not reach a site.
    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, BadBody> {
        while let Some(mut body) = self.body.take() {
            let pause_deadline = Instant::now() + self.pause_timeout.0;
            let total_deadline = self.started + self.total_timeout.0;
            let frame = match timeout_at(pause_deadline.min(total_deadline), body.frame()).await {
                Ok(Some(frame)) => frame.map_err(|_| BadBody::Broken)?,
                Ok(None) => break,
                Err(_) if pause_deadline < total_deadline => {
                    return Err(BadBody::Stalled(self.pause_timeout));
                }
                Err(_) => {
                    self.body = Some(body);
                    return Err(BadBody::TooSlow(self.total_timeout));
                }
            };
            self.body = Some(body).filter(|body| !body.is_end_stream());
            if let Ok(data) = frame.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut body) = self.body.take()
            && let Ok(runtime) = Handle::try_current()
        {
            let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
            runtime.spawn(timeout(self.pause_timeout.0, discard));
        }
    }
}
