//! `writegate rules`: work on rules with no gate running.

mod check;
mod classify;
mod draft;
mod explain;
mod import;
mod suggest;
mod test;

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use crate::model::Tier;
use crate::policy::{Policy, Verdict};
use crate::system::StateDir;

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

/// A verdict, as JSON.
#[derive(Serialize)]
struct Judged<'a> {
    tier: Tier,
    rule: Option<&'a str>,
    source: Option<&'a str>,
    reason: Option<&'a str>,
    summary: Option<&'a str>,
    category: Option<&'a str>,
    impact: Option<&'a str>,
}

impl<'a> From<&'a Verdict> for Judged<'a> {
    fn from(verdict: &'a Verdict) -> Self {
        let rule = verdict.rule.as_deref();
        Self {
            tier: verdict.tier,
            rule: rule.map(|rule| &*rule.id),
            source: rule.map(|rule| &*rule.source),
            reason: verdict.reason.as_deref(),
            summary: verdict.summary.as_deref(),
            category: rule.and_then(|rule| rule.category.as_deref()),
            impact: rule.and_then(|rule| rule.impact.as_deref()),
        }
    }
}
