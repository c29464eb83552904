//! Black-box tests: the real binary between real clients and an origin that records what it got.
//! Those marked `#[ignore]` need more than Rust; `tests/run` installs it and runs them too.

#![allow(
    clippy::unwrap_used,
    clippy::disallowed_methods,
    reason = "tests panic to fail, and dial the gate as its clients do"
)]

mod access;
mod agent;
mod api;
mod ask;
mod aws;
mod bodies;
mod browser_holds;
mod ca;
mod clients;
mod compile_fail;
#[cfg(target_os = "linux")]
mod confine;
mod console;
mod demo;
mod differential;
mod disguised_secrets;
mod django;
mod doctor;
mod early_refusals;
mod evidence;
mod exact_keys;
mod faults;
mod first_start;
mod fleet;
#[cfg(target_os = "linux")]
mod half_saved_rules;
mod health;
mod hidden_acts;
mod holds;
mod init;
mod inspection;
mod install;
mod internal;
mod json_logs;
mod launch;
mod layers;
mod learn;
mod ledger;
mod lifecycle;
mod log;
mod long_waits;
mod manual;
mod mcp;
mod memory;
mod notify;
mod notify_retries;
mod origin_log;
mod own_roots;
mod pages;
mod plans;
mod postgres;
mod postgres_settings;
mod proposals;
mod proxy;
mod recipes;
mod refusals;
mod reload;
mod repeated_requests;
mod resource_use;
mod responses;
mod retain;
mod review;
mod rules;
mod run;
mod run_browsers;
mod run_bypasses;
mod secrets;
mod shared_ca;
mod sign_in;
mod site_connections;
mod site_handshakes;
mod small_apps;
mod spa;
mod stalls;
mod stopping;
mod store_trouble;
mod suggest;
mod support;
mod tampering;
mod tasks;
mod taught_in_store;
mod teach;
mod tunnel;
mod unknown_sites;
mod unusual_traffic;
mod uploads;
mod upstream;
mod upstream_proxy;
mod verify;
mod webrtc;
mod websocket;
mod word_lists;
mod wordpress;
mod wrap;
mod write_attempts;
