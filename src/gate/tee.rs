//! Passes a response's body on without delay, and shows each piece of it to an observer first.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body as HttpBody, Frame, SizeHint};

use crate::system::body::Body;

struct Tee<F> {
    body: Body,
    observer: Option<F>,
}

/// The observer is told which piece is the last. If the body breaks off or the client leaves, it is
/// dropped without being told.
pub(super) fn tee(
    body: Body,
    observer: impl FnMut(&[u8], bool) + Send + Sync + Unpin + 'static,
) -> Body {
    let observer = Some(observer);
    Tee { body, observer }.boxed()
}

impl<F: FnMut(&[u8], bool) + Unpin> HttpBody for Tee<F> {
    type Data = Bytes;
    type Error = std::io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        let data = match &frame {
            Some(Ok(frame)) => frame.data_ref(),
            Some(Err(_)) => {
                self.observer = None;
                None
            }
            None => None,
        };
        let is_last =
            data.is_none() || self.body.is_end_stream() || self.body.size_hint().exact() == Some(0);
        if let Some(observer) = &mut self.observer {
            observer(data.map_or(&[], |data| data), is_last);
        }
        if is_last {
            self.observer = None;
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
