//! `writegate demo`

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;

use crate::app::block_on;
use crate::app::demo::{self, Options};
use crate::system::StateDir;

/// Run a sample admin site behind a gate, and see a request held
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate demo
  writegate --state ./demo-state demo --no-browser")]
pub(super) struct Args {
    /// The proxy's address [default: 127.0.0.1:8080, or a free port]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// The console's address [default: 127.0.0.1:8081, or a free port]
    #[arg(long, value_name = "ADDR")]
    admin: Option<SocketAddr>,
    /// The sample site's address, on loopback [default: 127.0.0.1:8443, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = loopback)]
    site: Option<SocketAddr>,
    /// Open no browser, even if there is one and a display
    #[arg(long)]
    no_browser: bool,
    #[command(flatten)]
    store: super::StoreArg,
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let options = Options {
        listen: args.listen,
        admin: args.admin,
        site: args.site,
        store: args.store.store,
        open_browser: !args.no_browser,
    };
    block_on(demo::run(options, state))?;
    Ok(ExitCode::SUCCESS)
}

fn loopback(text: &str) -> Result<SocketAddr> {
    let address: SocketAddr = text.parse()?;
    anyhow::ensure!(
        address.ip().is_loopback(),
        "the sample site lets anyone in, so it listens on loopback only"
    );
    Ok(address)
}
