//! `writegate log`

use std::io::{BufWriter, stdout};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::StoreArg;
use crate::audit::{formats, log};
use crate::ledger::recover;
use crate::store::Search;
use crate::system::StateDir;

/// Print the ledger
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate log --follow
  writegate log --format logfmt | grep -v write_request=none
  writegate log --task checkout --format har > checkout.har")]
pub(super) struct Args {
    /// Only this task's requests
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Keep printing entries as they are made
    #[arg(long, short)]
    follow: bool,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Every entry: also pauses, reveals and taught rules, where runs start and close, and the entry made before each send
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    store: StoreArg,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Logfmt,
    /// JSON Lines
    Json,
    Csv,
    /// HTTP Archive 1.2
    Har,
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let format = match args.format {
        _ if args.json => formats::Format::Json,
        Format::Text => formats::Format::Text,
        Format::Logfmt => formats::Format::Logfmt,
        Format::Json => formats::Format::Json,
        Format::Csv => formats::Format::Csv,
        Format::Har => formats::Format::Har,
    };
    ensure!(
        !(args.follow && format == formats::Format::Har),
        "a HAR file is one document, so it cannot be followed; use --format json"
    );
    let store = args.store.open(state)?;
    recover(&store, state)?;
    let search = Search {
        task: args.task.as_deref().map(Into::into),
        everything: args.all,
        ..Search::default()
    };
    let out = BufWriter::new(stdout().lock());
    log::print(&store, search, format, args.follow, out)?;
    Ok(ExitCode::SUCCESS)
}
