//! `writegate learn`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use url::Url;

use super::browser::LaunchArgs;
use super::gate_flags::GateArgs;
use crate::app::learn::{self, Options, RulesFile};
use crate::app::server::Config;
use crate::runner::{browser, chromium};
use crate::system::StateDir;

/// Do a job once in a gated browser, answer the questions, and get a rules file for it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate learn https://cms.example.com/admin --out cms.toml
  writegate learn cms.example.com --only-host '*.example.com'

It ends when the browser is closed, or on Ctrl-C. Exits 1 if a test case of the file fails.")]
pub(super) struct Args {
    /// The page to begin on; https:// if it names no scheme
    #[arg(value_parser = chromium::start_page)]
    url: Url,
    /// The rules file to write, or to add to; its test cases go beside it, as FILE.jsonl
    #[arg(long, value_name = "FILE.toml", default_value = "writegate-rules.toml")]
    out: PathBuf,
    /// Start no browser, for a client of your own
    #[arg(long, conflicts_with_all = ["headless", "profile", "extra"])]
    no_browser: bool,
    #[command(flatten)]
    launch: LaunchArgs,
    /// Where clients find the proxy
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// Where the console is served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    admin: SocketAddr,
    #[command(flatten)]
    gate: GateArgs,
}

pub(super) fn run(mut args: Args, state: &StateDir) -> Result<ExitCode> {
    let file = RulesFile::prepare(args.out, &args.gate.rules)?;
    args.gate.rules = file.sources();
    let browser = match args.no_browser {
        true => None,
        false => Some(args.launch.launch(Some(args.url.clone()))?),
    };
    let options = Options {
        url: args.url,
        open_console: browser::has_display() && browser.as_ref().is_some_and(|it| !it.headless),
        browser,
        file,
    };
    let config = Config {
        listen: args.listen,
        admin: args.admin,
        ask: true,
        ..args.gate.config(state, true)?
    };
    let learned = learn::run(config, options)?;
    super::print_lines(&learned.report)?;
    Ok(ExitCode::from(u8::from(!learned.cases_pass)))
}
