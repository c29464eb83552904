//! `rules suggest`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{Sources, print_draft};
use crate::cli::StoreArg;
use crate::rules::draft::{Draft, blocked, har};
use crate::rules::input::read_text;
use crate::system::StateDir;

pub(super) const EXAMPLES: &str = "\
Examples:
  writegate rules suggest > site.toml
  writegate rules suggest --task checkout --rules site.toml > more.toml
  writegate rules suggest --har admin.har > site.toml";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only this task's requests
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Read a browser's HAR file in place of the ledger; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    har: Option<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    store: StoreArg,
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    if let Some(path) = &args.har {
        let mut draft = Draft::new(&args.sources.rules, state, "")?;
        let added = read_text(path).and_then(|text| har::add_all(&text, &mut draft));
        added.with_context(|| path.display().to_string())?;
        return print_draft(draft);
    }
    let store = args.store.open(state)?;
    let mut draft = Draft::new(&args.sources.rules, state, &store.taught()?)?;
    let entries = store.blocked_by_fallback()?;
    blocked::add_all(entries, args.task.as_deref(), &mut draft)?;
    print_draft(draft)
}
