//! `writegate plan` and `report`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;

use super::keys::Keys;
use super::{StoreArg, print};
use crate::audit::report::{self, render};
use crate::model::TaskId;
use crate::rules::load_plan;
use crate::system::{StateDir, terminal};

/// Print a plan's steps, each marked automatic or confirm
#[derive(clap::Args)]
#[command(after_help = "Example:\n  writegate plan publish.yaml")]
pub(super) struct Show {
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Report what became of a task
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  writegate report publish_article\n  writegate report publish_article --format html > report.html"
)]
pub(super) struct Report {
    task: TaskId,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    store: StoreArg,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
    Html,
}

impl Show {
    pub fn run(self) -> Result<ExitCode> {
        let plan = load_plan(&self.file)?;
        let steps = plan.outline();
        let widths = steps.iter().map(|step| step.id.chars().count());
        let width = widths.max().unwrap_or(0);
        let mut lines = Vec::from_iter(plan.task.iter().map(|task| format!("Task {task}")));
        for (step, number) in steps.iter().zip(1..) {
            let mode = match step.needs_confirming() {
                true => "confirm",
                false => "automatic",
            };
            let expect = step.expect.as_ref().map(|expect| format!("-> {expect}"));
            let parts = [
                &step.description,
                &step.action,
                &step.url,
                &step.target,
                &expect,
            ];
            let parts: Vec<_> = parts.into_iter().filter_map(Option::as_deref).collect();
            let columns = format!("{:width$}  {mode:<9}  {:<12}", step.id, step.label());
            lines.push(format!("{number:>2}. {columns}  {}", parts.join(" ")));
        }
        let outline = json!({ "task": plan.task, "steps": steps });
        print(self.json, &outline, &lines)
    }
}

impl Report {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let store = self.store.open(state)?;
        let report = report::of(&store, &self.task, self.keys.trusted(state, &store)?)?;
        let report = report.with_context(|| {
            format!(
                "the ledger has nothing of task {}; `writegate task list` shows the tasks",
                self.task
            )
        })?;
        let text = match if self.json { Format::Json } else { self.format } {
            Format::Text => render::text(&report),
            Format::Markdown => render::markdown(&report),
            Format::Json => terminal::json(&report)? + "\n",
            Format::Html => render::html(&report, &store)?,
        };
        stdout().write_all(text.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}
