//! hyper enlarges a connection's buffers for as long as reads fill them, and a stalled upload keeps
//! them. Small reads keep the buffers small without lowering the limit on a request's head.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Just short of a size at which hyper doubles its buffer.
const LARGEST_READ: usize = (32 << 10) - 1;

pub(super) fn limit(io: impl AsyncRead + AsyncWrite) -> impl AsyncRead + AsyncWrite + Unpin {
    let (reader, writer) = tokio::io::split(io);
    tokio::io::join(SmallReads(reader), writer)
}

struct SmallReads<I>(I);

impl<I: AsyncRead + Unpin> AsyncRead for SmallReads<I> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if buffer.remaining() <= LARGEST_READ {
            return Pin::new(&mut self.0).poll_read(cx, buffer);
        }
        let mut part = ReadBuf::new(buffer.initialize_unfilled_to(LARGEST_READ));
        ready!(Pin::new(&mut self.0).poll_read(cx, &mut part))?;
        let read = part.filled().len();
        buffer.advance(read);
        Poll::Ready(Ok(()))
    }
}
