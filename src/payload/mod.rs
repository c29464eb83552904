//! A request's whole body. The gate takes all of it before judging, so that what is judged and
//! digested is what is sent.

mod spool;

use std::io::{self, Read};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures_util::stream;
use http_body_util::BodyExt;
use hudsucker::Body;
use hyper::body::Body as _;
use tokio::sync::Semaphore;

use crate::inspect::Content;
use crate::limits::{Limits, Timeout};
use spool::Spool;

/// A larger body goes to an encrypted, nameless file.
const MOST_IN_MEMORY: usize = 1 << 20;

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
    #[error("The body was cut short or badly framed.")]
    Broken,
    #[error("The body could not be spooled: {0}.")]
    Disk(#[from] io::Error),
}

/// Where large bodies go, and how much room is left there.
pub(crate) struct Intake {
    folder: PathBuf,
    chunks: Arc<Semaphore>,
    limits: Limits,
}

impl Intake {
    pub fn new(folder: PathBuf, limits: Limits) -> Self {
        let chunks = limits.max_spool_mib.get() as usize * ((1 << 20) / spool::CHUNK);
        Self {
            folder,
            chunks: Arc::new(Semaphore::new(chunks)),
            limits,
        }
    }

    /// For a body that is not taken here: it fails once it stops arriving.
    pub fn with_timeout(&self, body: Body) -> axum::body::Body {
        let silence = self.limits.client_timeout;
        axum::body::Body::from_stream(stream::try_unfold(body, move |mut body| async move {
            let data = next_data(&mut body, silence).await;
            data.map(|data| data.map(|data| (data, body)))
        }))
    }

    pub async fn receive(&self, mut body: Body) -> Result<Payload, BadBody> {
        let largest = u64::from(self.limits.max_body_mib.get()) << 20;
        if body.size_hint().lower() > largest {
            return Err(BadBody::TooLarge(self.limits.max_body_mib));
        }
        let (mut buffer, mut spool, mut size) = (BytesMut::new(), None, 0);
        while let Some(data) = next_data(&mut body, self.limits.client_timeout).await? {
            size += data.len() as u64;
            if size > largest {
                return Err(BadBody::TooLarge(self.limits.max_body_mib));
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
            .map_err(|_| BadBody::NoRoom(self.limits.max_spool_mib))?;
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

/// Trailers are left behind: no rule sees them, so no site does.
async fn next_data(body: &mut Body, silence: Timeout) -> Result<Option<Bytes>, BadBody> {
    while !body.is_end_stream() {
        let frame = tokio::time::timeout(silence.0, body.frame())
            .await
            .map_err(|_| BadBody::Stalled(silence))?;
        let Some(frame) = frame else { break };
        if let Ok(data) = frame.map_err(|_| BadBody::Broken)?.into_data() {
            return Ok(Some(data));
        }
    }
    Ok(None)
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
