//! `rules test`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::Sources;
use crate::model::printable;
use crate::rules::cases::{Failure, Results};

pub(super) const EXAMPLES: &str = r#"Each line is a request, as for `rules classify`, with the tier that it should get:
  {"method": "POST", "url": "https://example.com/a/1/publish", "expect": "irreversible"}

Exits 1 if any request gets another tier.

Examples:
  writegate rules test --rules site.toml site.jsonl
  writegate rules test cases/*.jsonl --json"#;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files of cases, as JSON Lines
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let policy = args.sources.load()?;
    let mut results = Results::default();
    for file in &args.files {
        results.check_file(&policy, file)?;
    }
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&results)?)?;
    } else {
        for failure in &results.failures {
            writeln!(out, "{}", printable(&describe(failure)))?;
        }
        writeln!(out, "{} passed, {} failed", results.passed, results.failed)?;
    }
    Ok(ExitCode::from(u8::from(results.failed > 0)))
}

fn describe(failure: &Failure) -> String {
    let why = match (&failure.reason, &failure.rule) {
        (Some(reason), _) => reason.clone(),
        (None, rule) => format!("Rule `{}` decided.", rule.as_deref().unwrap_or_default()),
    };
    format!(
        "{}:{}: {} {}: expected {}, got {}. {why}",
        failure.file, failure.line, failure.method, failure.url, failure.expect, failure.tier
    )
}
