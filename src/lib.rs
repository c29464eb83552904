//! An intercepting HTTP(S) proxy that lets reads through, records writes, holds irreversible
//! requests until a person approves them, and blocks what no rule names.
//!
//! ```text
//! client -> proxy -> inspect -> policy -> gate -> ledger -> upstream -> site
//!           listen,  request    operations  pass,   commit,   the one place
//!           TLS,     to its     to a        hold or  then     that dials; it
//!           CONNECT  operations verdict     refuse   a Permit takes a Permit
//! ```
//!
//! `inspect`, `policy` and `redact` are pure. `upstream` accepts only a `Permit`, which only the
//! gate's recording step can make, so the compiler checks that nothing leaves unjudged or
//! unrecorded. Approvers never talk to a gate: they write a decision to the `store`.
//!
//! The supported interface is the command line, so this library exports only [`main`].

mod ca;
mod cli;
mod confine;
mod console;
mod demo;
mod diagnostics;
mod doctor;
mod draft;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gate;
mod headers;
mod hold;
mod id;
mod inspect;
mod internal;
mod launch;
mod ledger;
mod limits;
mod log;
mod mcp;
mod metrics;
mod notify;
mod origin;
mod outbound;
mod payload;
mod plan;
mod policy;
mod proxy;
mod redact;
mod report;
mod reveal;
mod sample;
mod server;
mod state;
mod store;
mod task;
mod terminal;
mod tls;
mod upstream;
mod verify;

pub use cli::main;
