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
//! Each folder imports only from those above it in this table, which `tests/it/layers.rs` checks.
//!
//! | folder | holds |
//! |---|---|
//! | `model` | Ids, tiers, a request and its operations, ledger entries, the states of a hold and a task. No I/O. |
//! | `inspect` | Reads a request into operations, with one file for each wire format. No I/O. |
//! | `redact` | Masks credentials in whatever is stored or shown. No I/O. |
//! | `evidence` | Reads the pages that a site served, to say what a request does. No I/O. |
//! | `policy` | What a rule matches, the verdict on a request, and plans. No I/O. |
//! | `system` | The state folder, the terminal, logs, metrics, TLS trust, and memory and disk for bodies. |
//! | `rules` | Rule files: their keys and syntax, reloading, teaching and drafting. |
//! | `store` | Every query, for SQLite and PostgreSQL. |
//! | `ledger` | Writes the signed hash chain, and gives a `Permit` for a request that it has recorded. |
//! | `audit` | Reads it back: verification, export, log formats and reports. |
//! | `upstream` | The one place that dials. |
//! | `gate` | Judges each request, then passes, holds or refuses it, and checks the site's response. |
//! | `agent` | What agents talk to: `writegate.internal` and the MCP server. |
//! | `proxy` | What clients connect to: CONNECT, TLS with the gate's CA, and WebSockets. |
//! | `console` | What approvers use: the web page, with its HTML and scripts, and its API. |
//! | `notify` | Webhooks and command hooks. |
//! | `runner` | Starts commands and browsers behind a gate, and confines them. |
//! | `app` | Puts the parts together: a running gate, the demo, `doctor`. |
//! | `cli` | Flags and printing. |
//! | `fuzzing` | The entry points of the fuzz targets. Not in a normal build. |
//!
//! The supported interface is the command line, so this library exports only [`main`].

mod agent;
mod app;
mod audit;
mod cli;
mod console;
mod evidence;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gate;
mod inspect;
mod ledger;
mod model;
mod notify;
mod policy;
mod proxy;
mod redact;
mod rules;
mod runner;
mod store;
mod system;
mod upstream;

pub use cli::main;
