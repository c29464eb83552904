//! What the program needs from the machine: the state folder, the terminal, logs, metrics, TLS
//! trust, and room for large bodies.

pub(crate) mod body;
pub(crate) mod console_addresses;
pub(crate) mod diagnostics;
pub(crate) mod limits;
pub(crate) mod metrics;
pub(crate) mod parse_failures;
pub(crate) mod payload;
mod state_dir;
pub(crate) mod terminal;
mod time;
pub(crate) mod tls;

pub(crate) use state_dir::*;
pub(crate) use time::time_or_age;
