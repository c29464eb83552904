//! `writegate pending`, `show`, `approve` and `deny`

use std::process::ExitCode;

use anyhow::Result;

use super::{StoreArg, card, print, proposal};
use crate::app::approver;
use crate::model::{Hold, HoldId, HoldState, TaskState, Tier, printable};
use crate::store::NotDecided;
use crate::system::StateDir;
use crate::system::terminal::say;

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

#[derive(clap::Args)]
pub(super) struct Approve {
    #[command(flatten)]
    hold: HoldArg,
    /// Also save the rule that `show` proposes, as read, write, support, irreversible or drop
    #[arg(long, value_name = "TIER", value_parser = proposal::parse_tier)]
    always: Option<Tier>,
}

#[derive(clap::Args)]
pub(super) struct Deny {
    #[command(flatten)]
    pub hold: HoldArg,
    /// What the client is told
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct HoldArg {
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
        let wanted = self.task.as_deref();
        let holds = approver::pending_holds(&store, wanted)?;
        let lines: Vec<_> = holds.iter().map(card::summary).collect();
        print(self.json, &holds, &lines)?;
        if self.json {
            return Ok(ExitCode::SUCCESS);
        }
        let mut tasks = store.tasks()?;
        tasks.retain(|task| task.state == TaskState::NeedsHuman);
        tasks.retain(|task| wanted.is_none_or(|id| id == task.id.as_str()));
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

impl Approve {
    pub fn run(self, state: &StateDir) -> Result<ExitCode> {
        let Some(tier) = self.always else {
            return self.hold.decide(HoldState::Approved, None, state);
        };
        let store = self.hold.store.open(state)?;
        let decided = approver::approve_always(&store, state, &self.hold.id(), tier)?;
        self.hold.report(decided, Some(tier))
    }
}

impl HoldArg {
    fn id(&self) -> HoldId {
        self.id.trim().to_lowercase().as_str().into()
    }

    pub fn show(self, state: &StateDir) -> Result<ExitCode> {
        let hold = self.store.open(state)?.hold(&self.id())?;
        let hold = hold.ok_or(NotDecided::Unknown(self.id()))?;
        print(self.json, &hold, &proposal::with_card(&hold))
    }

    pub fn decide(
        self,
        to: HoldState,
        reason: Option<String>,
        state: &StateDir,
    ) -> Result<ExitCode> {
        approver::warn_if_masked(reason.as_deref());
        let decided = approver::decide(&self.store.open(state)?, &self.id(), to, reason)?;
        self.report(decided, None)
    }

    fn report(&self, decided: Result<Hold, NotDecided>, always: Option<Tier>) -> Result<ExitCode> {
        match decided {
            Ok(hold) => print(self.json, &hold, &[proposal::outcome(&hold, always)]),
            Err(late @ NotDecided::TooLate(_)) => {
                say(format_args!("writegate: {}", printable(&late.to_string())));
                Ok(ExitCode::FAILURE)
            }
            Err(unknown) => Err(unknown.into()),
        }
    }
}
