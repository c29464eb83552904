//! `writegate pending`, `show`, `approve` and `deny`

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{StoreArg, card};
use crate::model::{Hold, HoldId, HoldState, TaskId, TaskState, printable};
use crate::store::{HoldDecision, NotDecided, Store};
use crate::system::StateDir;
use crate::system::terminal::{self, say};

/// How long `approve` stays to report the site's answer.
const REPORT_WITHIN: Duration = Duration::from_secs(2);

/// List the requests that wait for a person
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  writegate pending\n  writegate pending --json | jq -r '.[].url'"
)]
pub(super) struct Pending {
    /// Only this task's holds
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

/// Show what a held request would do, redacted
#[derive(clap::Args)]
#[command(after_help = "Example:\n  writegate show 3f9a1c07be")]
pub(super) struct Show {
    #[command(flatten)]
    hold: HoldArg,
}

/// Send one held request, once
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  writegate approve 3f9a1c07be\n\nExits 1 if the hold is no longer pending."
)]
pub(super) struct Approve {
    #[command(flatten)]
    hold: HoldArg,
}

/// Refuse one held request
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  writegate deny 3f9a1c07be --reason 'Wrong article'\n\nExits 1 if the hold is no longer pending."
)]
pub(super) struct Deny {
    #[command(flatten)]
    hold: HoldArg,
    /// What the client is told
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
struct HoldArg {
    /// The hold, as `pending` lists it
    id: String,
    /// Print the hold as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

impl Pending {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let store = self.store.open(state)?;
        let is_asked_for =
            |task: &TaskId| self.task.as_ref().is_none_or(|own| own == task.as_str());
        let mut holds = store.pending_holds()?;
        holds.retain(|hold| is_asked_for(&hold.card.facts.task));
        let mut out = stdout().lock();
        if self.json {
            writeln!(out, "{}", terminal::json(&holds)?)?;
            return Ok(ExitCode::SUCCESS);
        }
        for hold in &holds {
            writeln!(out, "{}", card::line(hold))?;
        }
        let mut tasks = store.tasks()?;
        tasks.retain(|task| task.state == TaskState::NeedsHuman && is_asked_for(&task.id));
        for task in &tasks {
            let reason = printable(task.reason.as_deref().unwrap_or_default());
            say(format_args!(
                "Task {} needs a person, and is paused until `resume`: {reason}",
                task.id
            ));
        }
        if holds.is_empty() && tasks.is_empty() {
            say(format_args!("Nothing is waiting."));
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Show {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let id = self.hold.id();
        let hold = self
            .hold
            .store
            .open(state)?
            .hold(&id)?
            .ok_or(NotDecided::Unknown(id))?;
        self.hold.print(&hold, card::whole)
    }
}

impl Approve {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        self.hold.decide(state, HoldState::Approved, None)
    }
}

impl Deny {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        self.hold.decide(state, HoldState::Denied, self.reason)
    }
}

impl HoldArg {
    fn id(&self) -> HoldId {
        self.id.trim().to_lowercase().as_str().into()
    }

    fn decide(&self, state: &StateDir, to: HoldState, reason: Option<String>) -> Result<ExitCode> {
        let store = self.store.open(state)?;
        match store.decide(
            &self.id(),
            &HoldDecision {
                state: to,
                by: local_user(),
                reason,
            },
        )? {
            Ok(hold) => self.print(&acted_on(&store, hold)?, |hold| {
                format!("{}: {}", hold.id, printable(&hold.progress()))
            }),
            Err(late @ NotDecided::TooLate(_)) => {
                say(format_args!("writegate: {}", printable(&late.to_string())));
                Ok(ExitCode::FAILURE)
            }
            Err(unknown) => Err(unknown.into()),
        }
    }

    fn print(&self, hold: &Hold, in_words: impl Fn(&Hold) -> String) -> Result<ExitCode> {
        writeln!(
            stdout(),
            "{}",
            if self.json {
                terminal::json(hold)?
            } else {
                in_words(hold)
            }
        )?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The hold once its gate has acted on the decision, or as it stands after a short wait.
pub(super) fn acted_on(store: &Store, mut hold: Hold) -> Result<Hold> {
    let deadline = Instant::now() + REPORT_WITHIN;
    while (hold.open || hold.state == HoldState::Sending) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
        hold = store.hold(&hold.id)?.unwrap_or(hold);
    }
    Ok(hold)
}

/// Whoever can open the state folder can approve, so this is a name and not a proof.
pub(super) fn local_user() -> String {
    let name = std::env::var("USER")
        .unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()));
    format!("cli:{name}")
}
