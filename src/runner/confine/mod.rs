//! `run --confine`: the gate is the command's only way out.
//!
//! ```text
//! gate --- helper ------------- init (process 1) ----------- command
//!          makes the            hides, filters, hands the
//!          namespaces           gate a listener, then reaps
//! ```

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub(crate) use linux::Confinement;
#[cfg(not(target_os = "linux"))]
pub(crate) use unsupported::Confinement;

/// What the gate tells the helper process, through the flags of a hidden subcommand.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub(crate) struct Helper {
    pub channel: RawFd,
    pub proxy: SocketAddr,
    /// The state folders to hide.
    pub folders: Vec<PathBuf>,
    pub database: Option<PathBuf>,
    /// Empty in a dry run.
    pub command: Vec<OsString>,
}
