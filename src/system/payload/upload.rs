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
/// a whole body before they read, and would otherwise get a broken pipe in place of the refusal.
pub(crate) struct Upload {
    body: Option<Body>,
    began: Instant,
    longest_pause: Timeout,
    longest: Timeout,
}

impl Upload {
    pub fn new(body: Body, limits: &Limits) -> Self {
        Self {
            body: Some(body).filter(|body| !body.is_end_stream()),
            began: Instant::now(),
            longest_pause: limits.client_timeout,
            longest: limits.stream_timeout,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.body.is_none()
    }

    /// How many more bytes the client has announced.
    pub(super) fn announced(&self) -> u64 {
        (self.body.as_ref()).map_or(0, |body| body.size_hint().lower())
    }

    /// Trailers are left behind: no rule sees them, so no site does.
    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, BadBody> {
        while let Some(mut body) = self.body.take() {
            let pause_ends = Instant::now() + self.longest_pause.0;
            let time_ends = self.began + self.longest.0;
            let frame = match timeout_at(pause_ends.min(time_ends), body.frame()).await {
                Ok(Some(frame)) => frame.map_err(|_| BadBody::Broken)?,
                Ok(None) => break,
                Err(_) if pause_ends < time_ends => {
                    return Err(BadBody::Stalled(self.longest_pause));
                }
                Err(_) => {
                    self.body = Some(body);
                    return Err(BadBody::TooSlow(self.longest));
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
            runtime.spawn(timeout(self.longest_pause.0, discard));
        }
    }
}
