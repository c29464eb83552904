//! `writegate log`

use std::io::{BufWriter, stdout};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};

use jiff::Timestamp;

use super::StoreArg;
use crate::audit::formats::{Format, Line, Printer};
use crate::ledger::recover;
use crate::model::{Entry, Outcome, Record};
use crate::store::Search;
use crate::system::StateDir;

const SETTLES_WITHIN: Duration = Duration::from_secs(2);
const PAGE: u32 = 1000;
const POLL: Duration = Duration::from_millis(200);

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

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let format = if args.json { Format::Json } else { args.format };
    ensure!(
        !(args.follow && format == Format::Har),
        "a HAR file is one document, so it cannot be followed; use --format json"
    );
    let store = args.store.open(state)?;
    recover(&store, state)?;
    let mut search = Search {
        task: args.task.as_deref().map(Into::into),
        everything: args.all,
        ..Search::default()
    };
    let mut printer = Printer::begin(BufWriter::new(stdout().lock()), format)?;
    loop {
        if args.follow {
            search.before = Some(store.settled()? + 1);
        }
        let page = store.entries(&search, PAGE)?;
        let mut caught_up = page.len() < PAGE as usize;
        for (id, entry) in page {
            if args.follow && !args.all && is_about_to_settle(&entry) {
                caught_up = true;
                break;
            }
            printer.print(&Line { id, entry })?;
            search.after = Some(id);
        }
        if caught_up && !args.follow {
            return printer.end().map(|()| ExitCode::SUCCESS);
        }
        if caught_up {
            printer.flush()?;
            std::thread::sleep(POLL);
        }
    }
}

/// A send that is answered promptly is worth waiting for, so that it prints as one line.
fn is_about_to_settle(entry: &Entry) -> bool {
    let is_young = Timestamp::now().duration_since(entry.ts).unsigned_abs() < SETTLES_WITHIN;
    is_young
        && matches!(&entry.record, Record::Request { event, .. } if event.outcome == Outcome::Sending)
}
