//! Running out of file descriptors.

use std::future::poll_fn;
use std::os::fd::AsFd;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const PAUSE: Duration = Duration::from_millis(100);

/// The usual soft limit of 1,024 is there for programs that use `select`.
pub(crate) fn raise_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    )
    .ok();
}

/// hudsucker tries a failed `accept` again at once, for ever. This holds its loop still while there
/// is no descriptor to accept with, and new clients wait in the listener's backlog.
pub(super) async fn without_spinning<F: Future>(accepting: F) -> F::Output {
    let (mut accepting, mut warned) = (pin!(accepting), false);
    loop {
        let step = poll_fn(|cx| {
            if are_exhausted() {
                Poll::Ready(None)
            } else {
                accepting.as_mut().poll(cx).map(Some)
            }
        });
        if let Some(ended) = step.await {
            return ended;
        }
        if !std::mem::replace(&mut warned, true) {
            tracing::warn!("out of file descriptors, so new clients wait; raise `ulimit -n`");
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn are_exhausted() -> bool {
    matches!(
        fcntl_dupfd_cloexec(std::io::stderr().as_fd(), 0),
        Err(Errno::MFILE | Errno::NFILE)
    )
}
