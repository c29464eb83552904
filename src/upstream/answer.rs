//! The body of a site's answer. It frees its connection at its end, and fails if the site falls silent.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};
use tokio::time::{Sleep, sleep};

use super::ClientHandle;
use super::link::HttpConnection;
use crate::system::body::{self, Body};
use crate::system::limits::Timeout;

struct Answer {
    body: Incoming,
    /// An HTTP/1.1 connection, which can carry nothing else until this body ends.
    link: Option<HttpConnection>,
    client: ClientHandle,
    longest_silence: Timeout,
    silence: Option<Pin<Box<Sleep>>>,
}

pub(super) fn body(
    body: Incoming,
    link: HttpConnection,
    client: &ClientHandle,
    silence: Timeout,
) -> Body {
    let mut answer = Answer {
        body,
        link: Some(link).filter(|link| !link.is_http2()),
        client: client.clone(),
        longest_silence: silence,
        silence: None,
    };
    if answer.is_end_stream() {
        answer.free_link();
        return body::boxed(answer.body);
    }
    answer.boxed()
}

impl Answer {
    /// Done before the client has the last byte, so that its next request finds the connection.
    fn free_link(&mut self) {
        if let Some(link) = self.link.take() {
            self.client.keep(link);
        }
    }
}

impl HttpBody for Answer {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, io::Error>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) else {
            let limit = self.longest_silence;
            let silence = self.silence.get_or_insert_with(|| Box::pin(sleep(limit.0)));
            ready!(silence.as_mut().poll(cx));
            let why = format!("the site was silent for {limit} (--stream-timeout)");
            return Poll::Ready(Some(Err(io::Error::other(why))));
        };
        self.silence = None;
        match &frame {
            Some(Err(_)) => self.link = None,
            Some(Ok(frame)) if frame.is_data() && !self.is_end_stream() => {}
            _ => self.free_link(),
        }
        Poll::Ready(frame.map(|frame| frame.map_err(io::Error::other)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
