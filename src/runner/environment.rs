//! The variables that point a command at its gate. Pure.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::Path;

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
const TRUST: [&str; 10] = [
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
const NO_SITE: &str = "<-loopback>";
/// Ways around the proxy, and the operator's secrets.
pub(crate) const CLEARED: [&str; 7] = [
    "NO_PROXY",
    "npm_config_noproxy",
    "auto_proxy",
    "WRITEGATE_STORE",
    "WRITEGATE_WEBHOOK",
    "WRITEGATE_UPSTREAM_PROXY",
    "WRITEGATE_CA_KEY",
];

pub(crate) fn variables(
    proxy: SocketAddr,
    ca_file: &Path,
    run: &RunId,
    task: &TaskId,
) -> Vec<(&'static str, OsString)> {
    let proxies = PROXIES.map(|name| (name, format!("http://{proxy}").into()));
    let trust = TRUST.map(|name| (name, ca_file.into()));
    let others = [
        (RUN, run.as_str()),
        ("WRITEGATE_TASK", task.as_str()),
        ("NODE_USE_ENV_PROXY", "1"),
        ("no_proxy", NO_SITE),
        // Selenium's usage report is a POST that the user never wrote.
        ("SE_AVOID_STATS", "true"),
    ]
    .map(|(name, value)| (name, value.into()));
    proxies.into_iter().chain(trust).chain(others).collect()
}
