//! `rules check`.

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::json;

use super::Sources;
use crate::system::terminal::say;

pub(super) const EXAMPLES: &str = "\
Examples:
  writegate rules check site.toml
  writegate rules check builtin:default risk-rules.yaml --json";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Rule files or packs, loaded together as the gate would load them
    #[arg(value_name = "FILE")]
    files: Vec<String>,
    #[command(flatten)]
    sources: Sources,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.sources.rules.append(&mut args.files);
    let policy = args.sources.load()?;
    let dead = policy.dead_rules();
    for warning in &dead {
        say(format_args!("warning: {warning}"));
    }
    let warnings = [policy.warnings(), &dead].concat();
    let count = policy.rule_count();
    let digest = policy.digest();
    let result = if args.json {
        json!({ "rules": count, "digest": digest, "warnings": warnings }).to_string()
    } else {
        let noun = if count == 1 { "rule" } else { "rules" };
        format!("ok: {count} {noun}, digest {digest}")
    };
    writeln!(io::stdout(), "{result}")?;
    Ok(ExitCode::SUCCESS)
}
