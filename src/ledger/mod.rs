//! The record of what was asked, what was decided and what left.

mod chain;
mod entry;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use chain::Head;
pub(crate) use entry::*;
pub(crate) use writer::{Batch, Ledger, LedgerDown};
