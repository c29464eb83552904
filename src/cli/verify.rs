//! `writegate verify`

use std::fs::File;
use std::io::{BufRead, BufReader, Write, stdin, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;
use jiff::Timestamp;

use super::StoreArg;
use super::archive::moment;
use super::keys::Keys;
use crate::audit::verify::origin_log::OriginLog;
use crate::audit::verify::{self, Expectation, Findings, Question, Source, render};
use crate::ledger::recover;
use crate::model::{PublicKey, TaskId};
use crate::policy::HostPattern;
use crate::system::{StateDir, terminal};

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
    #[arg(long, value_name = "TIME|AGE", value_parser = moment, requires = "origin_log")]
    since: Option<Timestamp>,
    /// Compare them up to this time or age
    #[arg(long, value_name = "TIME|AGE", value_parser = moment, requires = "origin_log")]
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
    /// no-writes, no-irreversible, no-method=POST,DELETE or held=RULE_OR_STEP; may be repeated
    #[arg(long = "expect", value_name = "WHAT")]
    expectations: Vec<Expectation>,
    /// Hold only these hosts to the expectations; may be repeated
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
    pub fn question(self, keys: Vec<PublicKey>) -> Question {
        Question {
            keys,
            expectations: self.expectations,
            hosts: self.hosts,
            ..Question::default()
        }
    }
}

fn open_log(path: &Path) -> Result<Box<dyn BufRead>> {
    if path == "-" {
        return Ok(Box::new(stdin().lock()));
    }
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(
        match path
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("gz"))
        {
            true => Box::new(BufReader::new(MultiGzDecoder::new(file))),
            false => Box::new(BufReader::new(file)),
        },
    )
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
    ensure!(
        args.since
            .zip(args.until)
            .is_none_or(|(since, until)| since <= until),
        "--since is later than --until"
    );
    let mut unrecorded = Vec::new();
    let (keys, source): (_, Box<dyn Source>) = match args.bundle {
        Some(path) => {
            let bundle = args.keys.bundle(path, state)?;
            (bundle.keys.clone(), Box::new(bundle))
        }
        None => {
            let store = args.store.open(state)?;
            unrecorded = recover(&store, state)?;
            args.keys.say_if_unpinned(&store);
            (args.keys.trusted(state, &store)?, Box::new(store))
        }
    };
    let question = Question {
        task: args.task,
        unrecorded,
        run: args.run.as_deref().map(Into::into),
        ..args.expect.question(keys)
    };
    let findings = match args.origin_log {
        None => verify::verify(&*source, &question, &mut |_| {})?,
        Some(path) => OriginLog {
            name: if path == Path::new("-") {
                "standard input".into()
            } else {
                path.display().to_string()
            },
            text: open_log(&path)?,
            since: args.since,
            until: args.until,
        }
        .verify(&*source, &question)?,
    };
    let text = if args.json { Format::Json } else { args.format }.render(&findings)?;
    // A reader that stops early must not turn a failure into a success.
    match stdout().write_all(text.as_bytes()) {
        Err(error) if findings.ok => Err(error.into()),
        _ => Ok(ExitCode::from(u8::from(!findings.ok))),
    }
}
