//! `rules explain`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::Sources;
use crate::model::printable;
use crate::policy::MatchStatus;
use crate::policy::explain::{MatchReport, ReadingReport};
use crate::rules::explain::Report;
use crate::rules::input::read_text;
use crate::rules::sample::{Sample, curl};

pub(super) const EXAMPLES: &str = r#"Examples:
  writegate rules explain POST https://cms.example.com/articles/1/publish
  writegate rules explain --rules site.toml POST https://cms.example.com/articles/1/save \
      -H 'content-type: application/json' --data '{"status": "published"}'
  writegate rules explain WS wss://cms.example.com/live --data '{"type": "ping"}'
  writegate rules explain --rules site.toml curl 'https://cms.example.com/a/1' -X DELETE
  pbpaste | writegate rules explain"#;

#[derive(clap::Args)]
#[command(disable_help_subcommand = true)]
pub(super) struct Args {
    #[command(subcommand)]
    pasted: Option<Pasted>,
    /// The method, WS for a WebSocket message, or a whole curl command [default: a curl command on
    /// standard input]
    method: Option<String>,
    /// The whole URL, with its scheme
    url: Option<String>,
    /// A request header; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// The body; as with curl, a form unless a content-type header says otherwise
    #[arg(short, long, value_name = "BODY", allow_hyphen_values = true)]
    data: Option<String>,
    #[command(flatten)]
    sources: Sources,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Pasted {
    /// What a browser's "Copy as cURL" gives; nothing is sent
    Curl {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let policy = args.sources.load()?;
    let inspection = sample(&args)?.inspect();
    let verdict = policy.judge(&inspection);
    let report = Report::new(&policy, &inspection, &verdict);
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
    } else {
        for line in lines(&report) {
            writeln!(out, "{}", printable(&line))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn sample(args: &Args) -> Result<Sample> {
    let mut sample = match (&args.pasted, args.method.as_deref(), &args.url) {
        (Some(Pasted::Curl { words }), ..) => {
            curl::from_words(words.iter().map(|word| word.as_bytes().into()).collect())?
        }
        (None, Some(method), Some(url)) => Sample::new(method, url)?,
        (None, Some(command), None) if command != "-" => curl::from_text(command)?,
        (None, ..) => {
            if io::stdin().is_terminal() {
                eprintln!("Paste a curl command, then press Enter and Ctrl-D.");
            }
            curl::from_text(&read_text("-".as_ref()).context("standard input")?)?
        }
    };
    for header in &args.headers {
        sample.add_header_line(header)?;
    }
    if let Some(data) = &args.data {
        sample.set_data(data)?;
    }
    Ok(sample)
}

fn lines(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for operation in &report.operations {
        let mut title = format!("{} {}", operation.method, operation.url);
        title.extend(operation.name.map(|name| format!(" ({name})")));
        lines.push(format!("{title}: {}", operation.tier));
        for reading in &operation.readings {
            lines.push(reading_line(reading));
            lines.extend(reading.matches.iter().map(match_line));
            if reading.matches.is_empty() {
                lines.push("    no rule matches".to_owned());
            }
        }
        lines.push(String::new());
    }
    let verdict = &report.verdict;
    for (label, value) in [
        ("tier", Some(verdict.tier.as_str())),
        ("rule", verdict.rule.or(Some("none"))),
        ("source", verdict.source),
        ("reason", verdict.reason),
        ("summary", verdict.summary),
        ("impact", verdict.impact),
        ("category", verdict.category),
    ] {
        lines.extend(value.map(|value| format!("{label:<9}{value}")));
    }
    lines
}

fn reading_line(reading: &ReadingReport) -> String {
    let ReadingReport { method, path, .. } = reading;
    match (reading.plain, reading.any_case) {
        (true, _) => format!("  plain reading {method} {path}"),
        (false, false) => format!("  also read as {method} {path}"),
        (false, true) => format!("  also read as {method} {path}, in any letter case"),
    }
}

fn match_line(found: &MatchReport) -> String {
    let remark = match (&found.overridden_by, found.status) {
        (Some(other), _) => &format!(": overridden by {other}"),
        (_, MatchStatus::Escalates) => ": counts only if this is otherwise a write",
        (_, MatchStatus::NeedsBody) => ": needs the body, which cannot be read",
        (_, MatchStatus::NotPlain) => ": only the plain reading can pass",
        _ => "",
    };
    format!(
        "    {:<13}{} ({}){remark}",
        found.tier, found.rule, found.source
    )
}
