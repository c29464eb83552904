//! The environment variables that point a command at its gate.

use std::net::SocketAddr;
use std::path::Path;

use tokio::process::Command;

use crate::model::{RunId, TaskId};

/// Set inside a run, to its id.
pub(crate) const RUN: &str = "WRITEGATE_RUN";
/// The gate's URL, for tools that take a proxy only as an argument.
pub(crate) const PROXY: &str = "WRITEGATE_PROXY";

/// curl reads only the lower-case `http_proxy`, and some others only the upper-case one.
const PROXIES: [&str; 9] = [
    PROXY,
    "HTTP_PROXY",
    "http_proxy",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "all_proxy",
    "npm_config_proxy",
    "npm_config_https_proxy",
];
const CA_FILES: [&str; 10] = [
    "WRITEGATE_CA",
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "DENO_CERT",
];
/// A `no_proxy` that exempts no host, and ends Chromium's own exception for loopback.
const NO_EXEMPTIONS: &str = "<-loopback>";
/// Removed from the command's environment: ways around the proxy, and the operator's secrets.
const CLEARED: [&str; 7] = [
    "NO_PROXY",
    "npm_config_noproxy",
    "auto_proxy",
    "WRITEGATE_STORE",
    "WRITEGATE_WEBHOOK",
    "WRITEGATE_UPSTREAM_PROXY",
    "WRITEGATE_CA_KEY",
];

pub(crate) fn set(command: &mut Command, proxy: SocketAddr, ca: &Path, run: &RunId, task: &TaskId) {
    for name in CLEARED {
        command.env_remove(name);
    }
    command
        .envs(PROXIES.map(|name| (name, format!("http://{proxy}"))))
        .envs(CA_FILES.map(|name| (name, ca)))
        .env(RUN, run.as_str())
        .env("WRITEGATE_TASK", task.as_str())
        .env("NODE_USE_ENV_PROXY", "1")
        .env("no_proxy", NO_EXEMPTIONS)
        // Selenium's usage report is a POST that the user never wrote.
        .env("SE_AVOID_STATS", "true");
}
