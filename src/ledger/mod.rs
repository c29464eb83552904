//! Writes the signed hash chain that records what was asked, what was decided and what left.

mod action;
mod backlog;
mod batch;
mod chain_writer;
mod deadline;
mod job;
mod permit;
mod signing;
mod spill;
#[cfg(test)]
mod tests;
mod unchained;
mod writer;

pub(crate) use action::{ask_to_reveal, change_all_tasks, change_task, with_actions};
pub(crate) use batch::Batch;
pub(crate) use permit::{
    HoldStatus, Judged, MayPass, MustHold, NotPermitted, PendingHold, Permit, Receipt, Route,
};
pub(crate) use signing::{Signer, local_runs};
pub(crate) use spill::{Unrecorded, recover};
use unchained::UnchainedEntry;
pub(crate) use writer::{Ledger, LedgerDown};
