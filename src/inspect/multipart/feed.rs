//! Runs multer without a runtime. It buffers all that its stream has ready, so it is handed a
//! chunk only when it can get no further.

use std::io::Read;
use std::sync::mpsc::{self, Sender, TryRecvError};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use memchr::memmem;
use multer::Multipart;

use super::MALFORMED;
use crate::inspect::Fault;
use crate::inspect::limits::{self, MAX_PART_HEAD_BYTES};

const CHUNK_BYTES: usize = 16 * 1024;

pub(super) struct Feed<R> {
    content: R,
    /// Dropped at the end of the content.
    chunks: Option<Sender<Bytes>>,
    boundaries: Tally,
    dispositions: Tally,
}

impl<R: Read> Feed<R> {
    pub fn new(content: R, boundary: &str) -> (Self, Multipart<'static>) {
        let (sender, receiver) = mpsc::channel();
        let stream = futures_util::stream::poll_fn(move |_| match receiver.try_recv() {
            Ok(chunk) => Poll::Ready(Some(Ok::<Bytes, std::convert::Infallible>(chunk))),
            Err(TryRecvError::Empty) => Poll::Pending,
            Err(TryRecvError::Disconnected) => Poll::Ready(None),
        });
        let feed = Self {
            content,
            chunks: Some(sender),
            boundaries: Tally::of(&format!("--{boundary}")),
            dispositions: Tally::of_dispositions(),
        };
        (feed, Multipart::new(stream, boundary))
    }

    /// Feeds the parser until `poll` has an answer.
    pub fn drive<T>(
        &mut self,
        mut poll: impl FnMut(&mut Context) -> Poll<multer::Result<T>>,
    ) -> Result<T, Fault> {
        let mut context = Context::from_waker(Waker::noop());
        for _ in 0..=MAX_PART_HEAD_BYTES / CHUNK_BYTES + 1 {
            if let Poll::Ready(answer) = poll(&mut context) {
                return answer.map_err(|_| MALFORMED);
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
        Err(limits::past(format!("has more than {most} KiB before a part's content")).into())
    }

    /// How many boundaries and Content-Disposition lines the whole body has.
    pub fn finish(mut self) -> Result<(usize, usize), Fault> {
        while !self.next_chunk()?.is_empty() {}
        Ok((self.boundaries.count, self.dispositions.count))
    }

    fn next_chunk(&mut self) -> Result<Bytes, Fault> {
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
pub(super) struct Tally {
    needle: Vec<u8>,
    window: Vec<u8>,
    pub count: usize,
}

impl Tally {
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
        let mut settled = self.window.len().saturating_sub(self.needle.len() - 1);
        for start in memmem::find_iter(&self.window, &self.needle) {
            self.count += 1;
            settled = settled.max(start + self.needle.len());
        }
        self.window.drain(..settled);
    }
}
