//! `writegate run`

use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::gate_flags::GateArgs;
use super::verify::{Expect, Format};
use crate::app::run::{self, Options};
use crate::app::server::Config;
use crate::model::TaskId;
use crate::runner::confine::Helper;
use crate::system::StateDir;
use crate::system::terminal::say;

/// Run a command behind a gate of its own, then verify what left
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate run --expect no-write-attempts -- npx playwright test
  writegate run --expect held=publish --junit writegate.xml -- python3 publish.py

With no-write-attempts the gate refuses each write at once, as with --read-only.
Exits 1 if the verification fails, and otherwise with the command's own code.")]
pub(super) struct Args {
    /// The task that all its traffic belongs to [default: the plan's, or a new name]
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    #[command(flatten)]
    expect: Expect,
    /// Make the gate the command's only way out, and hide the state folder from it (Linux)
    #[arg(long)]
    confine: bool,
    /// When the command ends, wait for its holds to be decided instead of interrupting them
    #[arg(long)]
    wait: bool,
    /// How the verdict is printed on standard error
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// Also write the verdict to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Where the command finds the proxy
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// Where the console is served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    admin: SocketAddr,
    #[command(flatten)]
    gate: GateArgs,
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

// The hidden subcommand that `--confine` starts.
#[derive(clap::Args)]
pub(super) struct Confined {
    #[arg(long)]
    channel: RawFd,
    #[arg(long)]
    proxy: SocketAddr,
    #[arg(long)]
    folder: Vec<PathBuf>,
    #[arg(long)]
    database: Option<PathBuf>,
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Confined {
    pub fn run(self) -> Result<ExitCode> {
        let helper = Helper {
            channel: self.channel,
            proxy: self.proxy,
            folders: self.folder,
            database: self.database,
            command: self.command,
        };
        helper.run()
    }
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    // The rule files are not reloaded, since the command could edit them.
    let config = args.gate.config(state, false)?;
    let options = Options {
        task: args.task,
        command: args.command,
        wait_for_holds: args.wait,
        may_be_idle: false,
        junit: args.junit,
    };
    let config = Config {
        listen: args.listen,
        admin: args.admin,
        confined: args.confine,
        ..config
    };
    let expected = args.expect.criteria(Vec::new());
    let code = run::run(config, options, expected, |findings| {
        say(format_args!("{}", args.format.render(findings)?.trim_end()));
        Ok(())
    })?;
    Ok(ExitCode::from(code))
}
