//! Marks a TCP socket as a gate's, so that a run which watches this machine's connections does not
//! take those of its own gate, or of a parallel run's, for a way around the gate.
//!
//! The mark is a rate limit too high ever to apply. It needs no privilege, and unlike the socket's
//! owner it is still in the kernel's report of a socket that has closed.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

/// In bytes a second.
pub(crate) const MAX_PACING_RATE: u64 = u64::MAX - 0x7767;

#[expect(unsafe_code, reason = "this option has no safe wrapper")]
pub(super) fn set(socket: impl AsFd) -> io::Result<()> {
    let rate = MAX_PACING_RATE;
    // SAFETY: the pointer outlives the call, and the size is that of `rate`.
    let result = unsafe {
        libc::setsockopt(
            socket.as_fd().as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_MAX_PACING_RATE,
            (&raw const rate).cast(),
            size_of_val(&rate) as libc::socklen_t,
        )
    };
    match result {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
