//! `writegate pause`, `resume`, `cancel` and `task`

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::ValueParserFactory;

use super::StoreArg;
use super::holds::local_user;
use crate::ledger::{self, Signer};
use crate::model::{Task, TaskChange, TaskId, TaskState, printable};
use crate::store::TaskCommand;
use crate::system::StateDir;
use crate::system::terminal::{self, say};

/// Left to itself, clap would take the unchecked `From<&str>`.
impl ValueParserFactory for TaskId {
    type Parser = fn(&str) -> Result<Self, String>;

    fn value_parser() -> Self::Parser {
        str::parse
    }
}

#[derive(clap::Args)]
pub(super) struct OneOrAll {
    /// The task [default: every task]
    task: Option<TaskId>,
    #[command(flatten)]
    how: How,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub(super) struct Cancel {
    #[arg(group = "which")]
    task: Option<TaskId>,
    /// Every task that has been seen
    #[arg(long, group = "which")]
    all: bool,
    #[command(flatten)]
    how: How,
}

#[derive(clap::Args)]
struct How {
    /// What the client is told
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
struct Output {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

/// List tasks, and issue their proxy passwords
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  writegate task add checkout\n  writegate task list")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the tasks and their states
    List(Output),
    /// Print a new proxy password for a task, for `serve --require-task`; it replaces any earlier one
    Add {
        task: TaskId,
        #[command(flatten)]
        output: Output,
    },
    /// Let a cancelled task write again
    Reopen {
        task: TaskId,
        #[command(flatten)]
        how: How,
    },
}

impl OneOrAll {
    pub fn run(self, change: TaskChange, state: &StateDir) -> Result<ExitCode> {
        self.how.apply(change, self.task, state)
    }
}

impl Cancel {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        self.how.apply(TaskChange::Cancel, self.task, state)
    }
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    match args.command {
        Command::List(output) => output.print(&output.store.open(state)?.tasks()?),
        Command::Reopen { task, how } => how.apply(TaskChange::Reopen, Some(task), state),
        Command::Add { task, output } => {
            let password = output.store.open(state)?.issue_task_password(&task)?;
            if output.json {
                writeln!(
                    stdout(),
                    "{}",
                    serde_json::json!({ "task": task, "password": password })
                )?;
            } else {
                say(format_args!(
                    "The proxy user name is {task}. Its password, shown only now:"
                ));
                writeln!(stdout(), "{password}")?;
            }
            Ok(ExitCode::SUCCESS)
        }
    }
}

impl How {
    fn apply(self, change: TaskChange, task: Option<TaskId>, state: &StateDir) -> Result<ExitCode> {
        let store = self.output.store.open(state)?;
        let signer = Signer::for_actions(&store, state)?;
        let order = TaskCommand {
            change,
            by: Some(local_user()),
            reason: self.reason,
        };
        let Some(id) = task else {
            let changed = ledger::change_all_tasks(&store, &order, &signer)?;
            match change {
                TaskChange::Pause => say(format_args!(
                    "Every task is paused, also any that starts from now on."
                )),
                TaskChange::Resume => say(format_args!("No task is paused.")),
                _ => {}
            }
            return self.output.print(&changed);
        };
        if id != TaskId::default() && !store.tasks()?.iter().any(|task| task.id == id) {
            say(format_args!(
                "warning: no task called {id} has been seen so far; `writegate task list` shows those that have"
            ));
        }
        match ledger::change_task(&store, &id, &order, &signer)? {
            Ok(task) => self.output.print(&[task]),
            Err(refused) => {
                let way_back = if refused.task.state == TaskState::Cancelled {
                    format!("; `writegate task reopen {id}` lets it write again")
                } else {
                    String::new()
                };
                say(format_args!("writegate: {refused}{way_back}"));
                Ok(ExitCode::FAILURE)
            }
        }
    }
}

impl Output {
    fn print(&self, tasks: &[Task]) -> Result<ExitCode> {
        let mut out = stdout().lock();
        if self.json {
            writeln!(out, "{}", terminal::json(&tasks)?)?;
            return Ok(ExitCode::SUCCESS);
        }
        for task in tasks {
            let reason = task
                .reason
                .as_ref()
                .map(|reason| format!("  ({reason})"))
                .unwrap_or_default();
            writeln!(
                out,
                "{}",
                printable(&format!("{}  {}{reason}", task.id, task.state))
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
