//! `writegate console`

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use askama::Template;
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use super::StoreArg;
use super::retain::Retention;
use crate::app::server::Port;
use crate::audit::retention::Pruner;
use crate::console::{self, Console, Exposure};
use crate::model::Origin;
use crate::store::Pool;
use crate::system::StateDir;
use crate::system::diagnostics::{self, NOTICE};
use crate::system::terminal::say;

const USUAL_PORT: u16 = 8081;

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
    let shape = "write a scheme and a host with no path, such as https://gate.example.com";
    let url = url::Url::parse(text).context(shape)?;
    let is_bare = url.path() == "/" && url.query().is_none() && url.fragment().is_none();
    ensure!(is_bare && matches!(url.scheme(), "http" | "https"), shape);
    Origin::parse(url.scheme() == "https", url.authority()).context(shape)
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let pruner = args.retention.check(state, args.store.store.clone())?;
    let exposure = args.exposure.exposure()?;
    let store = Pool::beside(&args.store.open(state)?);
    super::runtime()?.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let reserve = |address| Port::reserve(address, "--admin");
        let on = |port| reserve((Ipv4Addr::LOCALHOST, port).into());
        let port = match args.admin {
            Some(address) => {
                exposure.check(address)?;
                reserve(address)?
            }
            None => on(USUAL_PORT).or_else(|_| on(0))?,
        };
        // Whoever waits for the port to accept reads the token next.
        console::token::ensure(state)?;
        let listener = match args.admin {
            Some(_) => port.listen()?,
            None => port.listen().or_else(|_| on(0)?.listen())?,
        };
        let console = Console::new(listener, exposure, state, store)?;
        let opened = args.open.then(|| open(&console.sign_in_url, state));
        print_banner(&console, state);
        pruner.map(Pruner::start).transpose()?;
        if let Some(Err(error)) = &opened {
            say(format_args!("No browser was opened: {error:#}"));
        }
        let stopped = async {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        };
        console.serve(None, stopped).await;
        Ok(ExitCode::SUCCESS)
    })
}

fn print_banner(console: &Console, state: &StateDir) {
    let (version, state) = (env!("CARGO_PKG_VERSION"), state.path().display());
    let doing = "showing every gate on its store";
    if diagnostics::is_json() {
        let (event, console) = ("started", &console.url);
        tracing::info!(target: NOTICE, event, version, console, %state, "{doing}");
    } else {
        say(format_args!(
            "writegate {version} is {doing}\n  console  {}\n  state    {state}\n",
            console.sign_in_url
        ));
    }
}

#[derive(Template)]
#[template(path = "cli/sign_in.html")]
struct SignIn<'a> {
    url: &'a str,
}

/// Any user can read a command line, so the browser is given a private file that leads on.
fn open(url: &str, state: &StateDir) -> Result<NamedTempFile> {
    let mut file = tempfile::Builder::new()
        .prefix("sign-in-")
        .suffix(".html")
        .tempfile_in(state.path())?;
    file.write_all(SignIn { url }.render()?.as_bytes())?;
    let usual = match cfg!(target_os = "macos") {
        true => "open",
        false => "xdg-open",
    };
    let named = std::env::var_os("BROWSER").filter(|name| !name.is_empty());
    let opener = named.unwrap_or(usual.into());
    Command::new(&opener)
        .arg(file.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(match diagnostics::is_json() {
            true => Stdio::null(),
            false => Stdio::inherit(),
        })
        // Ctrl-C here must not close the person's browser.
        .process_group(0)
        .spawn()
        .with_context(|| format!("cannot start {}", opener.display()))?;
    Ok(file)
}
