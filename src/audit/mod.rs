//! Reads the ledger back: verification, export, pruning, log formats and reports.

pub(crate) mod archive;
pub(crate) mod bundle;
pub(crate) mod formats;
pub(crate) mod keys;
pub(crate) mod log;
pub(crate) mod prune;
pub(crate) mod report;
pub(crate) mod retention;
pub(crate) mod verify;

/// The value after a prefix, or an empty string if there is no value.
fn optional(prefix: &str, value: Option<impl std::fmt::Display>) -> String {
    value.map_or_else(String::new, |value| format!("{prefix}{value}"))
}
