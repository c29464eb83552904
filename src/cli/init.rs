//! `writegate init`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::StoreArg;
use crate::agent::mcp::client_config::merge;
use crate::app::mcp_config::{self, absolute, playwright_command};
use crate::model::{TaskId, printable};
use crate::policy::HostPattern;
use crate::rules::{load_plan, load_policy};
use crate::system::StateDir;
use crate::upstream::read_roots;

/// Print an MCP client's configuration: a gated Playwright MCP, and the agent's tools
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate init --wrap --write .mcp.json
  writegate init --plan publish.yaml --write .mcp.json
  writegate init --task audit --only-host cms.example.com -- --headless")]
pub(super) struct Args {
    /// Configure one server, `mcp --wrap`, whose results say what the gate did
    #[arg(long)]
    wrap: bool,
    /// The agent's task [default: the plan's, or agent]
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    /// The task's steps, in YAML or TOML
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// The rules, exactly as named; may be repeated [default: builtin:default]
    #[arg(long, value_name = "FILE|builtin:NAME")]
    rules: Vec<String>,
    /// Also trust sites that this CA signed; may be repeated
    #[arg(long, value_name = "PEM")]
    upstream_ca: Vec<PathBuf>,
    /// Refuse every other host before any DNS look-up; may be repeated
    #[arg(long, value_name = "GLOB")]
    only_host: Vec<String>,
    /// The folder that keeps logins [default: that of `writegate browser`]
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// Confine Playwright MCP and its browser (Linux); needs a --profile outside the state folder
    #[arg(long, requires = "profile")]
    confine: bool,
    /// Add the servers to this JSON file instead, and keep the rest of it
    #[arg(long, value_name = "FILE")]
    write: Option<PathBuf>,
    #[command(flatten)]
    store: StoreArg,
    /// More arguments for Playwright MCP
    #[arg(last = true, value_name = "PLAYWRIGHT_MCP_ARGS")]
    extra: Vec<String>,
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let plan = args.plan.as_deref().map(load_plan).transpose()?;
    let task = args.task.clone().or(plan.and_then(|plan| plan.task));
    let task = task.unwrap_or_else(|| "agent".into());
    let mut run_args = args.gate_flags()?;
    run_args.push("--".into());
    run_args.extend(playwright_command(
        args.profile.as_deref(),
        args.confine,
        state,
    )?);
    run_args.extend(args.extra);
    let store = args.store.store.as_deref();
    let servers = mcp_config::servers(state, store, &task, run_args, args.wrap)?;
    match &args.write {
        Some(path) => mcp_config::add_to_file(path, &servers)
            .with_context(|| format!("{} was left as it is", path.display()))?,
        None => writeln!(stdout(), "{}", merge("", false, &servers)?.text.trim_end())?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// The flags for the gate. The files that they name are checked now, because an MCP
    /// client seldom shows why a server failed to start.
    fn gate_flags(&self) -> Result<Vec<String>> {
        load_policy(&self.rules)?;
        let mut flags = Vec::new();
        if let Some(plan) = &self.plan {
            flags.extend(["--plan".into(), absolute(plan)?]);
        }
        for rules in &self.rules {
            let source = match rules.starts_with("builtin:") {
                true => rules.clone(),
                false => absolute(rules.as_ref())?,
            };
            flags.extend(["--rules".into(), source]);
        }
        for pem in &self.upstream_ca {
            read_roots(pem)?;
            flags.extend(["--upstream-ca".into(), absolute(pem)?]);
        }
        for host in &self.only_host {
            host.parse::<HostPattern>()
                .map_err(|why| anyhow::anyhow!("--only-host {}: {why}", printable(host)))?;
            flags.extend(["--only-host".into(), host.clone()]);
        }
        flags.extend(self.confine.then(|| "--confine".into()));
        Ok(flags)
    }
}
