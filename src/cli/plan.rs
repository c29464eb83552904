//! `writegate plan`, `step` and `report`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use http::{Method, StatusCode};

use serde_json::json;

use super::StoreArg;
use super::keys::Keys;
use crate::agent::internal::{GateClient, segment};
use crate::audit::report::{self, render};
use crate::model::{TaskId, printable};
use crate::runner::environment;
use crate::system::StateDir;
use crate::system::terminal::{self, say};

/// Print a plan's steps, each marked automatic or confirm
#[derive(clap::Args)]
#[command(after_help = "Example:\n  writegate plan publish.yaml")]
pub(super) struct Show {
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Announce a step of the plan, or report what it gave
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate step publish
  writegate step publish --pass --text Published --url https://cms.example.com/admin/articles/123

Exits 1 if the step is already over, since steps only go forward.")]
pub(super) struct Step {
    id: String,
    /// Report that the step gave what it expects
    #[arg(long, group = "result")]
    pass: bool,
    /// Report that it did not, which pauses the task's writes
    #[arg(long, group = "result")]
    fail: bool,
    /// The page's text
    #[arg(long, requires = "result", allow_hyphen_values = true)]
    text: Option<String>,
    /// The page's URL
    #[arg(long, requires = "result")]
    url: Option<String>,
    #[command(flatten)]
    gate: WhichGate,
}

#[derive(clap::Args)]
pub(super) struct WhichGate {
    /// The gate, as http://[TASK:PASSWORD@]HOST:PORT; `run` sets this [default: the one that is running]
    #[arg(long, value_name = "URL", env = environment::PROXY, hide_env_values = true)]
    proxy: Option<String>,
    /// Find the running gate by its task
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    #[command(flatten)]
    store: StoreArg,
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
        let (plan, mut out) = (crate::rules::load_plan(&self.file)?, stdout().lock());
        if self.json {
            writeln!(
                out,
                "{}",
                terminal::json(&json!({ "task": plan.task, "steps": plan.outline() }))?
            )?;
            return Ok(ExitCode::SUCCESS);
        }
        if let Some(task) = &plan.task {
            writeln!(out, "Task {task}")?;
        }
        let width = plan
            .steps
            .iter()
            .map(|step| step.outline.id.chars().count())
            .max()
            .unwrap_or(0);
        for (step, number) in plan.outline().iter().zip(1..) {
            let mode = if step.needs_confirming() {
                "confirm"
            } else {
                "automatic"
            };
            let expect = step.expect.as_ref().map(|expect| format!("-> {expect}"));
            let what: Vec<_> = [
                &step.description,
                &step.action,
                &step.url,
                &step.target,
                &expect,
            ]
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect();
            writeln!(
                out,
                "{number:>2}. {:width$}  {mode:<9}  {:<12}  {}",
                step.id,
                step.label(),
                printable(&what.join(" "))
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl WhichGate {
    pub fn link(&self, state: &StateDir) -> Result<GateClient> {
        match &self.proxy {
            Some(proxy) => GateClient::to(proxy),
            None => GateClient::find(
                crate::ledger::local_runs(&self.store.open(state)?, state)?,
                self.task.as_ref(),
            ),
        }
    }

    /// From the store, for when the gate has stopped. None if no task was named, or none is known.
    pub fn recorded(&self, state: &StateDir) -> Result<Option<report::Report>> {
        let Some(task) = &self.task else {
            return Ok(None);
        };
        let store = self.store.open(state)?;
        report::of(&store, task, Keys::default().trusted(state, &store)?)
    }
}

impl Step {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let step = format!("/steps/{}", segment(&self.id));
        let (path, body) = match self.pass || self.fail {
            true => (
                format!("{step}/result"),
                json!({ "passed": self.pass, "text": self.text, "url": self.url }).to_string(),
            ),
            false => (step, String::new()),
        };
        let (status, answer) =
            super::runtime()?.block_on(self.gate.link(state)?.call(Method::POST, &path, body))?;
        if status.is_success() {
            return Ok(ExitCode::SUCCESS);
        }
        say(format_args!(
            "writegate: {}",
            printable(answer["detail"].as_str().unwrap_or(status.as_str()))
        ));
        Ok(ExitCode::from(if status == StatusCode::CONFLICT {
            1
        } else {
            2
        }))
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
