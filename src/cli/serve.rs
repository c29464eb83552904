//! `writegate serve`

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;

use super::console::ExposureArgs;
use super::gate_flags::GateArgs;
use super::retain::Retention;
use crate::app::block_on;
use crate::app::server::{self, Config};
use crate::system::StateDir;

/// Run the gate
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate serve
  writegate serve --ask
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
    block_on(server::serve(config, pruner))?;
    Ok(ExitCode::SUCCESS)
}
