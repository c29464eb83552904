//! The record of what was asked, what was decided and what left.

mod action;
mod batch;
mod chain;
mod deadline;
mod draft;
mod entry;
mod job;
mod progress;
mod scribe;
mod signing;
mod spill;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use action::{Action, ActionEvent, TaughtRule, with_actions};
pub(crate) use batch::Batch;
pub(crate) use chain::Head;
pub(crate) use draft::{Draft, Labels};
pub(crate) use entry::*;
pub(crate) use progress::{Progress, Values};
pub(crate) use signing::{Claim, PUBLIC_FILE, PublicKey, Signer};
pub(crate) use spill::{Unrecorded, recover};
pub(crate) use writer::{Ledger, LedgerDown};
