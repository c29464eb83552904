//! Shares out file descriptors, so that traffic cannot take those that the gate itself needs.
//!
//! The kernel always hands out the lowest free number. Each use is therefore given a ceiling, and
//! the numbers above the highest ceiling are left to the store, the rule files and the console.

use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{Resource, getrlimit, setrlimit};

const MAX_CONSOLE_CONNECTIONS: u64 = 256;
/// Enough for the console's connections beside the store and the files.
const MAX_RESERVE: u64 = 512;
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// A connection that may sit idle: a client's, or one to a site that is kept for reuse.
    Idle,
    /// What a request in progress needs: a connection to its site, or a spool file.
    Request,
}

impl Purpose {
    fn ceiling(self, limit: u64) -> u64 {
        let for_traffic = limit - (limit / 4).min(MAX_RESERVE);
        match self {
            Self::Idle => for_traffic - limit / 8,
            Self::Request => for_traffic,
        }
    }

    pub fn has_room(self) -> bool {
        match fcntl_dupfd_cloexec(std::io::stderr().as_fd(), 0) {
            Ok(lowest_free) => (lowest_free.as_raw_fd() as u64) < self.ceiling(limit()),
            Err(error) => !matches!(error, Errno::MFILE | Errno::NFILE),
        }
    }

    pub async fn wait_for_room(self) {
        while !self.has_room() {
            tokio::time::sleep(POLL).await;
        }
    }
}

/// Anyone can open these and leave them idle, so they may take only half of what idle clients leave
/// for requests, and none of the reserve.
pub(crate) fn max_console_connections() -> usize {
    (limit() / 16).clamp(1, MAX_CONSOLE_CONNECTIONS) as usize
}

fn limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Raises the soft limit to the hard one. The usual 1,024 only protects programs that use `select`.
pub(crate) fn raise_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit).ok();
}
