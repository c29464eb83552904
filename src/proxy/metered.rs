//! Bounds the memory of clients' WebSocket messages. tungstenite buffers a message internally,
//! so the bytes are counted as it reads them.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::time::{Sleep, sleep};

use crate::system::limits::Timeout;
use crate::system::limits::memory::{Budget, Share};

/// For all sockets together. It leaves room for a message of the largest size.
const MEMORY_MIB: usize = 80;
/// A message up to this size is not counted, so it passes even when large ones use all the memory.
const SMALL_MESSAGE: usize = 64 << 10;
/// The opcode, the length and the mask of a client's ping or pong.
const CONTROL_HEAD: usize = 6;

#[derive(Debug, thiserror::Error)]
pub(super) enum Overrun {
    #[error("found the messages in progress at their limit of {MEMORY_MIB} MiB")]
    NoRoom,
    #[error("stopped arriving for {0} (--client-timeout)")]
    Stalled(Timeout),
}

/// Counts the message that one client is sending.
#[derive(Clone)]
pub(super) struct Meter(Arc<Mutex<Count>>);

struct Count {
    budget: Budget,
    bytes: usize,
    share: Share,
}

impl Meter {
    pub fn new(budget: &Budget) -> Self {
        Self(Arc::new(Mutex::new(Count {
            budget: budget.clone(),
            bytes: 0,
            share: budget.empty_share(),
        })))
    }

    pub fn watch<I>(&self, io: I, longest_pause: Timeout) -> Metered<I> {
        Metered {
            io,
            meter: self.clone(),
            longest_pause,
            pause: None,
        }
    }

    /// Returns the memory share of the completed message, and starts counting the next.
    pub fn end_message(&self) -> Share {
        let mut count = self.0.lock();
        count.bytes = 0;
        let next = count.budget.empty_share();
        std::mem::replace(&mut count.share, next)
    }

    /// A ping or a pong may come between the parts of a message, so it does not end the count.
    pub fn discount_control_frame(&self, length: usize) {
        let mut count = self.0.lock();
        count.bytes = count.bytes.saturating_sub(CONTROL_HEAD + length);
    }

    /// Returns false if the budget has no room for the bytes.
    fn add(&self, bytes: usize) -> bool {
        let mut count = self.0.lock();
        count.bytes += bytes;
        let bytes = count.bytes;
        bytes <= SMALL_MESSAGE || count.share.grow_to(bytes, MEMORY_MIB << 20)
    }

    fn is_within_large_message(&self) -> bool {
        self.0.lock().bytes > SMALL_MESSAGE
    }
}

pub(super) struct Metered<I> {
    io: I,
    meter: Meter,
    longest_pause: Timeout,
    pause: Option<Pin<Box<Sleep>>>,
}

impl<I: AsyncRead + Unpin> AsyncRead for Metered<I> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        if Pin::new(&mut self.io).poll_read(cx, buffer)?.is_ready() {
            self.pause = None;
            return Poll::Ready(match self.meter.add(buffer.filled().len() - before) {
                true => Ok(()),
                false => Err(io::Error::other(Overrun::NoRoom)),
            });
        }
        if !self.meter.is_within_large_message() {
            return Poll::Pending;
        }
        let limit = self.longest_pause;
        let pause = self.pause.get_or_insert_with(|| Box::pin(sleep(limit.0)));
        ready!(pause.as_mut().poll(cx));
        Poll::Ready(Err(io::Error::other(Overrun::Stalled(limit))))
    }
}
