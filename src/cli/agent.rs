//! `writegate step` and `mcp`, which an agent uses to talk to its gate.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Arg;
use http::{Method, StatusCode};
use serde_json::json;

use super::StoreArg;
use super::gate_flags::GateArgs;
use super::verify::Format;
use crate::agent::internal::segment;
use crate::agent::mcp::{self, GateLocator};
use crate::app::locate::GateQuery;
use crate::app::run::{self, Options};
use crate::app::server::Config;
use crate::app::{block_on, wrap};
use crate::audit::verify::Criteria;
use crate::model::{TaskId, printable};
use crate::runner::{environment, variable};
use crate::system::StateDir;
use crate::system::terminal::say;

const NO_TRAFFIC: &str = "writegate: no request reached a site through the gate; if a page loaded, it went around the gate";

/// Announce a step of the plan, or report what it gave
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate step publish
  writegate step publish --pass --text Published --url https://cms.example.com/admin/articles/123

Exits 1 if the step is already over, since steps only go forward.")]
pub(super) struct Step {
    id: String,
    /// Report that the step gave what it expects
    #[arg(long, group = "result")]
    pass: bool,
    /// Report that it did not, which pauses the task's writes
    #[arg(long, group = "result")]
    fail: bool,
    /// The page's text
    #[arg(long, requires = "result", allow_hyphen_values = true)]
    text: Option<String>,
    /// The page's URL
    #[arg(long, requires = "result")]
    url: Option<String>,
    #[command(flatten)]
    gate: WhichGate,
    #[command(flatten)]
    store: StoreArg,
}

#[derive(clap::Args)]
struct WhichGate {
    /// The gate, as http://[TASK:PASSWORD@]HOST:PORT; `run` sets this [default: the one that is running]
    #[arg(long, value_name = "URL", env = environment::PROXY, hide_env_values = true)]
    proxy: Option<String>,
    /// The gate's task, by which a running gate is found
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
}

/// Serve a gated browser or an agent's tools over MCP, on standard input and output
#[derive(clap::Args)]
#[command(mut_args = only_with_wrap, after_help = "\
Examples:
  writegate mcp --wrap -- npx @playwright/mcp
  writegate mcp --task agent

`writegate init` prints the configuration for an MCP client.")]
pub(super) struct Mcp {
    /// Run CMD behind a gate of its own, and add what the gate did to each tool's result
    #[arg(long, requires = "command")]
    wrap: bool,
    /// Make the gate the command's only way out, and hide the state folder from it (Linux)
    #[arg(long)]
    confine: bool,
    #[command(flatten)]
    gate: WhichGate,
    #[command(flatten)]
    new_gate: GateArgs,
    /// A browser's MCP server. Inside a run, leave out --wrap, and it uses that run's gate
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

/// A flag such as `--read-only` must not be ignored when no gate is started. A flag that a variable
/// can set is exempt, since the variable may be meant for other commands.
fn only_with_wrap(arg: Arg) -> Arg {
    let always_applies = ["wrap", "task", "command"].contains(&arg.get_id().as_str());
    if always_applies || arg.get_env().is_some() {
        return arg;
    }
    arg.requires("wrap")
}

impl WhichGate {
    fn query(self, state: &StateDir, store: StoreArg) -> GateQuery {
        GateQuery {
            state: state.clone(),
            store: store.store,
            proxy: self.proxy,
            task: self.task,
        }
    }
}

impl Step {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let mut path = format!("/steps/{}", segment(&self.id));
        let mut body = String::new();
        if self.pass || self.fail {
            path += "/result";
            body = json!({ "passed": self.pass, "text": self.text, "url": self.url }).to_string();
        }
        let gate = self.gate.query(state, self.store).gate()?;
        let (status, response) = block_on(gate.call(Method::POST, &path, body))?;
        if status.is_success() {
            return Ok(ExitCode::SUCCESS);
        }
        let detail = response["detail"].as_str().unwrap_or(status.as_str());
        say(format_args!("writegate: {}", printable(detail)));
        let is_already_over = status == StatusCode::CONFLICT;
        Ok(ExitCode::from(if is_already_over { 1 } else { 2 }))
    }
}

impl Mcp {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        if self.wrap {
            return self.run_behind_new_gate(state);
        }
        let gate = self.gate.query(state, self.new_gate.store);
        if self.command.is_empty() {
            block_on(mcp::serve(gate))?;
            return Ok(ExitCode::SUCCESS);
        }
        ensure!(
            variable(environment::RUN).is_some(),
            "outside `writegate run` the command would have no gate; add --wrap"
        );
        Ok(block_on(wrap::relay(gate, &self.command))?.into())
    }

    fn run_behind_new_gate(self, state: &StateDir) -> Result<ExitCode> {
        ensure!(
            self.gate.proxy.is_none(),
            "--wrap starts a gate of its own, but --proxy or {} names another; inside `writegate run`, leave out --wrap",
            environment::PROXY
        );
        let config = Config {
            confined: self.confine,
            ..self.new_gate.config(state, false)?
        };
        let options = Options {
            task: self.gate.task,
            command: wrap::relay_command(state, self.command)?,
            wait_for_holds: false,
            may_be_idle: true,
            junit: None,
        };
        let code = run::run(config, options, Criteria::default(), |findings| {
            let verdict = match run::lacks_only_traffic(findings) {
                true => NO_TRAFFIC.into(),
                false => Format::Text.render(findings)?,
            };
            say(format_args!("{}", verdict.trim_end()));
            Ok(())
        })?;
        Ok(code.into())
    }
}
