//! The system's resolver. It blocks a thread and cannot be cancelled, and the store and the spool
//! draw on the same threads, so only so many look-ups run at once.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use tokio::sync::Semaphore;

const MAX_CONCURRENT: usize = 128;

static SLOTS: Semaphore = Semaphore::const_new(MAX_CONCURRENT);

#[expect(clippy::disallowed_methods, reason = "this is the one place")]
pub(super) async fn addresses(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    if let Ok(ip) = host.parse() {
        return Ok(vec![SocketAddr::new(ip, port)]);
    }
    let site = (host.to_owned(), port);
    Ok(run_in_slot(move || site.to_socket_addrs())
        .await??
        .collect())
}

/// The slot stays taken for as long as the thread is busy, even if the caller has given up.
async fn run_in_slot<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let slot = SLOTS.acquire().await.map_err(io::Error::other)?;
    Ok(tokio::task::spawn_blocking(move || {
        let _slot = slot;
        work()
    })
    .await?)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn abandoned_look_ups_that_hang_leave_threads_for_other_work() {
        let resolver = Arc::new(parking_lot::RwLock::new(()));
        let down = resolver.write();
        for _ in 0..2000 {
            let resolver = Arc::clone(&resolver);
            tokio::task::unconstrained(run_in_slot(move || drop(resolver.read()))).now_or_never();
        }
        assert_eq!(SLOTS.available_permits(), 0);
        let (done, other_work) = std::sync::mpsc::channel();
        tokio::task::spawn_blocking(move || done.send(()));
        other_work.recv_timeout(Duration::from_secs(60)).unwrap();
        drop(down);
        assert!(!addresses("127.0.0.1", 80).await.unwrap().is_empty());
    }
}
