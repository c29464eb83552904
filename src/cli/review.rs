//! `writegate review`

use std::collections::HashSet;
use std::io::{IsTerminal, Write, stdin, stdout};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use rustix::termios::{QueueSelector, tcflush};

use super::{StoreArg, print_lines, proposal};
use crate::app::approver::{self, local_user};
use crate::ledger::{self, Signer};
use crate::model::{Hold, HoldState, TaskChange, Tier};
use crate::store::{Store, TaskCommand};
use crate::system::StateDir;

const POLL: Duration = Duration::from_millis(250);
const CHOICES: &str =
    "[a]pprove  [d]eny  ask for a [s]creenshot  [c]ancel the task  [l]ater  [q]uit > ";
const REASON: &str = "Reason for the client (optional) > ";
const SUBJECT: &str = "Of what? (optional) > ";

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
    // `yes a | writegate review` would approve everything.
    anyhow::ensure!(
        stdin().is_terminal(),
        "review is for a person at a terminal; a program can use `pending --json` and `approve ID`"
    );
    let store = args.store.open(state)?;
    let mut shown = HashSet::new();
    let mut said_empty = false;
    loop {
        let queue = approver::pending_holds(&store, args.task.as_deref())?;
        // A hold is shown again when its client has added a note or a screenshot.
        let claims = |hold: &Hold| hold.notes.iter().filter(|note| note.by.is_none()).count();
        let is_new = |hold: &&Hold| shown.insert((hold.id.clone(), claims(hold)));
        if let Some(hold) = queue.iter().find(is_new) {
            said_empty = false;
            writeln!(stdout())?;
            print_lines(&proposal::with_card(hold))?;
            writeln!(stdout())?;
            let Some(choice) = ask_choice(proposal::tiers(hold))? else {
                return Ok(ExitCode::SUCCESS);
            };
            print_lines(&[apply(choice, hold, &store, state)?])?;
            continue;
        }
        if !std::mem::replace(&mut said_empty, true) {
            let left = queue.len();
            writeln!(stdout(), "Nothing more to review. Still pending: {left}.")?;
        }
        if !args.follow {
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(POLL);
    }
}

enum Choice {
    Decide(HoldState, Option<String>),
    Always(Tier),
    AskForScreenshot(Option<String>),
    CancelTask(Option<String>),
    Later,
}

/// None to quit. Ctrl-D quits at any prompt, and decides nothing.
fn ask_choice(tiers: &[Tier]) -> Result<Option<Choice>> {
    // Discards what was typed before the card appeared, since it cannot be an answer to it.
    tcflush(stdin(), QueueSelector::IFlush)?;
    let optional = |text: String| {
        approver::warn_if_masked(Some(&text));
        Some(text).filter(|text| !text.is_empty())
    };
    let mut always = proposal::ANSWERS.to_vec();
    always.retain(|(tier, ..)| tiers.contains(tier));
    let labels: Vec<_> = always.iter().map(|(.., label)| *label).collect();
    let prompt = match labels.join("  ") {
        none if none.is_empty() => CHOICES.to_owned(),
        labels => format!("Send it, and always treat it as:  {labels}\nOnly this once:  {CHOICES}"),
    };
    while let Some(answer) = ask(&prompt)? {
        let answer = answer.to_lowercase();
        let chosen = always
            .iter()
            .find(|(tier, key, _)| answer == *key || answer == tier.as_str());
        if let Some((tier, ..)) = chosen {
            return Ok(Some(Choice::Always(*tier)));
        }
        return Ok(match answer.as_str() {
            "a" | "approve" => Some(Choice::Decide(HoldState::Approved, None)),
            "d" | "deny" => {
                ask(REASON)?.map(|why| Choice::Decide(HoldState::Denied, optional(why)))
            }
            "s" | "screenshot" => ask(SUBJECT)?.map(optional).map(Choice::AskForScreenshot),
            "c" | "cancel" => ask(REASON)?.map(optional).map(Choice::CancelTask),
            "l" | "later" => Some(Choice::Later),
            "q" | "quit" => None,
            _ => continue,
        });
    }
    Ok(None)
}

/// Returns a line that says what happened.
fn apply(choice: Choice, hold: &Hold, store: &Store, state: &StateDir) -> Result<String> {
    let id = &hold.id;
    let result = match choice {
        Choice::Decide(to, reason) => {
            approver::decide(store, id, to, reason)?.map(|hold| proposal::outcome(&hold, None))
        }
        Choice::Always(tier) => approver::approve_always(store, state, id, tier)?
            .map(|hold| proposal::outcome(&hold, Some(tier))),
        Choice::AskForScreenshot(subject) => store
            .ask_for_screenshot(id, &local_user(), subject.as_deref())?
            .map(|_| format!("{id}: still pending; the console will show the screenshot")),
        Choice::CancelTask(reason) => {
            let command = TaskCommand {
                change: TaskChange::Cancel,
                by: Some(local_user()),
                reason,
            };
            let signer = Signer::for_actions(store, state)?;
            let task = ledger::change_task(store, &hold.card.facts.task, &command, &signer)??;
            Ok(format!("task {} is {}", task.id, task.state))
        }
        Choice::Later => Ok(format!("{id}: still pending")),
    };
    Ok(result.unwrap_or_else(|refused| refused.to_string()))
}

/// None at the end of input.
fn ask(prompt: &str) -> Result<Option<String>> {
    write!(stdout(), "{prompt}")?;
    stdout().flush()?;
    let line = stdin().lines().next().transpose()?;
    Ok(line.map(|line| line.trim().to_owned()))
}
