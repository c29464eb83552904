//! `writegate mcp`

use std::process::ExitCode;

use anyhow::Result;

use super::plan::WhichGate;
use crate::state::StateDir;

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
    let (runtime, state) = (super::runtime()?, state.clone());
    let served = runtime.block_on(crate::mcp::serve(move || args.gate.link(&state)));
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}
