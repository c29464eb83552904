//! How a held request ended, kept for whoever comes to collect it.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use http::{Response, StatusCode};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;

use super::{Refusal, ReplyFormat, answer};
use crate::system::body::{self, Body};
use crate::upstream::{SendError, Upstream};

/// An answer that is larger or slower than this streams to the first client that takes it.
const LARGEST_SHARED: usize = 8 << 20;
const SLOWEST_SHARED: Duration = Duration::from_secs(3);

pub(super) enum Ending {
    Refused(Refusal),
    Failed(SendError),
    Whole(Response<Bytes>),
    Streaming(Mutex<Option<Response<Body>>>),
}

impl Ending {
    pub async fn keep(
        response: Result<Response<Body>, SendError>,
        one_taker: bool,
        upstream: &Upstream,
    ) -> Self {
        let response = match response {
            Ok(response) => response,
            Err(error) => return Self::Failed(error),
        };
        if one_taker || response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return Self::Streaming(Mutex::new(Some(response)));
        }
        let (head, mut body) = response.into_parts();
        let (mut read, deadline) = (
            BytesMut::new(),
            tokio::time::Instant::now() + SLOWEST_SHARED,
        );
        let mut last = None;
        while read.len() <= LARGEST_SHARED && last.is_none() {
            let frame = tokio::time::timeout_at(deadline, body.frame());
            let Some(frame) = upstream.unless_given_up(frame).await else {
                break;
            };
            match frame {
                Ok(None) => return Self::Whole(Response::from_parts(head, read.freeze())),
                Ok(Some(Ok(ref frame))) if let Some(data) = frame.data_ref() => {
                    read.extend_from_slice(data)
                }
                Ok(trailers_or_error) => last = trailers_or_error,
                Err(_) => break,
            }
        }
        let frames = stream::iter([Ok(Frame::data(read.freeze()))].into_iter().chain(last))
            .chain(BodyStream::new(body));
        Self::Streaming(Mutex::new(Some(Response::from_parts(
            head,
            Body::new(StreamBody::new(frames)),
        ))))
    }

    pub fn answer(&self, rule: Option<&str>, reply_format: &ReplyFormat) -> Response<Body> {
        match self {
            Self::Refused(refusal) => refusal.answer(rule, reply_format),
            Self::Failed(error) => answer::from_site(Err(error.clone()), reply_format),
            Self::Whole(response) => response.clone().map(body::full),
            Self::Streaming(response) => response.lock().take().unwrap_or_else(|| {
                let reason = "This request was approved and sent once, and the site's answer went to another copy of it. Do not send it again.";
                Refusal::blocked(reason).answer(rule, reply_format)
            }),
        }
    }
}
