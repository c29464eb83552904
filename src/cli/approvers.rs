//! `writegate approver`

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{JsonAndStore, print};
use crate::console::token::{self, OWNER};
use crate::model::TaskId;
use crate::system::StateDir;
use crate::system::terminal::say;

/// Add, list and revoke the people who may use the console and the API
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  writegate approver add on-call\n  writegate approver revoke on-call"
)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a token for a new approver, whose name the ledger gives with each decision
    Add(Named),
    /// List the approvers
    List(JsonAndStore),
    /// End an approver's access at once; `owner` gets a new token in approver.token
    Revoke(Named),
}

#[derive(clap::Args)]
struct Named {
    #[arg(value_parser = name)]
    name: String,
    #[command(flatten)]
    common: JsonAndStore,
}

/// The same syntax as a task's name. It has no `:`, so nobody can pose as `cli:USER`.
fn name(text: &str) -> Result<String, String> {
    match text.parse::<TaskId>() {
        Ok(_) if text.eq_ignore_ascii_case(OWNER) => Ok(OWNER.into()),
        Ok(_) => Ok(text.into()),
        Err(rule) => Err(rule.replace("a task's", "an approver's")),
    }
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    match args.command {
        Command::Add(approver) => add(approver, state),
        Command::List(common) => list(common, state),
        Command::Revoke(approver) => revoke(approver, state),
    }
}

fn add(Named { name, common }: Named, state: &StateDir) -> Result<ExitCode> {
    ensure!(
        name != OWNER,
        "the token of `{OWNER}` is approver.token in the state folder; choose another name"
    );
    let token = common.store.open(state)?.add_approver(&name)?.with_context(|| {
        format!("{name} is an approver already; for a new token, first run `writegate approver revoke {name}`")
    })?;
    if !common.json {
        say(format_args!(
            "The token of {name}, shown only now. To sign in, add #token=TOKEN to the console's URL."
        ));
    }
    let added = json!({ "name": name, "token": token });
    print(common.json, &added, &[token])
}

fn list(common: JsonAndStore, state: &StateDir) -> Result<ExitCode> {
    let mut approvers = vec![json!({ "name": OWNER, "added": null })];
    let mut lines = vec![format!("{OWNER}  (approver.token in the state folder)")];
    for (name, added) in common.store.open(state)?.approvers()? {
        lines.push(format!("{name}  (added {added:.0})"));
        approvers.push(json!({ "name": name, "added": added }));
    }
    print(common.json, &approvers, &lines)
}

fn revoke(Named { name, common }: Named, state: &StateDir) -> Result<ExitCode> {
    let mut text = format!("The token of {name} no longer works.");
    if name == OWNER {
        token::rotate(state)?;
        text += " A new one is in approver.token in the state folder.";
    } else {
        ensure!(
            common.store.open(state)?.remove_approver(&name)?,
            "there is no approver called {name}; see `writegate approver list`"
        );
    }
    let revoked = json!({ "name": name, "rotated": name == OWNER });
    print(common.json, &revoked, &[text])
}
