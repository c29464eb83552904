//! The body of a site's response. It frees its connection at its end, and fails if the site falls silent.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};
use tokio::time::{Sleep, sleep};

use super::ClientHandle;
use super::http_connection::HttpConnection;
use crate::system::body::{self, Body};
use crate::system::limits::Timeout;

struct ResponseBody {
    body: Incoming,
    /// An HTTP/1.1 connection, which can carry nothing else until this body ends.
    connection: Option<HttpConnection>,
    client: ClientHandle,
    idle_timeout: Timeout,
    idle_timer: Option<Pin<Box<Sleep>>>,
}

pub(super) fn wrap(
    body: Incoming,
    connection: HttpConnection,
    client: &ClientHandle,
    idle_timeout: Timeout,
) -> Body {
    let mut response = ResponseBody {
        body,
        connection: Some(connection).filter(|connection| !connection.is_http2()),
        client: client.clone(),
        idle_timeout,
        idle_timer: None,
    };
    if response.is_end_stream() {
        response.release_connection();
        return body::boxed(response.body);
    }
    response.boxed()
}

impl ResponseBody {
    /// Done before the client has the last byte, so that its next request finds the connection.
    fn release_connection(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.client.keep(connection);
        }
    }
}

impl HttpBody for ResponseBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, io::Error>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) else {
            let limit = self.idle_timeout;
            let idle_timer = self
                .idle_timer
                .get_or_insert_with(|| Box::pin(sleep(limit.0)));
            ready!(idle_timer.as_mut().poll(cx));
            let why = format!("the site was silent for {limit} (--stream-timeout)");
            return Poll::Ready(Some(Err(io::Error::other(why))));
        };
        self.idle_timer = None;
        match &frame {
            Some(Err(_)) => self.connection = None,
            Some(Ok(frame)) if frame.is_data() && !self.is_end_stream() => {}
            _ => self.release_connection(),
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
