//! Receives bodies: in memory while there is room, and otherwise in the spool. A body never waits
//! for memory, so stalled uploads delay no other request.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use tokio::sync::Semaphore;

use super::spool::Spool;
use super::{BadBody, Payload, Upload};
use crate::system::limits::Limits;
use crate::system::limits::descriptors::Purpose;
use crate::system::limits::memory::{Budget, Share};

/// A larger body goes to an encrypted, nameless file.
const MAX_IN_MEMORY: usize = 1 << 20;
/// The memory for all bodies in progress. The last part of it is kept for small ones.
const MEMORY: usize = 24 << 20;
const MEMORY_FOR_LARGE: usize = 16 << 20;
const SMALL: usize = 32 << 10;
/// More than any of the gate's own routes accepts, so that the route's error names its own limit.
const MAX_INTERNAL_BODY: u64 = 11 << 20;
/// Each write takes a thread and a buffer.
const MAX_CONCURRENT_WRITES: usize = 8;

pub(crate) struct Intake {
    folder: PathBuf,
    memory: Budget,
    disk: Budget,
    writers: Semaphore,
    limits: Limits,
}

/// Bytes that are neither judged nor spooled yet.
struct Buffer {
    bytes: Vec<u8>,
    share: Share,
}

impl Buffer {
    /// Adds `data`, unless that takes more memory than this body or all bodies may have.
    fn try_add(&mut self, data: &[u8], announced: u64) -> bool {
        let size = self.bytes.len() + data.len();
        if size > MAX_IN_MEMORY {
            return false;
        }
        if size > self.bytes.capacity() {
            let expected = (size as u64).saturating_add(announced);
            let capacity = match announced {
                0 => size.next_power_of_two(),
                _ => expected.min(size.next_power_of_two() as u64 * 2) as usize,
            };
            let capacity = capacity.min(MAX_IN_MEMORY);
            let ceiling = match expected <= SMALL as u64 {
                true => MEMORY,
                false => MEMORY_FOR_LARGE,
            };
            if !self.share.grow_to(capacity, ceiling) {
                return false;
            }
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        self.bytes.extend_from_slice(data);
        true
    }
}

impl Intake {
    pub fn new(folder: PathBuf, limits: Limits) -> Self {
        Self {
            folder,
            memory: Budget::default(),
            disk: Budget::default(),
            writers: Semaphore::new(MAX_CONCURRENT_WRITES),
            limits,
        }
    }

    /// The whole body, and its share of the memory for bodies in progress.
    pub async fn receive(&self, upload: &mut Upload) -> Result<(Payload, Share), BadBody> {
        self.receive_until(upload, u64::MAX).await
    }

    /// Leaves the rest of the body unread once it has more than `enough` bytes.
    async fn receive_until(
        &self,
        upload: &mut Upload,
        enough: u64,
    ) -> Result<(Payload, Share), BadBody> {
        let largest = u64::from(self.limits.max_body_mib.get()) << 20;
        let mut buffer = Buffer {
            bytes: Vec::new(),
            share: self.memory.empty_share(),
        };
        let mut spool = None;
        let mut size = 0u64;
        while size <= enough {
            if size.saturating_add(upload.announced()) > largest {
                return Err(BadBody::TooLarge(self.limits.max_body_mib));
            }
            let Some(data) = upload.next().await? else {
                break;
            };
            size += data.len() as u64;
            if buffer.try_add(&data, upload.announced()) {
                continue;
            }
            // A small body that has arrived cannot stall, and must not need room in the spool.
            if spool.is_none() && upload.has_ended() && size <= SMALL as u64 {
                buffer.bytes.extend_from_slice(&data);
                continue;
            }
            spool = Some(self.spill(spool, &mut buffer, data).await?);
        }
        if spool.is_none() {
            return Ok((Payload::Memory(buffer.bytes.into()), buffer.share));
        }
        let spool = self.spill(spool, &mut buffer, Bytes::new()).await?;
        Ok((Payload::Spooled(Arc::new(spool)), buffer.share))
    }

    /// For the gate's own routes, which collect a body in memory. They get it only once it is
    /// whole, so that a stalled one is counted like any other.
    pub fn when_whole(self: &Arc<Self>, mut upload: Upload) -> axum::body::Body {
        let intake = Arc::clone(self);
        let whole = async move {
            let (payload, _) = intake.receive_until(&mut upload, MAX_INTERNAL_BODY).await?;
            let truncated = (!upload.has_ended()).then_some(Err(BadBody::Broken));
            let chunks = payload.to_body().into_data_stream();
            let chunks = chunks.map_err(|error| BadBody::Disk(io::Error::other(error)));
            Ok::<_, BadBody>(chunks.chain(stream::iter(truncated)))
        };
        axum::body::Body::from_stream(whole.try_flatten_stream())
    }

    /// Moves the buffer to the spool, and `data` after it.
    async fn spill(
        &self,
        spool: Option<Spool>,
        buffer: &mut Buffer,
        data: Bytes,
    ) -> Result<Spool, BadBody> {
        let _slot = self.writers.acquire().await.map_err(io::Error::other)?;
        let buffered = std::mem::take(&mut buffer.bytes);
        let folder = self.folder.clone();
        let disk = self.disk.clone();
        let max_mib = self.limits.max_spool_mib;
        let write = move || {
            let mut spool = match spool {
                Some(spool) => spool,
                None if Purpose::Request.has_room() => Spool::create(&folder, disk.empty_share())?,
                None => return Err(BadBody::NoDescriptor),
            };
            let ceiling = (max_mib.get() as usize).saturating_mul(1 << 20);
            if !spool.reserve(buffered.len() + data.len(), ceiling) {
                return Err(BadBody::NoRoom(max_mib));
            }
            spool.append(&buffered)?;
            spool.append(&data)?;
            Ok(spool)
        };
        let written = tokio::task::spawn_blocking(write).await;
        buffer.share.release();
        written.map_err(io::Error::other)?
    }
}
