//! Runs multer without a runtime. multer buffers everything that its stream has ready, so it gets
//! the next chunk only when it cannot continue without one.

use std::io::Read;
use std::sync::mpsc::{self, Sender, TryRecvError};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use memchr::memmem;
use multer::Multipart;

use super::MALFORMED;
use crate::inspect::error::ReadError;
use crate::inspect::limits::{self, MAX_PART_HEAD_BYTES};

const CHUNK_BYTES: usize = 16 * 1024;

pub(super) struct Driver<R> {
    content: R,
    /// Dropped at the end of the content.
    chunks: Option<Sender<Bytes>>,
    boundaries: SubstringCounter,
    dispositions: SubstringCounter,
}

impl<R: Read> Driver<R> {
    pub fn new(content: R, boundary: &str) -> (Self, Multipart<'static>) {
        let (sender, receiver) = mpsc::channel();
        let stream = futures_util::stream::poll_fn(move |_| match receiver.try_recv() {
            Ok(chunk) => Poll::Ready(Some(Ok::<Bytes, std::convert::Infallible>(chunk))),
            Err(TryRecvError::Empty) => Poll::Pending,
            Err(TryRecvError::Disconnected) => Poll::Ready(None),
        });
        let driver = Self {
            content,
            chunks: Some(sender),
            boundaries: SubstringCounter::of(&format!("--{boundary}")),
            dispositions: SubstringCounter::of_dispositions(),
        };
        (driver, Multipart::new(stream, boundary))
    }

    /// Feeds the parser until `poll` is ready.
    pub fn drive<T>(
        &mut self,
        mut poll: impl FnMut(&mut Context) -> Poll<multer::Result<T>>,
    ) -> Result<T, ReadError> {
        let mut context = Context::from_waker(Waker::noop());
        for _ in 0..=MAX_PART_HEAD_BYTES / CHUNK_BYTES + 1 {
            if let Poll::Ready(result) = poll(&mut context) {
                return result.map_err(|_| MALFORMED);
            }
            let chunk = self.next_chunk()?;
            let chunks = self.chunks.as_ref().ok_or(MALFORMED)?;
            if chunk.is_empty() {
                self.chunks = None;
            } else {
                chunks.send(chunk).map_err(|_| MALFORMED)?;
            }
        }
        let most = MAX_PART_HEAD_BYTES / 1024;
        Err(limits::exceeded(format!("has more than {most} KiB before a part's content")).into())
    }

    /// How many boundaries and Content-Disposition lines the whole body has.
    pub fn finish(mut self) -> Result<(usize, usize), ReadError> {
        while !self.next_chunk()?.is_empty() {}
        Ok((self.boundaries.count, self.dispositions.count))
    }

    fn next_chunk(&mut self) -> Result<Bytes, ReadError> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        (&mut self.content)
            .take(CHUNK_BYTES as u64)
            .read_to_end(&mut chunk)?;
        self.boundaries.scan(&chunk);
        self.dispositions.scan(&chunk);
        Ok(chunk.into())
    }
}

/// Counts a string in a stream, in any letter case and across the edges of chunks.
pub(super) struct SubstringCounter {
    needle: Vec<u8>,
    window: Vec<u8>,
    pub count: usize,
}

impl SubstringCounter {
    fn of(needle: &str) -> Self {
        Self {
            needle: needle.to_ascii_lowercase().into_bytes(),
            window: Vec::new(),
            count: 0,
        }
    }

    pub fn of_dispositions() -> Self {
        Self::of("content-disposition:")
    }

    pub fn scan(&mut self, chunk: &[u8]) {
        self.window.extend_from_slice(chunk);
        self.window.make_ascii_lowercase();
        let mut scanned = self.window.len().saturating_sub(self.needle.len() - 1);
        for start in memmem::find_iter(&self.window, &self.needle) {
            self.count += 1;
            scanned = scanned.max(start + self.needle.len());
        }
        self.window.drain(..scanned);
    }
}
