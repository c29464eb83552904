//! The flags that configure a gate, which `serve` and `run` share.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::StoreArg;
use super::ca::CaArgs;
use crate::app::server::Config;
use crate::notify;
use crate::policy::HostPattern;
use crate::rules::{LiveRules, load_plan};
use crate::system::limits::{Limits, Timeout};
use crate::system::{StateDir, diagnostics};
use crate::upstream::{ClientCertificate, ParentProxy, read_roots};

const PROXY_SYNTAX: &str = "--upstream-proxy takes http://HOST:PORT or \
    http://USER:PASSWORD@HOST:PORT, with any / ? # or % in the password percent-encoded";

#[derive(clap::Args)]
pub(super) struct GateArgs {
    /// The rules, exactly as named; may be repeated [default: builtin:default]
    #[arg(long, value_name = "FILE|builtin:NAME")]
    pub rules: Vec<String>,
    /// The task's steps, in YAML or TOML; its `task` names the task
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Also trust sites that this CA signed; may be repeated
    #[arg(long, value_name = "PEM")]
    upstream_ca: Vec<PathBuf>,
    /// Show this client certificate to the hosts that GLOB names; may be repeated
    #[arg(long, value_name = "GLOB=PEM[,KEY]")]
    upstream_cert: Vec<String>,
    /// Reach sites and webhooks through this proxy, as http://[USER:PASSWORD@]HOST:PORT
    // Parsed later, because clap's error would print the password.
    #[arg(
        long,
        value_name = "URL",
        env = "WRITEGATE_UPSTREAM_PROXY",
        hide_env_values = true
    )]
    upstream_proxy: Option<String>,
    /// Reach these hosts without --upstream-proxy; may be repeated, or a list with commas
    #[arg(
        long,
        value_name = "GLOB",
        env = "WRITEGATE_UPSTREAM_BYPASS",
        value_delimiter = ','
    )]
    upstream_bypass: Vec<HostPattern>,
    #[command(flatten)]
    ca: CaArgs,
    /// Refuse every other host before any DNS look-up; may be repeated
    #[arg(long, value_name = "GLOB")]
    only_host: Vec<HostPattern>,
    /// Refuse all but the read and support tiers
    #[arg(long)]
    read_only: bool,
    /// Hold what no rule names and propose a rule for it, instead of blocking it
    #[arg(long)]
    ask: bool,
    /// POST a signed, Slack-compatible notice here when a person is needed; may be repeated
    #[arg(
        long = "webhook",
        value_name = "URL",
        env = "WRITEGATE_WEBHOOK",
        hide_env_values = true
    )]
    webhooks: Vec<String>,
    /// Run this shell command with the same notice as JSON on standard input; may be repeated
    #[arg(long = "notify-command", value_name = "CMD")]
    commands: Vec<String>,
    #[command(flatten)]
    pub store: StoreArg,
    #[command(flatten)]
    limits: LimitArgs,
}

impl GateArgs {
    pub fn config(self, state: &StateDir, reload: bool) -> Result<Config> {
        let rules = LiveRules::load(&self.rules, state, reload)?;
        for warning in rules.policy().warnings() {
            diagnostics::warn(format_args!("{warning}"));
        }
        let mut upstream_roots = Vec::new();
        for path in &self.upstream_ca {
            upstream_roots.extend(read_roots(path)?);
        }
        let mut client_certificates = Vec::new();
        for flag in &self.upstream_cert {
            let certificate = ClientCertificate::read(flag);
            client_certificates.push(certificate.context("cannot use --upstream-cert")?);
        }
        let parent_proxy = match &self.upstream_proxy {
            Some(url) => Some(Arc::new(
                ParentProxy::parse(url, self.upstream_bypass).context(PROXY_SYNTAX)?,
            )),
            None => None,
        };
        Ok(Config {
            store: self.store.store,
            plan: self.plan.as_deref().map(load_plan).transpose()?,
            upstream_roots,
            client_certificates,
            parent_proxy,
            ca: self.ca.into(),
            only_hosts: self.only_host,
            read_only: self.read_only,
            ask: self.ask,
            notify: notify::Options {
                webhooks: self.webhooks,
                commands: self.commands,
            },
            limits: self.limits.into(),
            ..Config::new(state.clone(), rules)
        })
    }
}

#[derive(clap::Args)]
struct LimitArgs {
    /// How long a client may take over a handshake or a head, pause within a body, or stay idle
    #[arg(long, value_name = "TIME", help_heading = "Limits", default_value_t = Limits::default().client_timeout)]
    client_timeout: Timeout,
    /// How long looking up a site and connecting to it may take, with TLS
    #[arg(long, value_name = "TIME", help_heading = "Limits", default_value_t = Limits::default().connect_timeout)]
    connect_timeout: Timeout,
    /// How long a site may take to begin its answer, and either side may leave bytes unread
    #[arg(long, value_name = "TIME", help_heading = "Limits", default_value_t = Limits::default().answer_timeout)]
    answer_timeout: Timeout,
    /// How long an upload may take, an answer may pause, or a WebSocket be quiet before a ping
    #[arg(long, value_name = "TIME", help_heading = "Limits", default_value_t = Limits::default().stream_timeout)]
    stream_timeout: Timeout,
    /// The largest body of a request
    #[arg(long, value_name = "MIB", help_heading = "Limits", default_value_t = Limits::default().max_body_mib)]
    max_body_mib: NonZeroU32,
    /// The room in the state folder for all the bodies, in progress or held, that are not in memory
    #[arg(long, value_name = "MIB", help_heading = "Limits", default_value_t = Limits::default().max_spool_mib)]
    max_spool_mib: NonZeroU32,
}

impl From<LimitArgs> for Limits {
    fn from(args: LimitArgs) -> Self {
        Self {
            client_timeout: args.client_timeout,
            connect_timeout: args.connect_timeout,
            answer_timeout: args.answer_timeout,
            stream_timeout: args.stream_timeout,
            max_body_mib: args.max_body_mib,
            max_spool_mib: args.max_spool_mib,
        }
    }
}
