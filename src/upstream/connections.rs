//! A client's connections to sites. A site may bind a login to a connection, as NTLM and Negotiate
//! do (RFC 4559, section 6), so no connection serves two clients, and each closes with its client.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Outbound;
use super::http_connection::HttpConnection;

/// A site or a middlebox has probably forgotten a connection that was idle for longer.
const MAX_IDLE_TIME: Duration = Duration::from_secs(60);
const MAX_IDLE_CONNECTIONS: usize = 128;

/// Owned by one client connection. Dropping it closes the idle connections at once, and the others
/// when their answers end.
#[derive(Default)]
pub(crate) struct SiteConnections(Arc<Shared>);

/// A request's access to its client's connections. It does not keep them open. The default one has
/// no client, so its request gets a connection of its own.
#[derive(Clone, Default)]
pub(crate) struct ClientHandle(Weak<Shared>);

#[derive(Default)]
struct Shared {
    /// The most recently used is last. An HTTP/2 connection stays here while it is in use.
    idle: Mutex<Vec<(HttpConnection, Instant)>>,
    dialling: Arc<tokio::sync::Mutex<()>>,
    /// Nonzero and unique once a login has been made on one of the connections.
    login: AtomicU64,
}

impl SiteConnections {
    pub fn handle(&self) -> ClientHandle {
        ClientHandle(Arc::downgrade(&self.0))
    }
}

impl ClientHandle {
    /// Tells apart clients whose requests look alike, but whom a site may know by their connections.
    pub fn login(&self) -> u64 {
        (self.0.upgrade()).map_or(0, |shared| shared.login.load(Ordering::Relaxed))
    }

    pub(super) fn record_login(&self) {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if let Some(shared) = self.0.upgrade() {
            let login = NEXT.fetch_add(1, Ordering::Relaxed);
            (shared.login)
                .compare_exchange(0, login, Ordering::Relaxed, Ordering::Relaxed)
                .ok();
        }
    }

    /// The best connection for `request`: one with a login, or else the one used last.
    pub(super) fn take(&self, request: &Outbound, only_with_login: bool) -> Option<HttpConnection> {
        let shared = self.0.upgrade()?;
        let mut idle = shared.idle.lock();
        let now = Instant::now();
        idle.retain(|(connection, used)| {
            !connection.is_closed() && (connection.has_login || now - *used < MAX_IDLE_TIME)
        });
        let (best, _) = (idle.iter().enumerate())
            .filter(|(_, (connection, _))| {
                connection.serves(request) && (connection.has_login || !only_with_login)
            })
            .max_by_key(|(_, (connection, _))| connection.has_login)?;
        let (connection, _) = idle.remove(best);
        idle.extend(connection.share().map(|shared| (shared, now)));
        Some(connection)
    }

    /// Keeps `connection` for the client's next request, if the client is still there.
    pub(super) fn keep(&self, connection: HttpConnection) {
        let Some(shared) = self.0.upgrade() else {
            return;
        };
        if !connection.is_worth_keeping() {
            return;
        }
        let mut idle = shared.idle.lock();
        idle.retain(|(kept, _)| !connection.replaces(kept));
        if idle.len() >= MAX_IDLE_CONNECTIONS {
            let oldest = idle
                .iter()
                .position(|(connection, _)| !connection.has_login);
            idle.remove(oldest.unwrap_or(0));
        }
        idle.push((connection, Instant::now()));
    }

    /// Drops the client's HTTP/2 connection to the request's site. Its streams in progress go on.
    pub(super) fn forget_http2(&self, request: &Outbound) {
        if let Some(shared) = self.0.upgrade() {
            let mut idle = shared.idle.lock();
            idle.retain(|(kept, _)| !(kept.is_http2() && kept.serves(request)));
        }
    }

    /// The first caller gets a guard to hold while it dials. The others wait for that one dial,
    /// since an HTTP/2 connection will serve them all.
    pub(super) async fn first_to_dial(&self) -> Option<tokio::sync::OwnedMutexGuard<()>> {
        let dialling = Arc::clone(&self.0.upgrade()?.dialling);
        let first = Arc::clone(&dialling).try_lock_owned().ok();
        if first.is_none() {
            drop(dialling.lock().await);
        }
        first
    }
}
