//! Puts the parts together: a running gate, the demo, and the checks of `doctor`.

pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod server;
