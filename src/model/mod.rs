//! The values that every other folder shares: ids, tiers, a request and its operations, ledger
//! entries, and the states of a hold and a task. No I/O.

mod action;
mod attempt;
mod chain;
mod content;
mod entry;
mod evidence;
pub(crate) mod headers;
mod hold;
mod id;
mod operation;
mod origin;
mod plan;
mod proposal;
mod redacted;
mod reveal;
mod settings;
mod signature;
mod task;
mod task_event;
mod text;
mod tier;

pub(crate) use action::*;
pub(crate) use chain::*;
pub(crate) use content::*;
pub(crate) use entry::*;
pub(crate) use evidence::*;
pub(crate) use hold::*;
pub(crate) use id::*;
pub(crate) use operation::*;
pub(crate) use origin::*;
pub(crate) use plan::*;
pub(crate) use proposal::*;
pub(crate) use redacted::*;
pub(crate) use reveal::*;
pub(crate) use settings::*;
pub(crate) use signature::*;
pub(crate) use task::*;
pub(crate) use task_event::*;
pub(crate) use text::*;
pub(crate) use tier::*;
