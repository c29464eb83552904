//! `rules test`.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use serde_json::json;

use super::Sources;
use crate::model::{Tier, printable};
use crate::policy::Policy;
use crate::redact;
use crate::rules::sample::{Object, Sample, for_each_line, text};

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

#[derive(Serialize)]
struct Failure {
    file: String,
    line: usize,
    method: String,
    /// Without the query, and redacted, since cases are often cut from real traffic.
    url: String,
    expect: Tier,
    tier: Tier,
    rule: Option<String>,
    reason: Option<String>,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let policy = args.sources.load()?;
    let (mut cases, mut failures) = (0, Vec::new());
    for file in &args.files {
        cases += run_file(&policy, file, &mut failures)?;
    }
    let (passed, failed) = (cases - failures.len(), failures.len());
    let mut out = io::stdout().lock();
    if args.json {
        let result = json!({ "passed": passed, "failed": failed, "failures": failures });
        writeln!(out, "{result}")?;
    } else {
        for failure in &failures {
            writeln!(out, "{}", printable(&failure.describe()))?;
        }
        writeln!(out, "{passed} passed, {failed} failed")?;
    }
    Ok(ExitCode::from(u8::from(failed > 0)))
}

/// Gives the number of cases.
fn run_file(policy: &Policy, path: &Path, failures: &mut Vec<Failure>) -> Result<usize> {
    let name = printable(&path.to_string_lossy()).into_owned();
    let file = File::open(path).map_err(|error| anyhow!("cannot read `{name}`: {error}"))?;
    let mut cases = 0;
    for_each_line(&name, BufReader::new(file), |line, case| {
        let (sample, expect) = (Sample::from_json(case)?, expected(case)?);
        let verdict = policy.judge(&sample.inspect());
        cases += 1;
        if verdict.tier != expect {
            let path = sample.target.split('?').next().unwrap_or_default();
            failures.push(Failure {
                file: name.clone(),
                line,
                url: format!("{}{}", sample.origin, redact::path(path)),
                method: sample.method,
                expect,
                tier: verdict.tier,
                rule: verdict.rule.map(|rule| rule.id.to_string()),
                reason: verdict.reason,
            });
        }
        Ok(())
    })?;
    ensure!(cases > 0, "`{name}` holds no cases");
    Ok(cases)
}

fn expected(case: &Object) -> Result<Tier> {
    let tier = text(case, "expect")?.context("`expect` is missing")?;
    serde_json::from_value(tier.trim().to_ascii_lowercase().into()).map_err(|_| {
        let tiers = "read, support, write, drop, irreversible or block";
        anyhow!("`expect` cannot be `{}`; use {tiers}", printable(tier))
    })
}

impl Failure {
    fn describe(&self) -> String {
        let Self {
            file,
            line,
            method,
            url,
            expect,
            tier,
            ..
        } = self;
        let why = match (&self.reason, &self.rule) {
            (Some(reason), _) => reason.clone(),
            (None, rule) => format!("Rule `{}` decided.", rule.as_deref().unwrap_or_default()),
        };
        format!("{file}:{line}: {method} {url}: expected {expect}, got {tier}. {why}")
    }
}
