//! `rules suggest`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::{Sources, draft};
use crate::cli::StoreArg;
use crate::inspect::field_key;
use crate::model::{Body, Field, Operation, Record, RequestFacts, printable};
use crate::rules::sample::{Sample, har};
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
    draft::print(&args.sources, state, |draft, current| {
        if let Some(path) = &args.har {
            let read = draft::read(path).and_then(|text| har::add_all(&text, draft));
            return read.with_context(|| path.display().to_string());
        }
        let mut found = false;
        for entry in args.store.open(state)?.blocked_by_fallback()? {
            let Record::Request { facts, .. } = entry.record else {
                continue;
            };
            if args
                .task
                .as_ref()
                .is_some_and(|task| *task != facts.task.to_string())
            {
                continue;
            }
            found = true;
            let Some(operations) = unmatched(&facts) else {
                draft.left_out += 1;
                continue;
            };
            for operation in operations {
                // The gate saw the whole request, and the ledger has only a part.
                match facts.rules == *current.digest() {
                    true => draft.add_unnamed(operation),
                    false => draft.add(operation),
                }
            }
        }
        let whose = args.task.as_deref().map(printable);
        ensure!(
            found,
            "the ledger has no request{} that was blocked for want of a rule; \
             use the site behind `writegate serve` first, or give --har FILE",
            whose.map_or(String::new(), |task| format!(" of task `{task}`"))
        );
        Ok(())
    })
}

/// The operations that no rule matched, as far as the ledger keeps them.
fn unmatched(facts: &RequestFacts) -> Option<Vec<Operation>> {
    let located = Sample::new("POST", &facts.url).ok()?.inspect().ok()?;
    let mut request = located.into_iter().next()?;
    (request.method, request.name) = (facts.method.clone(), None);
    if facts.operations.len() <= 1 && !facts.preview.is_empty() {
        let fields = facts.preview.iter().map(|shown| Field {
            name: shown.name.clone(),
            key: field_key(&shown.name),
            value: shown.value.clone(),
            shadow: false,
            in_form: false,
        });
        request.body = Body::Fields(fields.collect());
    }
    if facts.operations.is_empty() {
        return Some(vec![request]);
    }
    let ruleless = facts.operations.iter().filter(|op| op.rule.is_none());
    let operations = ruleless.map(|judged| Operation {
        method: judged.method.clone(),
        path: judged.path.clone(),
        name: judged.name.clone(),
        ..request.clone()
    });
    Some(operations.collect())
}
