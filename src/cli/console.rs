//! `writegate console`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::StoreArg;
use super::retain::Retention;
use crate::app::block_on;
use crate::app::console::{Options, serve};
use crate::console::{self, Exposure};
use crate::model::Origin;
use crate::store::Pool;
use crate::system::StateDir;

/// Serve the console alone, for every gate on the store
#[derive(clap::Args)]
#[command(after_help = "Example:\n  writegate console --open")]
pub(super) struct Args {
    /// Where the console is served [default: 127.0.0.1:8081, or a free port]
    #[arg(long, value_name = "ADDR")]
    admin: Option<SocketAddr>,
    /// Open it, signed in, in your usual browser or the one in $BROWSER
    #[arg(long)]
    open: bool,
    #[command(flatten)]
    exposure: ExposureArgs,
    #[command(flatten)]
    store: StoreArg,
    #[command(flatten)]
    retention: Retention,
}

#[derive(clap::Args)]
pub(super) struct ExposureArgs {
    /// The console's certificate chain; needed if --admin is not on loopback
    #[arg(long, value_name = "PEM", requires = "admin_key")]
    admin_cert: Option<PathBuf>,
    /// The private key of --admin-cert
    #[arg(long, value_name = "PEM", requires = "admin_cert")]
    admin_key: Option<PathBuf>,
    /// Where people reach the console, if by a host name: for links and the Host check
    #[arg(long, value_name = "URL", value_parser = public_origin)]
    console_url: Option<Origin>,
}

impl ExposureArgs {
    pub fn exposure(self) -> Result<Exposure> {
        let files = self.admin_cert.zip(self.admin_key);
        let tls = files.map(|(cert, key)| console::tls(&cert, &key));
        Ok(Exposure {
            tls: tls.transpose()?,
            public: self.console_url,
        })
    }
}

fn public_origin(text: &str) -> Result<Origin> {
    let syntax = "write a scheme and a host with no path, such as https://gate.example.com";
    let url = url::Url::parse(text).context(syntax)?;
    let is_bare = url.path() == "/" && url.query().is_none() && url.fragment().is_none();
    ensure!(is_bare && matches!(url.scheme(), "http" | "https"), syntax);
    Origin::parse(url.scheme() == "https", url.authority()).context(syntax)
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let pruner = args.retention.check(state, args.store.store.clone())?;
    let exposure = args.exposure.exposure()?;
    let options = Options {
        admin: args.admin,
        exposure,
        store: Pool::for_store(&args.store.open(state)?),
        pruner,
        open_browser: args.open,
    };
    block_on(serve(options, state))?;
    Ok(ExitCode::SUCCESS)
}
