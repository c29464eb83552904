//! A request's whole body. The gate takes all of it before judging, so that what is judged and
//! digested is what is sent.

mod spool;

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hudsucker::Body;
use hyper::body::Body as _;
use tokio::sync::Semaphore;

use crate::inspect::Content;
use spool::Spool;

/// A larger body goes to an encrypted, nameless file.
const MOST_IN_MEMORY: usize = 1 << 20;
const LARGEST_GIB: u64 = 5;
/// All spooled bodies together.
const SPOOL_GIB: usize = 10;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) enum Payload {
    Memory(Bytes),
    Spooled(Arc<Spool>),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BadBody {
    #[error("The body is larger than the limit of {LARGEST_GIB} GiB.")]
    TooLarge,
    #[error("The bodies in progress are at their limit of {SPOOL_GIB} GiB.")]
    NoRoom,
    #[error("The body stopped arriving for {} seconds.", LONGEST_SILENCE.as_secs())]
    Stalled,
    #[error("The body was cut short or badly framed.")]
    Broken,
    #[error("The body could not be spooled: {0}.")]
    Disk(#[from] io::Error),
}

/// Where large bodies go, and how much room is left there.
pub(crate) struct Intake {
    folder: PathBuf,
    chunks: Arc<Semaphore>,
}

impl Intake {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            chunks: Arc::new(Semaphore::new((SPOOL_GIB << 30) / spool::CHUNK)),
        }
    }

    /// Trailers are left behind: no rule sees them, so no site does.
    pub async fn receive(&self, mut body: Body) -> Result<Payload, BadBody> {
        if body.size_hint().lower() > LARGEST_GIB << 30 {
            return Err(BadBody::TooLarge);
        }
        let (mut buffer, mut spool, mut size) = (BytesMut::new(), None, 0);
        while !body.is_end_stream() {
            let frame = tokio::time::timeout(LONGEST_SILENCE, body.frame())
                .await
                .map_err(|_| BadBody::Stalled)?;
            let Some(frame) = frame else { break };
            let Ok(data) = frame.map_err(|_| BadBody::Broken)?.into_data() else {
                continue;
            };
            size += data.len() as u64;
            if size > LARGEST_GIB << 30 {
                return Err(BadBody::TooLarge);
            }
            buffer.extend_from_slice(&data);
            if buffer.len() > MOST_IN_MEMORY {
                let whole_chunks = buffer.split_to(buffer.len() / spool::CHUNK * spool::CHUNK);
                spool = Some(self.spill(spool, whole_chunks).await?);
            }
        }
        Ok(match spool {
            None => Payload::Memory(buffer.freeze()),
            Some(_) => Payload::Spooled(Arc::new(self.spill(spool, buffer).await?)),
        })
    }

    async fn spill(&self, spool: Option<Spool>, data: BytesMut) -> Result<Spool, BadBody> {
        let chunks = data.len().div_ceil(spool::CHUNK) as u32;
        let room = Arc::clone(&self.chunks)
            .try_acquire_many_owned(chunks)
            .map_err(|_| BadBody::NoRoom)?;
        let folder = self.folder.clone();
        let write = move || {
            let mut spool = spool.map_or_else(|| Spool::create(&folder), Ok)?;
            spool.append(&data, room)?;
            Ok(spool)
        };
        tokio::task::spawn_blocking(write)
            .await
            .map_err(io::Error::other)?
    }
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
            Self::Memory(bytes) => Body::from(bytes.clone()),
            Self::Spooled(spool) => Body::from_stream(Arc::clone(spool).stream()),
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
