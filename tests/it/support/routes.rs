//! Ways for an [`Origin`] to answer a path.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::response::AppendHeaders;
use http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc};

use super::Origin;

/// Marks a response that is not sent: the connection is closed, or the HTTP/2 stream reset.
#[derive(Clone)]
pub(super) struct HangUp;

impl Origin {
    pub fn answers(&self, path: &str, status: u16, headers: &[(&str, &str)], body: &[u8]) {
        let own = |(name, value): &(&str, &str)| (name.to_string(), value.to_string());
        let headers = AppendHeaders(headers.iter().map(own).collect::<Vec<_>>());
        let status = StatusCode::from_u16(status).unwrap();
        let body = bytes::Bytes::copy_from_slice(body);
        self.on(path, move |_| {
            std::future::ready((status, headers.clone(), Body::from(body.clone())))
        });
    }

    pub fn redirects(&self, path: &str, status: u16, to: &str) {
        self.answers(path, status, &[("location", to)], b"");
    }

    /// Takes the whole request, then hangs up without an answer.
    pub fn hangs_up(&self, path: &str) {
        self.on(path, |_| async { Extension(HangUp) });
    }

    /// Takes the whole request, and answers only once the returned function has been called.
    pub fn stalls(&self, path: &str) -> impl FnOnce() + use<> {
        let barrier = Arc::new(Semaphore::new(0));
        let release = barrier.clone();
        self.on(path, move |_| {
            let barrier = barrier.clone();
            async move { drop(barrier.acquire().await) }
        });
        move || release.close()
    }

    /// Answers one request with an event stream that lasts as long as the returned sender.
    pub fn streams(&self, path: &str) -> mpsc::UnboundedSender<&'static str> {
        let (sender, events) = mpsc::unbounded_channel();
        let events = Mutex::new(Some(events));
        self.on(path, move |_| {
            let mut events = events.lock().take().expect("a second request");
            let body = futures_util::stream::poll_fn(move |context| {
                let event = events.poll_recv(context);
                event.map(|event| event.map(Ok::<_, Infallible>))
            });
            let headers = [("content-type", "text/event-stream")];
            std::future::ready((headers, Body::from_stream(body)))
        });
        sender
    }
}
