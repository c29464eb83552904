//! Passes a body on without delay, and gives a copy of its first bytes to a callback.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body as HttpBody, Frame, SizeHint};

use crate::system::body::Body;

/// Signs of a failure or of a sign-in page come early.
const PREFIX_BYTES: usize = 64 << 10;

struct Tee<F: FnOnce(&[u8])> {
    body: Body,
    prefix: Vec<u8>,
    callback: Option<F>,
}

pub(super) fn tee(
    body: Body,
    callback: impl FnOnce(&[u8]) + Send + Sync + Unpin + 'static,
) -> Body {
    Tee {
        body,
        prefix: Vec::new(),
        callback: Some(callback),
    }
    .boxed()
}

impl<F: FnOnce(&[u8])> Tee<F> {
    fn finish(&mut self) {
        if let Some(callback) = self.callback.take() {
            callback(&std::mem::take(&mut self.prefix));
        }
    }
}

impl<F: FnOnce(&[u8]) + Unpin> HttpBody for Tee<F> {
    type Data = Bytes;
    type Error = std::io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        match frame
            .as_ref()
            .and_then(|frame| frame.as_ref().ok()?.data_ref())
        {
            Some(data) if self.callback.is_some() => {
                let room = PREFIX_BYTES - self.prefix.len();
                self.prefix.extend_from_slice(&data[..data.len().min(room)]);
                if data.len() >= room
                    || self.body.is_end_stream()
                    || self.body.size_hint().exact() == Some(0)
                {
                    self.finish();
                }
            }
            _ => self.finish(),
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A client that leaves early changes nothing about what the site said.
impl<F: FnOnce(&[u8])> Drop for Tee<F> {
    fn drop(&mut self) {
        self.finish();
    }
}
