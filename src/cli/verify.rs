//! `writegate verify`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::StoreArg;
use super::keys::Keys;
use crate::audit::bundle::Bundle;
use crate::audit::verify::origin_log::OriginLog;
use crate::audit::verify::{self, Criteria, Expectation, Findings, render};
use crate::ledger::recover;
use crate::model::{PublicKey, TaskId};
use crate::policy::HostPattern;
use crate::store::scan::Source;
use crate::system::terminal::{self, say};
use crate::system::{StateDir, time_or_age};

/// Prove from the ledger what left and what did not
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate verify --expect no-writes
  writegate verify --task checkout --expect held=publish --format junit > writegate.xml
  writegate verify --origin-log access.log --since 2h --expect-host cms.example.com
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
    /// Name each write in this access log that did not pass the gate; - is standard input
    #[arg(long, value_name = "FILE")]
    origin_log: Option<PathBuf>,
    /// Compare the access log and the ledger from this time, or age such as 2h
    #[arg(long, value_name = "TIME|AGE", value_parser = time_or_age, requires = "origin_log")]
    since: Option<Timestamp>,
    /// Compare them up to this time or age
    #[arg(long, value_name = "TIME|AGE", value_parser = time_or_age, requires = "origin_log")]
    until: Option<Timestamp>,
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
    /// no-write-attempts, no-writes, no-irreversible, no-method=POST,DELETE or held=RULE_OR_STEP; may be repeated
    #[arg(long = "expect", value_name = "WHAT")]
    expectations: Vec<Expectation>,
    /// Need traffic to these hosts, and hold only them to the expectations other than no-write-attempts; may be repeated
    #[arg(long = "expect-host", value_name = "GLOB")]
    hosts: Vec<HostPattern>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Junit,
}

impl Expect {
    pub fn criteria(self, keys: Vec<PublicKey>) -> Criteria {
        Criteria {
            keys,
            expectations: self.expectations,
            hosts: self.hosts,
            ..Criteria::default()
        }
    }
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
    if let (Some(since), Some(until)) = (args.since, args.until) {
        ensure!(since <= until, "--since is later than --until");
    }
    let mut criteria = Criteria {
        task: args.task,
        run: args.run.as_deref().map(Into::into),
        ..args.expect.criteria(Vec::new())
    };
    let source: Box<dyn Source> = if let Some(path) = args.bundle {
        let bundle = Bundle::new(path, &args.keys.given, state)?;
        criteria.keys = bundle.keys.clone();
        Box::new(bundle)
    } else {
        let store = args.store.open(state)?;
        criteria.unrecorded = recover(&store, state)?;
        if args.keys.given.is_empty() && store.location().file().is_none() {
            say(format_args!(
                "Trusting every key that the store lists, to which whoever can write to it can add. --key pins them."
            ));
        }
        criteria.keys = args.keys.trusted(state, &store)?;
        Box::new(store)
    };
    let findings = match args.origin_log {
        None => verify::verify(&*source, &criteria, &mut |_| {})?,
        Some(path) => {
            OriginLog::open(&path, args.since, args.until)?.verify(&*source, &criteria)?
        }
    };
    let format = if args.json { Format::Json } else { args.format };
    let text = format.render(&findings)?;
    // A reader that stops early must not turn a failure into a success.
    match stdout().write_all(text.as_bytes()) {
        Err(error) if findings.ok => Err(error.into()),
        _ => Ok(ExitCode::from(u8::from(!findings.ok))),
    }
}
