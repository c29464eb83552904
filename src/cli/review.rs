//! `writegate review`

use std::collections::HashSet;
use std::io::{IsTerminal, Write, stdin, stdout};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use rustix::termios::{QueueSelector, tcflush};

use super::holds::{acted_on, local_user};
use super::{StoreArg, card};
use crate::ledger::{self, Signer};
use crate::model::{Hold, HoldState, TaskChange, printable};
use crate::store::{HoldDecision, Store, TaskCommand};
use crate::system::StateDir;

const POLL: Duration = Duration::from_millis(250);
const CHOICES: &str =
    "[a]pprove  [d]eny  ask for a [s]creenshot  [c]ancel the task  [l]ater  [q]uit > ";

/// Decide the queue, card by card
#[derive(clap::Args)]
#[command(after_help = "Example:\n  writegate review --follow")]
pub(super) struct Args {
    /// Only this task's holds
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// When the queue is empty, wait for more
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    store: StoreArg,
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    // `yes a | writegate review` would be an approve-all.
    anyhow::ensure!(
        stdin().is_terminal(),
        "review is for a person at a terminal; a program can use `pending --json` and `approve ID`"
    );
    let store = args.store.open(state)?;
    let (mut shown, mut said_empty) = (HashSet::new(), false);
    loop {
        let mut queue = store.pending_holds()?;
        queue.retain(|hold| {
            args.task
                .as_ref()
                .is_none_or(|task| task == hold.card.facts.task.as_str())
        });
        // A hold comes round again when its client has added something.
        let claims = |hold: &Hold| hold.notes.iter().filter(|note| note.by.is_none()).count();
        if let Some(hold) = queue
            .iter()
            .find(|hold| shown.insert((hold.id.clone(), claims(hold))))
        {
            said_empty = false;
            writeln!(stdout(), "\n{}\n", card::whole(hold))?;
            match review(&store, state, hold)? {
                Some(result) => writeln!(stdout(), "{}", printable(&result))?,
                None => return Ok(ExitCode::SUCCESS),
            }
            continue;
        }
        if !std::mem::replace(&mut said_empty, true) {
            writeln!(
                stdout(),
                "Nothing more to review. Still pending: {}.",
                queue.len()
            )?;
        }
        if !args.follow {
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(POLL);
    }
}

/// What came of it, or none to quit.
fn review(store: &Store, state: &StateDir, hold: &Hold) -> Result<Option<String>> {
    // What was typed before the card appeared is no answer to it.
    tcflush(stdin(), QueueSelector::IFlush)?;
    let (id, by) = (&hold.id, local_user());
    let decide = |state, reason| -> Result<String> {
        Ok(
            match store.decide(
                id,
                &HoldDecision {
                    state,
                    by: local_user(),
                    reason,
                },
            )? {
                Ok(hold) => format!("{id}: {}", acted_on(store, hold)?.progress()),
                Err(refused) => refused.to_string(),
            },
        )
    };
    loop {
        let Some(choice) = ask(CHOICES)? else {
            return Ok(None);
        };
        let choice = choice.to_lowercase();
        let remark = match choice.as_str() {
            "d" | "deny" | "c" | "cancel" => ask("Reason for the client (optional) > ")?,
            "s" | "screenshot" => ask("Of what? (optional) > ")?,
            _ => Some(String::new()),
        };
        // Ctrl-D quits at any prompt, and decides nothing.
        let Some(remark) = remark else {
            return Ok(None);
        };
        let remark = Some(remark).filter(|text| !text.is_empty());
        return Ok(Some(match choice.as_str() {
            "a" | "approve" => decide(HoldState::Approved, None)?,
            "d" | "deny" => decide(HoldState::Denied, remark)?,
            "s" | "screenshot" => match store.ask_for_screenshot(id, &by, remark.as_deref())? {
                Ok(_) => format!("{id}: still pending; the console will show the screenshot"),
                Err(refused) => refused.to_string(),
            },
            "c" | "cancel" => {
                let order = TaskCommand {
                    change: TaskChange::Cancel,
                    by: Some(by),
                    reason: remark,
                };
                let signer = Signer::for_actions(store, state)?;
                let task = ledger::change_task(store, &hold.card.facts.task, &order, &signer)??;
                format!("task {} is {}", task.id, task.state)
            }
            "l" | "later" => format!("{id}: still pending"),
            "q" | "quit" => return Ok(None),
            _ => continue,
        }));
    }
}

/// None at the end of input.
fn ask(prompt: &str) -> Result<Option<String>> {
    write!(stdout(), "{prompt}")?;
    stdout().flush()?;
    Ok(stdin()
        .lines()
        .next()
        .transpose()?
        .map(|line| line.trim().to_owned()))
}
