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

#[cfg(target_os = "linux")]
pub(crate) use linux::{Confinement, Helper};
#[cfg(not(target_os = "linux"))]
pub(crate) use unsupported::{Confinement, Helper};
