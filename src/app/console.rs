//! A console with no gate in its process.

use std::io::Write;
use std::net::SocketAddr;
use std::process::Stdio;

use anyhow::{Context, Result};
use askama::Template;
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::server::{Port, loopback};
use crate::audit::retention::Pruner;
use crate::console::{Console, Exposure, token};
use crate::runner::variable;
use crate::store::Pool;
use crate::system::StateDir;
use crate::system::diagnostics::{self, NOTICE};
use crate::system::terminal::say;

pub(super) const DEFAULT_PORT: u16 = 8081;
#[cfg(target_os = "macos")]
const OPENER: &str = "open";
#[cfg(not(target_os = "macos"))]
const OPENER: &str = "xdg-open";

pub(crate) struct Options {
    /// None for the default port or, if that is taken, a free one.
    pub admin: Option<SocketAddr>,
    pub exposure: Exposure,
    pub store: Pool,
    pub pruner: Option<Pruner>,
    pub open_browser: bool,
}

pub(crate) async fn serve(options: Options, state: &StateDir) -> Result<()> {
    let stop_signal = super::stop_signal()?;
    let reserve = |address| Port::reserve(address, "--admin");
    let port = match options.admin {
        Some(address) => {
            options.exposure.check(address)?;
            reserve(address)?
        }
        None => reserve(loopback(DEFAULT_PORT)).or_else(|_| reserve(loopback(0)))?,
    };
    // A script may read the token as soon as the port accepts connections.
    token::ensure(state)?;
    let listener = match port.listen() {
        Err(_) if options.admin.is_none() => reserve(loopback(0))?.listen()?,
        listener => listener?,
    };
    let console = Console::new(listener, options.exposure, state, options.store)?;
    let opened = (options.open_browser).then(|| open_browser(&console.sign_in_url, state));
    print_banner(&console, state);
    options.pruner.map(Pruner::start).transpose()?;
    if let Some(Err(error)) = &opened {
        say(format_args!("No browser was opened: {error:#}"));
    }
    console.serve(None, stop_signal).await;
    Ok(())
}

fn print_banner(console: &Console, state: &StateDir) {
    let version = env!("CARGO_PKG_VERSION");
    let state = state.path().display();
    let doing = "showing every gate on its store";
    if diagnostics::is_json() {
        let console = &console.url;
        tracing::info!(target: NOTICE, event = "started", version, console, %state, "{doing}");
    } else {
        say(format_args!(
            "writegate {version} is {doing}\n  console  {}\n  state    {state}\n",
            console.sign_in_url
        ));
    }
}

#[derive(Template)]
#[template(path = "app/sign_in.html")]
struct SignIn<'a> {
    url: &'a str,
}

/// Any user can read a command line, so the browser is given a private file that redirects to the
/// URL with the token. The file is deleted when the result is dropped.
pub(super) fn open_browser(url: &str, state: &StateDir) -> Result<NamedTempFile> {
    let mut file = tempfile::Builder::new()
        .prefix("sign-in-")
        .suffix(".html")
        .tempfile_in(state.path())?;
    file.write_all(SignIn { url }.render()?.as_bytes())?;
    let opener = variable("BROWSER").unwrap_or(OPENER.into());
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
