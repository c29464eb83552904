//! The record of what was asked, what was decided and what left.

mod action;
mod batch;
mod chain_writer;
mod deadline;
mod job;
mod prepared;
mod signing;
mod spill;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use action::with_actions;
pub(crate) use batch::Batch;
pub(crate) use prepared::{Labels, PreparedEntry};
pub(crate) use signing::Signer;
pub(crate) use spill::{Unrecorded, recover};
pub(crate) use writer::{Ledger, LedgerDown};
