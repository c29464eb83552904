//! How a held request ended, kept until a client collects it.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use http::{Response, StatusCode};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::gate::answer::{self, About};
use crate::gate::{Refusal, ReplyFormat};
use crate::model::Decision;
use crate::system::body::{self, Body};
use crate::upstream::{SendError, Upstream};

/// A response that is larger or slower than this streams to the first client that takes it.
const MAX_BUFFERED_BYTES: usize = 8 << 20;
const MAX_BUFFERING_TIME: Duration = Duration::from_secs(3);

pub(super) enum HoldResult {
    Refused(Refusal),
    Failed(SendError),
    /// Every client gets a copy.
    Buffered(Response<Bytes>),
    /// Only the first client gets it.
    Streaming(Mutex<Option<Response<Body>>>),
}

impl HoldResult {
    pub fn streaming(response: Response<Body>) -> Self {
        Self::Streaming(Mutex::new(Some(response)))
    }

    /// Reads the whole response if it is small and quick, so that several clients can have it.
    pub async fn buffer(response: Response<Body>, upstream: &Upstream) -> Self {
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return Self::streaming(response);
        }
        let (head, mut body) = response.into_parts();
        let deadline = Instant::now() + MAX_BUFFERING_TIME;
        let mut read = BytesMut::new();
        let mut trailers_or_error = None;
        while read.len() <= MAX_BUFFERED_BYTES && trailers_or_error.is_none() {
            let next = upstream.unless_given_up(timeout_at(deadline, body.frame()));
            let Some(Ok(frame)) = next.await else { break };
            match frame {
                None => return Self::Buffered(Response::from_parts(head, read.freeze())),
                Some(Ok(ref frame)) if let Some(data) = frame.data_ref() => {
                    read.extend_from_slice(data)
                }
                other => trailers_or_error = other,
            }
        }
        let frames = stream::iter([Ok(Frame::data(read.freeze()))])
            .chain(stream::iter(trailers_or_error))
            .chain(BodyStream::new(body));
        let body = Body::new(StreamBody::new(frames));
        Self::streaming(Response::from_parts(head, body))
    }

    pub fn is_from_site(&self) -> bool {
        matches!(self, Self::Buffered(_) | Self::Streaming(_))
    }

    pub fn answer(&self, about: About<'_>, format: &ReplyFormat) -> Response<Body> {
        match self {
            Self::Refused(refusal) => refusal.answer_about(about, format),
            Self::Failed(error) => answer::from_site(Err(error.clone()), about, format),
            Self::Buffered(response) => response.clone().map(body::full),
            Self::Streaming(response) => response.lock().take().unwrap_or_else(|| {
                let detail = "This request was approved and sent once. The site's answer was \
                    delivered once, and was not kept. Do not send it again.";
                let page = about.page("Already sent", detail);
                page.answer(StatusCode::FORBIDDEN, Some(Decision::Blocked), format)
            }),
        }
    }
}
