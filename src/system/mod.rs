//! What the program needs from the machine: the state folder, the terminal, logs, metrics, TLS
//! trust, and room for large bodies.

pub(crate) mod body;
pub(crate) mod console_addresses;
pub(crate) mod diagnostics;
pub(crate) mod limits;
pub(crate) mod metrics;
pub(crate) mod payload;
mod state_dir;
pub(crate) mod terminal;
pub(crate) mod tls;

pub(crate) use state_dir::*;
