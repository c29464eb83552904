//! The command line.

mod agent;
mod approvers;
mod archive;
mod browser;
mod ca;
mod card;
mod console;
mod demo;
mod doctor;
mod gate_flags;
mod holds;
mod init;
mod keys;
mod learn;
mod log;
mod manual;
mod plan;
mod proposal;
mod retain;
mod review;
mod rules;
mod run;
mod serve;
mod tasks;
mod verify;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use serde::Serialize;

use crate::model::{HoldState, TaskChange, printable};
use crate::runner::environment;
use crate::store::Store;
use crate::system::{StateDir, diagnostics, terminal};

const LOG_FORMAT: &str = "WRITEGATE_LOG_FORMAT";
const EXAMPLES: &str = "\
Examples:
  writegate demo                 a sample admin site behind a gate
  writegate learn URL            do a job once, and get the rules for it
  writegate serve                run a gate on 127.0.0.1:8080
  writegate browser URL          start Chromium behind it
  writegate pending              what is waiting for a person
  writegate approve 3f9a1c07be   send one held request, once

Exit codes: 0 success, 1 a check failed, 2 bad usage or input.
RUST_LOG=writegate=debug shows what the gate is doing.";

/// A proxy that lets reads through, records writes, and holds irreversible requests until a person
/// approves them.
#[derive(Parser)]
#[command(name = "writegate", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    /// The folder with the CA and the ledger [default: the user's state directory]
    #[arg(
        long,
        global = true,
        value_name = "DIR",
        env = "WRITEGATE_STATE",
        help_heading = "Global options"
    )]
    state: Option<PathBuf>,
    /// How standard error is written
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        env = LOG_FORMAT,
        ignore_case = true,
        default_value = "text",
        help_heading = "Global options"
    )]
    log_format: LogFormat,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Serve(serve::Args),
    Learn(learn::Args),
    Run(run::Args),
    Browser(browser::Args),
    Console(console::Args),
    Pending(holds::Pending),
    /// Show what a held request would do, redacted
    #[command(after_help = "Example:\n  writegate show 3f9a1c07be")]
    Show(holds::HoldArg),
    /// Send one held request, once
    #[command(
        after_help = "Examples:\n  writegate approve 3f9a1c07be\n  writegate approve 3f9a1c07be --always write\n\nExits 1 if the hold is no longer pending."
    )]
    Approve(holds::Approve),
    /// Refuse one held request
    #[command(
        after_help = "Example:\n  writegate deny 3f9a1c07be --reason 'Wrong article'\n\nExits 1 if the hold is no longer pending."
    )]
    Deny(holds::Deny),
    Review(review::Args),
    /// Refuse a task's writes, or every task's, until `resume`
    #[command(
        after_help = "Examples:\n  writegate pause checkout --reason 'Wait for the release'\n  writegate pause"
    )]
    Pause(tasks::OneOrAll),
    /// Let a paused task write again, or every paused task
    #[command(after_help = "Example:\n  writegate resume checkout")]
    Resume(tasks::OneOrAll),
    /// End a task: its holds are refused, and it sends no more writes
    #[command(after_help = "Example:\n  writegate cancel checkout --reason 'Wrong account'")]
    Cancel(tasks::Cancel),
    Task(tasks::Args),
    Approver(approvers::Args),
    Plan(plan::Show),
    Step(agent::Step),
    Report(plan::Report),
    Mcp(agent::Mcp),
    Init(init::Args),
    Log(log::Args),
    Verify(verify::Args),
    Keys(keys::List),
    Export(archive::Export),
    Import(archive::Import),
    Prune(archive::Prune),
    Rules(rules::Args),
    Ca(ca::Args),
    Doctor(doctor::Args),
    Completions(manual::Completions),
    Man(manual::Man),
    #[command(hide = true)]
    Confined(run::Confined),
}

#[derive(clap::Args)]
struct StoreArg {
    /// The ledger and queue, as sqlite:PATH or postgres://USER@HOST/DATABASE [default: ledger.db in the state folder]
    #[arg(
        long,
        value_name = "URL",
        env = "WRITEGATE_STORE",
        hide_env_values = true
    )]
    store: Option<String>,
}

impl StoreArg {
    fn open(&self, state: &StateDir) -> Result<Store> {
        Store::open(state, self.store.as_deref())
    }

