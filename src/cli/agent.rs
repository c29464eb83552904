//! `writegate step` and `mcp`, which an agent uses to talk to its gate.

use std::process::ExitCode;

use anyhow::Result;
use http::{Method, StatusCode};
use serde_json::json;

use super::StoreArg;
use crate::agent::internal::segment;
use crate::agent::mcp::{self, GateLocator};
use crate::app::block_on;
use crate::app::locate::GateQuery;
use crate::model::{TaskId, printable};
use crate::runner::environment;
use crate::system::StateDir;
use crate::system::terminal::say;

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
}

#[derive(clap::Args)]
struct WhichGate {
    /// The gate, as http://[TASK:PASSWORD@]HOST:PORT; `run` sets this [default: the one that is running]
    #[arg(long, value_name = "URL", env = environment::PROXY, hide_env_values = true)]
    proxy: Option<String>,
    /// Find the running gate by its task
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    #[command(flatten)]
    store: StoreArg,
}

/// Serve an agent's tools over MCP, on standard input and output
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  writegate mcp --task agent\n\n`writegate init` prints the configuration for an MCP client."
)]
pub(super) struct Mcp {
    #[command(flatten)]
    gate: WhichGate,
}

impl WhichGate {
    fn query(self, state: &StateDir) -> GateQuery {
        GateQuery {
            state: state.clone(),
            store: self.store.store,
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
        let gate = self.gate.query(state).gate()?;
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
        block_on(mcp::serve(self.gate.query(state)))?;
        Ok(ExitCode::SUCCESS)
    }
}
