//! Reads the ledger back: verification, export, log formats and reports.

pub(crate) mod formats;
pub(crate) mod report;
pub(crate) mod verify;
