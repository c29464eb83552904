//! `writegate serve`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::StoreArg;
use super::console::ExposureArgs;
use super::retain::{Pruner, Retention};
use crate::app::server::{Config, Server};
use crate::policy::HostPattern;
use crate::proxy::ca::CaSource;
use crate::rules::LiveRules;
use crate::system::limits::Limits;
use crate::system::{StateDir, diagnostics};
use crate::upstream::{ParentProxyArgs, read_roots};

/// Run the gate
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate serve
  writegate serve --rules builtin:default --rules cms.toml --only-host '*.example.com'
  writegate serve --read-only --upstream-ca intranet-ca.pem")]
pub(super) struct Args {
    /// Where clients find the proxy
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Where the console, the health routes and the metrics are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8081")]
    admin: SocketAddr,
    #[command(flatten)]
    exposure: ExposureArgs,
    /// Take the proxy user name as the task, with the password from `writegate task add`
    #[arg(long)]
    require_task: bool,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    retention: Retention,
}

#[derive(clap::Args)]
pub(super) struct GateArgs {
    /// The rules, exactly as named; may be repeated [default: builtin:default]
    #[arg(long, value_name = "FILE|builtin:NAME")]
    rules: Vec<String>,
    /// The task's steps, in YAML or TOML; its `task` names the task
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Also trust sites that this CA signed; may be repeated
    #[arg(long, value_name = "PEM")]
    upstream_ca: Vec<PathBuf>,
    #[command(flatten)]
    parent_proxy: ParentProxyArgs,
    #[command(flatten)]
    ca: CaSource,
    /// Refuse every other host before any DNS look-up; may be repeated
    #[arg(long, value_name = "GLOB")]
    only_host: Vec<HostPattern>,
    /// Refuse all but the read and support tiers
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    notify: crate::notify::Options,
    #[command(flatten)]
    store: StoreArg,
    #[command(flatten)]
    limits: Limits,
}

impl GateArgs {
    pub fn config(self, state: &StateDir, reload: bool) -> Result<Config> {
        let rules = LiveRules::load(&self.rules, state, reload)?;
        for warning in rules.policy().warnings() {
            diagnostics::warn(format_args!("{warning}"));
        }
        let roots: Vec<_> = self
            .upstream_ca
            .iter()
            .map(|path| read_roots(path))
            .collect::<Result<_>>()?;
        Ok(Config {
            store: self.store.store,
            plan: self
                .plan
                .as_deref()
                .map(crate::rules::load_plan)
                .transpose()?,
            upstream_roots: roots.concat(),
            parent_proxy: self.parent_proxy.parent_proxy()?,
            ca: self.ca,
            only_hosts: self.only_host,
            read_only: self.read_only,
            notify: self.notify,
            limits: self.limits,
            ..Config::new(state.clone(), rules)
        })
    }
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let config = args.gate.config(state, true)?;
    let planned = config.plan.as_ref().and_then(|plan| plan.task.clone());
    let config = Config {
        listen: args.listen,
        admin: args.admin,
        exposure: args.exposure.exposure()?,
        task: (!args.require_task).then(|| planned.unwrap_or_default()),
        ..config
    };
    let pruner = args.retention.check(state, config.store.clone())?;
    crate::system::limits::descriptors::raise_limit();
    let runtime = super::runtime()?;
    let served = runtime.block_on(async {
        let server = Server::start(config).await?;
        server.print_banner();
        pruner.map(Pruner::start).transpose()?;
        server.run_until_signal().await
    });
    // A DNS look-up that hangs must not keep the process alive.
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}
