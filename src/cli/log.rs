//! `writegate log`

use std::io::{BufWriter, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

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
  writegate log --changes --latest --since 2h --text role=admin
  writegate log --format logfmt | grep -v write_request=none
  writegate log --task checkout --format har > checkout.har")]
pub(super) struct Args {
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
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct Filters {
    /// Only this task's requests
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Only requests to this host
    #[arg(long)]
    host: Option<String>,
    /// Only requests of this tier
    #[arg(long)]
    tier: Option<String>,
    /// Only entries with this decision, such as blocked or approved
    #[arg(long)]
    decision: Option<String>,
    /// Only requests with this method, on the wire or in a batch
    #[arg(long)]
    method: Option<String>,
    /// Only requests with this text in the path or query
    #[arg(long, value_name = "TEXT")]
    path: Option<String>,
    /// Only requests with this text in the name of a GraphQL or RPC operation
    #[arg(long, value_name = "TEXT")]
    operation: Option<String>,
    /// Only requests with this text in the URL, title, operation, reason or a field (NAME=VALUE)
    #[arg(long)]
    text: Option<String>,
    /// Nothing older than this time with its offset, or this age, such as 2h
    #[arg(long, value_name = "TIME|AGE")]
    since: Option<String>,
    /// Nothing newer than this time or age
    #[arg(long, value_name = "TIME|AGE")]
    until: Option<String>,
    /// Only writes and irreversible or blocked requests
    #[arg(long)]
    changes: bool,
    /// One line for each request, as it stands now, with the failure that the site's answer showed
    #[arg(long, conflicts_with = "all")]
    latest: bool,
}

impl Filters {
    fn into_search(self) -> Result<Search> {
        let mut search = Search {
            changes: self.changes,
            latest: self.latest,
            ..Search::default()
        };
        for (name, value) in [
            ("task", self.task),
            ("host", self.host),
            ("tier", self.tier),
            ("decision", self.decision),
            ("method", self.method),
            ("path", self.path),
            ("operation", self.operation),
            ("text", self.text),
            ("since", self.since),
            ("until", self.until),
        ] {
            if let Some(value) = value {
                let set = search.set(name, &value);
                set.with_context(|| format!("bad value for --{name}"))?;
            }
        }
        Ok(search)
    }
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
    let search = Search {
        everything: args.all,
        ..args.filters.into_search()?
    };
    let store = args.store.open(state)?;
    recover(&store, state)?;
    let out = BufWriter::new(stdout().lock());
    log::print(&store, search, format, args.follow, out)?;
    Ok(ExitCode::SUCCESS)
}
