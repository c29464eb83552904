//! `rules explain`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{Judged, Sources, draft};
use crate::model::{MESSAGE_METHOD, Operation, Tier, printable};
use crate::policy::{Explanation, OperationVerdict, Policy, Standing};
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

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    verdict: Judged<'a>,
    operations: Vec<OperationReport<'a>>,
}

#[derive(Serialize)]
struct OperationReport<'a> {
    method: &'a str,
    url: String,
    name: Option<&'a str>,
    tier: Tier,
    rule: Option<&'a str>,
    readings: Vec<ReadingReport>,
}

#[derive(Serialize)]
struct ReadingReport {
    method: String,
    path: String,
    plain: bool,
    any_case: bool,
    matches: Vec<MatchReport>,
}

#[derive(Serialize, PartialEq)]
struct MatchReport {
    rule: String,
    source: String,
    tier: Tier,
    /// `counts`, `escalates`, `needs_body`, `overridden` or `not_plain`.
    standing: &'static str,
    overridden_by: Option<String>,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let policy = args.sources.load()?;
    let inspection = sample(&args)?.inspect();
    let verdict = policy.judge(&inspection);
    let operations = inspection.iter().flatten().zip(&verdict.operations);
    let report = Report {
        verdict: Judged::from(&verdict),
        operations: operations
            .map(|(op, verdict)| report(&policy, op, verdict))
            .collect(),
    };
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
    } else {
        for line in report.lines() {
            writeln!(out, "{}", printable(&line))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn sample(args: &Args) -> Result<Sample> {
    let mut sample = match (&args.pasted, args.method.as_deref(), &args.url) {
        (Some(Pasted::Curl { words }), ..) => curl::from_words(words.clone())?,
        (None, Some(method), Some(url)) => Sample::new(method, url)?,
        (None, Some(command), None) if command != "-" => curl::from_text(command)?,
        (None, ..) => {
            if io::stdin().is_terminal() {
                eprintln!("Paste a curl command, then press Enter and Ctrl-D.");
            }
            curl::from_text(&draft::read("-".as_ref()).context("standard input")?)?
        }
    };
    for header in &args.headers {
        let (name, value) = header
            .split_once(':')
            .context("write a header as `NAME: VALUE`")?;
        sample.add_header(name, value)?;
    }
    if let Some(data) = &args.data {
        ensure!(
            sample.body.is_empty(),
            "the curl command has a body already"
        );
        sample.body = data.clone().into();
        if !sample.has_header("content-type") && sample.method != MESSAGE_METHOD {
            sample.add_header("content-type", "application/x-www-form-urlencoded")?;
        }
    }
    Ok(sample)
}

fn report<'a>(
    policy: &Policy,
    operation: &'a Operation,
    verdict: &'a OperationVerdict,
) -> OperationReport<'a> {
    let mut readings: Vec<_> = policy.explain(operation).into_iter().map(reading).collect();
    // Each reading is followed by itself in any letter case, which is news only if it finds more.
    readings.dedup_by(|folded, exact| {
        let is_known =
            |found: &MatchReport| exact.matches.iter().any(|known| known.rule == found.rule);
        folded.any_case && folded.matches.iter().all(is_known)
    });
    OperationReport {
        method: &operation.method,
        url: format!("{}{}", operation.origin, operation.path),
        name: operation.name.as_deref(),
        tier: verdict.tier,
        rule: verdict.rule.as_ref().map(|rule| &*rule.id),
        readings,
    }
}

fn reading(explanation: Explanation) -> ReadingReport {
    let Explanation {
        method,
        path,
        plain,
        any_case,
        matches,
    } = explanation;
    let matches = matches.into_iter().map(|found| {
        let (standing, overridden_by) = match found.standing {
            Standing::Counts if found.escalates => ("escalates", None),
            Standing::Counts => ("counts", None),
            Standing::NeedsBody => ("needs_body", None),
            Standing::NotPlain => ("not_plain", None),
            Standing::OverriddenBy(other) => ("overridden", Some(other.id.to_string())),
        };
        MatchReport {
            rule: found.rule.id.to_string(),
            source: found.rule.source.to_string(),
            tier: found.tier,
            standing,
            overridden_by,
        }
    });
    let matches = matches.collect();
    ReadingReport {
        method,
        path,
        plain,
        any_case,
        matches,
    }
}

impl Report<'_> {
    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for operation in &self.operations {
            let OperationReport {
                method, url, tier, ..
            } = operation;
            let name = operation
                .name
                .map(|name| format!(" ({name})"))
                .unwrap_or_default();
            lines.push(format!("{method} {url}{name}: {tier}"));
            for reading in &operation.readings {
                let how = if reading.plain {
                    "plain reading"
                } else {
                    "also read as"
                };
                let case = if reading.any_case {
                    ", in any letter case"
                } else {
                    ""
                };
                lines.push(format!("  {how} {} {}{case}", reading.method, reading.path));
                lines.extend(reading.matches.iter().map(MatchReport::line));
                if reading.matches.is_empty() {
                    lines.push("    no rule matches".to_owned());
                }
            }
            lines.push(String::new());
        }
        let verdict = &self.verdict;
        let facts = [
            ("tier", Some(verdict.tier.as_str())),
            ("rule", verdict.rule.or(Some("none"))),
            ("source", verdict.source),
            ("reason", verdict.reason),
            ("summary", verdict.summary),
            ("impact", verdict.impact),
            ("category", verdict.category),
        ];
        lines.extend(
            facts
                .iter()
                .filter_map(|(label, fact)| Some(format!("{label:<9}{}", (*fact)?))),
        );
        lines
    }
}

impl MatchReport {
    fn line(&self) -> String {
        let note = match (&self.overridden_by, self.standing) {
            (Some(other), _) => &format!(": overridden by {other}"),
            (_, "escalates") => ": counts only if this is otherwise a write",
            (_, "needs_body") => ": needs the body, which cannot be read",
            (_, "not_plain") => ": only the plain reading can pass",
            _ => "",
        };
        format!("    {:<13}{} ({}){note}", self.tier, self.rule, self.source)
    }
}
