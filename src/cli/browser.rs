//! `writegate browser`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use url::Url;

use super::StoreArg;
use super::ca::CaArgs;
use crate::app::locate;
use crate::runner::browser::{self, Launch};
use crate::runner::{ProxyAddress, chromium};
use crate::system::StateDir;

/// Start Chromium or Chrome behind a running gate
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate browser https://cms.example.com/admin
  writegate browser --proxy 127.0.0.1:8080 --profile ./cms-login
  writegate browser --headless -- --remote-debugging-port=9222")]
pub(super) struct Args {
    /// The page to open; https:// if it names no scheme
    #[arg(value_parser = chromium::start_page)]
    url: Option<Url>,
    /// The gate's host and port [default: the newest gate running on the state folder]
    #[arg(long, value_name = "ADDR")]
    proxy: Option<ProxyAddress>,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    store: StoreArg,
    #[command(flatten)]
    ca: CaArgs,
}

#[derive(clap::Args)]
pub(super) struct LaunchArgs {
    /// The browser's program [default: the first Chromium or Chrome found]
    #[arg(long, value_name = "PATH", env = "WRITEGATE_BROWSER")]
    browser: Option<PathBuf>,
    /// The folder that keeps logins [default: browser-profile in the state folder]
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// Open no window
    #[arg(long)]
    headless: bool,
    /// More arguments for the browser
    #[arg(last = true, value_name = "CHROMIUM_ARGS")]
    extra: Vec<String>,
}

impl LaunchArgs {
    pub fn launch(self, url: Option<Url>) -> Result<Launch> {
        chromium::check_extra(&self.extra)?;
        Ok(Launch {
            program: browser::find(self.browser.as_deref())?,
            profile: self.profile,
            headless: self.headless,
            extra: self.extra,
            url,
        })
    }
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    chromium::check_extra(&args.launch.extra)?;
    let proxy = match args.proxy {
        Some(proxy) => proxy,
        None => locate::newest_gate(&args.store.open(state)?, state)?,
    };
    let launch = args.launch.launch(args.url)?;
    match launch.exec(&proxy, &args.ca.into(), state)? {}
}
