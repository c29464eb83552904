//! `writegate browser`

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use url::Url;

use super::StoreArg;
use super::ca::CaArgs;
use crate::proxy::ca::CaSource;
use crate::runner::{ProxyAddress, chromium, find, profile};
use crate::system::StateDir;
use crate::system::terminal::say;

const EXAMPLES: &str = "\
Examples:
  writegate browser https://cms.example.com/admin
  writegate browser --proxy 127.0.0.1:8080 --profile ./cms-login
  writegate browser --headless -- --remote-debugging-port=9222";

/// Start Chromium or Chrome behind a running gate
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The page to open; https:// if it names no scheme
    #[arg(value_parser = chromium::start_page)]
    url: Option<Url>,
    /// The gate's host and port [default: the newest gate running on the state folder]
    #[arg(long, value_name = "ADDR")]
    proxy: Option<ProxyAddress>,
    /// The browser's program [default: the first Chromium or Chrome found]
    #[arg(long, value_name = "PATH", env = "WRITEGATE_BROWSER")]
    browser: Option<PathBuf>,
    /// The folder that keeps logins [default: browser-profile in the state folder]
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// Open no window
    #[arg(long)]
    headless: bool,
    #[command(flatten)]
    store: StoreArg,
    #[command(flatten)]
    ca: CaArgs,
    /// More arguments for the browser
    #[arg(last = true, value_name = "CHROMIUM_ARGS")]
    extra: Vec<String>,
}

pub(crate) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    chromium::check_extra(&args.extra)?;
    let proxy = args
        .proxy
        .map_or_else(|| newest_gate(state, &args.store), Ok)?;
    let browser = find::browser(args.browser.as_deref())?;
    let mut switches = args
        .extra
        .iter()
        .filter_map(|each| chromium::switch_name(each));
    let picks_display =
        switches.any(|name| matches!(name, "headless" | "display" | "ozone-platform"));
    ensure!(
        args.headless || picks_display || find::has_display(),
        "there is no display to open a window on; set DISPLAY, or pass --headless"
    );

    let as_root = rustix::process::geteuid().is_root();
    let flags = chromium::flags(
        &proxy,
        &CaSource::from(args.ca).anchor(state)?.spki_hash(),
        as_root,
    );
    let profile = match args.profile {
        Some(named) => std::path::absolute(named)?,
        None => profile::default_for(&browser, state),
    };
    profile::claim(&profile, &flags)?;
    let mut profile_flag = OsString::from("--user-data-dir=");
    profile_flag.push(&profile);

    say(format_args!(
        "Starting {} behind the gate at {proxy}",
        browser.display()
    ));
    let failure = Command::new(&browser)
        .args(flags)
        .arg(profile_flag)
        .args(args.headless.then_some("--headless"))
        .args(args.extra)
        .arg(args.url.as_ref().map_or("about:blank", Url::as_str))
        .exec();
    Err(failure).with_context(|| format!("cannot start {}", browser.display()))
}

fn newest_gate(state: &StateDir, store: &StoreArg) -> Result<ProxyAddress> {
    let newest = crate::ledger::local_runs(&store.open(state)?, state)?
        .pop()
        .with_context(|| {
            format!(
                "no gate is running on {}; start one with `writegate serve`, or pass --proxy ADDR",
                state.path().display()
            )
        })?;
    Ok(newest.listen.parse()?)
}
