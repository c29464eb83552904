//! `writegate verify`

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::StoreArg;
use crate::id::TaskId;
use crate::ledger::{PUBLIC_FILE, PublicKey};
use crate::policy::HostPattern;
use crate::state::StateDir;
use crate::terminal;
use crate::verify::bundle::Bundle;
use crate::verify::{self, Expectation, Findings, Question, Source, render};

/// Prove from the ledger what left and what did not
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate verify --expect no-writes
  writegate verify --task checkout --expect held=publish --format junit > writegate.xml
  writegate verify --bundle ledger.jsonl --key ledger.pub

Exits 1 if a check fails, or if there was no traffic.")]
pub(super) struct Args {
    /// Only this task's traffic
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    /// Only this run's traffic
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    #[command(flatten)]
    expect: Expect,
    /// Verify what `export` wrote, in place of the store
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    keys: Keys,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

#[derive(clap::Args)]
pub(super) struct Expect {
    /// no-writes, no-irreversible, no-method=POST,DELETE or held=RULE_OR_STEP; may be repeated
    #[arg(long = "expect", value_name = "WHAT")]
    expectations: Vec<Expectation>,
    /// Hold only these hosts to the expectations; may be repeated
    #[arg(long = "expect-host", value_name = "GLOB")]
    hosts: Vec<HostPattern>,
}

#[derive(clap::Args, Default)]
pub(super) struct Keys {
    /// Trust runs signed by this public key, or by those in this file; may be repeated [default: ledger.pub in the state folder]
    #[arg(long = "key", value_name = "KEY|FILE")]
    keys: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Junit,
}

impl Expect {
    pub fn question(self, keys: Vec<PublicKey>) -> Question {
        Question {
            keys,
            expectations: self.expectations,
            hosts: self.hosts,
            ..Question::default()
        }
    }
}

impl Keys {
    pub fn trusted(&self, state: &StateDir) -> Result<Vec<PublicKey>> {
        let own = state.join(PUBLIC_FILE);
        if self.keys.is_empty() {
            return if own.exists() {
                read_keys(&own)
            } else {
                Ok(Vec::new())
            };
        }
        let read = |key: &String| {
            if key.starts_with("ed25519:") {
                Ok(vec![key.parse()?])
            } else {
                read_keys(key.as_ref())
            }
        };
        Ok(self
            .keys
            .iter()
            .map(read)
            .collect::<Result<Vec<_>>>()?
            .concat())
    }
}

fn read_keys(path: &Path) -> Result<Vec<PublicKey>> {
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read the key {}", path.display()))?;
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty());
    lines
        .map(|(line, number)| {
            line.parse()
                .with_context(|| format!("{}:{number}", path.display()))
        })
        .collect()
}

impl Format {
    pub fn render(self, findings: &Findings) -> Result<String> {
        Ok(match self {
            Self::Text => render::text(findings),
            Self::Json => terminal::json(findings)? + "\n",
            Self::Junit => render::junit(findings),
        })
    }
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let keys = args.keys.trusted(state)?;
    let source: Box<dyn Source> = match args.bundle {
        Some(_) if keys.is_empty() => anyhow::bail!(
            "a bundle proves nothing without its signer's public key; give that gate's {PUBLIC_FILE} with --key"
        ),
        Some(path) => Box::new(Bundle {
            path,
            keys: keys.clone(),
        }),
        None => Box::new(args.store.open(state)?),
    };
    let question = Question {
        task: args.task,
        run: args.run.as_deref().map(Into::into),
        ..args.expect.question(keys)
    };
    let findings = verify::verify(&*source, &question, &mut |_| {})?;
    let text = if args.json { Format::Json } else { args.format }.render(&findings)?;
    // A reader that stops early must not turn a failure into a success.
    match stdout().write_all(text.as_bytes()) {
        Err(error) if findings.ok => Err(error.into()),
        _ => Ok(ExitCode::from(u8::from(!findings.ok))),
    }
}
