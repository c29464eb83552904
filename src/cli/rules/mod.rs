//! `writegate rules`: work on rules with no gate running.

mod check;
mod classify;
mod explain;
mod import;
mod suggest;
mod test;

use std::io::{self, Write};
use std::process::ExitCode;

use crate::policy::Policy;
use crate::rules::draft::Draft;
use crate::system::StateDir;
use crate::system::terminal::say;

const SCHEMA: &str = include_str!("../../../rules/schema.json");

/// Check, explain, test and draft rules, with no gate running
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Load rule files, and report any mistake with its line
    #[command(after_help = check::EXAMPLES)]
    Check(check::Args),
    /// Show how one request is judged, and why
    #[command(after_help = explain::EXAMPLES)]
    Explain(explain::Args),
    /// Read requests as JSON Lines on standard input, and print the tier of each
    #[command(after_help = classify::EXAMPLES)]
    Classify(Sources),
    /// Check that each request in some JSON Lines files gets the tier that it expects
    #[command(after_help = test::EXAMPLES)]
    Test(test::Args),
    /// Draft rules for what the gate blocked, or for a browser's HAR file
    #[command(after_help = suggest::EXAMPLES)]
    Suggest(suggest::Args),
    /// Draft rules from an OpenAPI or Swagger document
    #[command(after_help = import::EXAMPLES)]
    Import(import::Args),
    /// Print the JSON Schema of rule files, for editors
    #[command(after_help = "Example:\n  writegate rules schema > writegate.schema.json")]
    Schema,
}

pub(crate) fn run(args: Args, state: &StateDir) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Check(args) => check::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Classify(sources) => classify::run(&sources),
        Command::Test(args) => test::run(args),
        Command::Suggest(args) => suggest::run(args, state),
        Command::Import(args) => import::run(args, state),
        Command::Schema => {
            io::stdout().write_all(SCHEMA.as_bytes())?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

#[derive(clap::Args)]
struct Sources {
    /// A rule file or a built-in pack; may be repeated [default: builtin:default]
    #[arg(long, value_name = "FILE|builtin:NAME")]
    rules: Vec<String>,
}

impl Sources {
    fn load(&self) -> anyhow::Result<Policy> {
        let policy = crate::rules::load_policy(&self.rules)?;
        for warning in policy.warnings() {
            crate::system::diagnostics::warn(format_args!("{warning}"));
        }
        Ok(policy)
    }
}

fn print_draft(draft: Draft) -> anyhow::Result<ExitCode> {
    let count = draft.rule_count();
    let left_out = draft.left_out();
    for skipped in draft.skipped() {
        say(format_args!("warning: skipped {skipped}"));
    }
    io::stdout().write_all(draft.finish()?.as_bytes())?;
    match count {
        0 => say(format_args!("nothing needs a new rule")),
        1 => say(format_args!("drafted 1 rule; read it before use")),
        _ => say(format_args!("drafted {count} rules; read them before use")),
    }
    if left_out > 0 {
        say(format_args!(
            "warning: left out {left_out} that cannot be read, or named exactly and without a secret"
        ));
    }
    Ok(ExitCode::SUCCESS)
}
