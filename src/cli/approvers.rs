//! `writegate approver`

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::StoreArg;
use crate::console::token::{self, OWNER};
use crate::model::TaskId;
use crate::system::StateDir;
use crate::system::terminal::{self, say};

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
    List(Output),
    /// End an approver's access at once; `owner` gets a new token in approver.token
    Revoke(Named),
}

#[derive(clap::Args)]
struct Named {
    #[arg(value_parser = name)]
    name: String,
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

/// Like a task's, so it has no `:` and cannot pass for `cli:USER`.
fn name(text: &str) -> Result<String, String> {
    match text.parse::<TaskId>() {
        Ok(_) if text.eq_ignore_ascii_case(OWNER) => Ok(OWNER.into()),
        Ok(_) => Ok(text.into()),
        Err(rule) => Err(rule.replace("a task's", "an approver's")),
    }
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    match args.command {
        Command::Add(Named { name, output }) => {
            ensure!(
                name != OWNER,
                "the token of `{OWNER}` is approver.token in the state folder; choose another name"
            );
            let added = output.store.open(state)?.add_approver(&name)?;
            let token = added.with_context(|| {
                format!("{name} is an approver already; for a new token, first run `writegate approver revoke {name}`")
            })?;
            if !output.json {
                say(format_args!(
                    "The token of {name}, shown only now. To sign in, add #token=TOKEN to the console's URL."
                ));
            }
            output.print(&json!({ "name": name, "token": token }), &token)
        }
        Command::List(output) => {
            let mut listed = vec![json!({ "name": OWNER, "added": null })];
            let mut text = format!("{OWNER}  (approver.token in the state folder)");
            for (name, added) in output.store.open(state)?.approvers()? {
                text += &format!("\n{name}  (added {added:.0})");
                listed.push(json!({ "name": name, "added": added }));
            }
            output.print(&listed.into(), &text)
        }
        Command::Revoke(Named { name, output }) => {
            let mut text = format!("The token of {name} no longer works.");
            if name == OWNER {
                token::rotate(state)?;
                text += " A new one is in approver.token in the state folder.";
            } else {
                ensure!(
                    output.store.open(state)?.remove_approver(&name)?,
                    "there is no approver called {name}; see `writegate approver list`"
                );
            }
            output.print(&json!({ "name": name, "rotated": name == OWNER }), &text)
        }
    }
}

impl Output {
    fn print(&self, json: &Value, text: &str) -> Result<ExitCode> {
        match self.json {
            true => writeln!(stdout(), "{}", terminal::json(json)?)?,
            false => writeln!(stdout(), "{text}")?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
