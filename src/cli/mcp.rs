//! `writegate mcp`

use std::process::ExitCode;

use anyhow::Result;

use super::plan::WhichGate;
use crate::agent::internal::GateClient;
use crate::agent::mcp::GateLocator;
use crate::audit::report::Report;
use crate::system::StateDir;

/// Serve an agent's tools over MCP, on standard input and output
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  writegate mcp --task agent\n\n`writegate init` prints the configuration for an MCP client."
)]
pub(super) struct Args {
    #[command(flatten)]
    gate: WhichGate,
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let runtime = super::runtime()?;
    let served = runtime.block_on(crate::agent::mcp::serve(Located(args.gate, state.clone())));
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}

struct Located(WhichGate, StateDir);

impl GateLocator for Located {
    fn gate(&self) -> Result<GateClient> {
        self.0.link(&self.1)
    }

    fn recorded(&self) -> Result<Option<Report>> {
        self.0.recorded(&self.1)
    }
}
