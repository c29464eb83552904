//! A request's whole body. The gate takes all of it before judging, so that what is judged and
//! digested is what is sent.

mod intake;
mod spool;
mod upload;

use std::io::{self, Read};
use std::num::NonZeroU32;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use http_body_util::StreamBody;
use hyper::body::Frame;

pub(crate) use intake::Intake;
pub(crate) use upload::Upload;

use super::limits::Timeout;
use crate::model::Content;
use crate::system::body::{self, Body};
use spool::Spool;

#[derive(Clone)]
pub(crate) enum Payload {
    Memory(Bytes),
    Spooled(Arc<Spool>),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BadBody {
    #[error("The body is larger than the limit of {0} MiB (--max-body-mib).")]
    TooLarge(NonZeroU32),
    #[error("The bodies in progress are at their limit of {0} MiB (--max-spool-mib).")]
    NoRoom(NonZeroU32),
    #[error("The body stopped arriving for {0} (--client-timeout).")]
    Stalled(Timeout),
    #[error("The body was still arriving after {0} (--stream-timeout).")]
    TooSlow(Timeout),
    #[error("The gate has no file descriptor to spool the body with; raise `ulimit -n`.")]
    NoDescriptor,
    #[error("The body was cut short or badly framed.")]
    Broken,
    #[error("The body could not be spooled: {0}.")]
    Disk(#[from] io::Error),
}

impl Payload {
    pub fn bytes_in_memory(&self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::Spooled(_) => 0,
        }
    }

    pub fn to_body(&self) -> Body {
        match self {
            Self::Memory(bytes) => body::full(bytes.clone()),
            Self::Spooled(spool) => {
                let chunks = Arc::clone(spool).stream();
                let frames = chunks.map_ok(|chunk| Frame::data(chunk.into()));
                Body::new(StreamBody::new(frames))
            }
        }
    }
}

impl Content for Payload {
    fn size(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.size(),
            Self::Spooled(spool) => spool.size(),
        }
    }

    fn reader(&self) -> Box<dyn Read + Send + '_> {
        match self {
            Self::Memory(bytes) => bytes.reader(),
            Self::Spooled(spool) => Box::new(spool.reader()),
        }
    }
}