    fn open_existing(&self, state: &StateDir) -> Result<Store> {
        Store::open_existing(state, self.store.as_deref())
    }
}

#[derive(clap::Args)]
struct JsonAndStore {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() && asks_for_json_logs() => {
            diagnostics::start(true);
            diagnostics::fail(format_args!("{}", usage.to_string().trim_end()));
            return ExitCode::from(2);
        }
        Err(usage) => usage.exit(),
    };
    diagnostics::start(cli.log_format == LogFormat::Json);
    run(cli).unwrap_or_else(|error| {
        // A reader such as `head` closes the pipe once it has read enough.
        if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        diagnostics::fail(format_args!("{error:#}"));
        ExitCode::from(2)
    })
}

/// Finds `--log-format json` in a command line that does not parse, so that the error is JSON too.
fn asks_for_json_logs() -> bool {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let words: Vec<_> = words.take_while(|word| word != "--").collect();
    let mut pieces = words.iter().flat_map(|word| word.splitn(2, '='));
    let format = match pieces.find(|piece| *piece == "--log-format") {
        Some(_) => pieces.next().map(Into::into),
        None => std::env::var(LOG_FORMAT).ok(),
    };
    format.is_some_and(|format| format.eq_ignore_ascii_case("json"))
}

fn run(cli: Cli) -> Result<ExitCode> {
    let state = &StateDir::locate(cli.state.as_deref())?;
    // Stops a well-meaning agent from approving its own requests. Only confinement can enforce this.
    let is_for_a_person = matches!(
        cli.command,
        Command::Approve(_)
            | Command::Review(_)
            | Command::Learn(_)
            | Command::Resume(_)
            | Command::Console(_)
            | Command::Approver(_)
            | Command::Prune(_)
            | Command::Task(_)
    );
    anyhow::ensure!(
        !(is_for_a_person && std::env::var_os(environment::RUN).is_some()),
        "this command is for a person, and does not work inside `writegate run`; ask them to use another terminal or the console"
    );
    match cli.command {
        Command::Demo(args) => demo::run(args, state),
        Command::Serve(args) => serve::run(args, state),
        Command::Learn(args) => learn::run(args, state),
        Command::Browser(args) => browser::run(args, state),
        Command::Console(args) => console::run(args, state),
        Command::Pending(args) => args.run(state),
        Command::Show(hold) => hold.show(state),
        Command::Approve(args) => args.run(state),
        Command::Deny(args) => args.hold.decide(HoldState::Denied, args.reason, state),
        Command::Pause(args) => args.change.apply(TaskChange::Pause, args.task, state),
        Command::Resume(args) => args.change.apply(TaskChange::Resume, args.task, state),
        Command::Cancel(args) => args.change.apply(TaskChange::Cancel, args.task, state),
        Command::Task(args) => tasks::run(args, state),
        Command::Review(args) => review::run(args, state),
        Command::Approver(args) => approvers::run(args, state),
        Command::Verify(args) => verify::run(args, state),
        Command::Keys(args) => args.run(state),
        Command::Export(args) => args.run(state),
        Command::Import(args) => args.run(state),
        Command::Prune(args) => args.run(state),
        Command::Run(args) => run::run(args, state),
        Command::Confined(helper) => helper.run(),
        Command::Plan(args) => args.run(),
        Command::Step(args) => args.run(state),
        Command::Report(args) => args.run(state),
        Command::Mcp(args) => args.run(state),
        Command::Init(args) => init::run(args, state),
        Command::Log(args) => log::run(args, state),
        Command::Rules(args) => rules::run(args, state),
        Command::Ca(args) => ca::run(args, state),
        Command::Doctor(args) => doctor::run(args, state),
        Command::Completions(args) => args.run(),
        Command::Man(args) => args.run(),
    }
}

/// Prints a command's result on standard output: `value` if JSON was asked for, otherwise `lines`.
fn print(as_json: bool, value: &impl Serialize, lines: &[String]) -> Result<ExitCode> {
    match as_json {
        true => writeln!(io::stdout(), "{}", terminal::json(value)?)?,
        false => print_lines(lines)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Escapes what could deceive a terminal, since the lines may quote traffic.
fn print_lines(lines: &[String]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    lines
        .iter()
        .try_for_each(|line| writeln!(out, "{}", printable(line)))
}
