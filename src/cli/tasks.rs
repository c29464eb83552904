//! `writegate pause`, `resume`, `cancel` and `task`

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::ValueParserFactory;

use super::{JsonAndStore, print};
use crate::app::approver::{local_user, warn_if_masked};
use crate::ledger::{self, Signer};
use crate::model::{Task, TaskChange, TaskId, TaskState};
use crate::store::TaskCommand;
use crate::system::StateDir;
use crate::system::terminal::say;

/// Without this, clap would use `From<&str>`, which does not check the name.
impl ValueParserFactory for TaskId {
    type Parser = fn(&str) -> Result<Self, String>;

    fn value_parser() -> Self::Parser {
        str::parse
    }
}

#[derive(clap::Args)]
pub(super) struct OneOrAll {
    /// The task [default: every task]
    pub task: Option<TaskId>,
    #[command(flatten)]
    pub change: ChangeArgs,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub(super) struct Cancel {
    #[arg(group = "which")]
    pub task: Option<TaskId>,
    /// Every task that has been seen
    #[arg(long, group = "which")]
    all: bool,
    #[command(flatten)]
    pub change: ChangeArgs,
}

#[derive(clap::Args)]
pub(super) struct ChangeArgs {
    /// What the client is told
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    common: JsonAndStore,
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
    List(JsonAndStore),
    /// Print a new proxy password for a task, for `serve --require-task`; it replaces any earlier one
    Add {
        task: TaskId,
        #[command(flatten)]
        common: JsonAndStore,
    },
    /// Let a cancelled task write again
    Reopen {
        task: TaskId,
        #[command(flatten)]
        change: ChangeArgs,
    },
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    match args.command {
        Command::List(common) => print_tasks(common.json, &common.store.open(state)?.tasks()?),
        Command::Reopen { task, change } => change.apply(TaskChange::Reopen, Some(task), state),
        Command::Add { task, common } => {
            let password = common.store.open(state)?.issue_task_password(&task)?;
            if !common.json {
                say(format_args!(
                    "The proxy user name is {task}. Its password, shown only now:"
                ));
            }
            let issued = serde_json::json!({ "task": task, "password": password });
            print(common.json, &issued, &[password])
        }
    }
}

impl ChangeArgs {
    pub fn apply(
        self,
        change: TaskChange,
        task: Option<TaskId>,
        state: &StateDir,
    ) -> Result<ExitCode> {
        let store = self.common.store.open(state)?;
        let signer = Signer::for_actions(&store, state)?;
        warn_if_masked(self.reason.as_deref());
        let command = TaskCommand {
            change,
            by: Some(local_user()),
            reason: self.reason,
        };
        let Some(id) = task else {
            let changed = ledger::change_all_tasks(&store, &command, |_| true, &signer)?;
            match change {
                TaskChange::Pause => say(format_args!(
                    "Every task is paused, also any that starts from now on."
                )),
                TaskChange::Resume => say(format_args!("No task is paused.")),
                _ => {}
            }
            return print_tasks(self.common.json, &changed);
        };
        if !store.is_known_task(&id)? {
            say(format_args!(
                "warning: no task called {id} has been seen so far; `writegate task list` shows those that have"
            ));
        }
        match ledger::change_task(&store, &id, &command, &signer)? {
            Ok(task) => print_tasks(self.common.json, &[task]),
            Err(refused) => {
                let hint = match refused.task.state {
                    TaskState::Cancelled => {
                        &format!("; `writegate task reopen {id}` lets it write again")
                    }
                    _ => "",
                };
                say(format_args!("writegate: {refused}{hint}"));
                Ok(ExitCode::FAILURE)
            }
        }
    }
}

fn print_tasks(as_json: bool, tasks: &[Task]) -> Result<ExitCode> {
    let line = |task: &Task| match &task.reason {
        Some(reason) => format!("{}  {}  ({reason})", task.id, task.state),
        None => format!("{}  {}", task.id, task.state),
    };
    print(as_json, &tasks, &tasks.iter().map(line).collect::<Vec<_>>())
}
