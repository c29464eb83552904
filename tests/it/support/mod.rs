//! What the tests share: an [`Origin`] that records what it received, a [`Gate`] in front of it and
//! a [`Client`] behind that. Every wait here ends, at the latest, in a panic after [`DEADLINE`].
//!
//! ```ignore
//! let site = Origin::tls().await;
//! let gate = Gate::start().await;
//! let publish = gate.client().post(site.url("/articles/1/publish")).start();
//! let hold = gate.hold().await;
//! assert!(site.received().is_empty());
//! gate.approve(&hold).await;
//! assert_eq!(publish.answer().await.status, 200);
//! assert_eq!(site.requests(), ["POST /articles/1/publish"]);
//! ```

mod admin;
mod api;
mod call;
mod cli;
mod client;
mod gate;
mod noise;
mod origin;
mod origin_socket;
pub(crate) mod postgres;
mod process;
pub(crate) mod raw;
pub(crate) mod routes;
mod script;
mod tls;
mod wait;

pub(crate) use admin::Admin;
pub(crate) use api::Api;
pub(crate) use call::{Answer, Call, InFlight};
pub(crate) use cli::{Output, run, writegate};
pub(crate) use client::{Client, Connection, Socket};
pub(crate) use gate::{Gate, GateBuilder};
pub(crate) use noise::noise;
pub(crate) use origin::{Origin, Received};
pub(crate) use process::Process;
pub(crate) use rustix::process::Signal;
pub(crate) use script::{Script, client_file};
pub(crate) use tls::{site_acceptor, site_ca_pem};
pub(crate) use wait::{DEADLINE, eventually, within};
