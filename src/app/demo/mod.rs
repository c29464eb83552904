//! The demo: a sample site behind a gate, and a client that runs into a hold and a question.

mod client;
mod site;
mod tour;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use rustix::process::{Signal, kill_process};
use tokio::process::{Child, Command};

use super::server::{Config, Server, loopback};
use crate::model::WhilePending;
use crate::proxy::ca;
use crate::rules::LiveRules;
use crate::runner::signals::pid_of;
use crate::runner::{ProxyAddress, browser};
use crate::store::Store;
use crate::system::terminal::say;
use crate::system::{StateDir, create_private_dir};
use site::Site;
use tour::Tour;

const PROXY_PORT: u16 = 8080;
const SITE_PORT: u16 = 8443;

/// An address that is not given is the default one or, if that is busy, a free one.
pub(crate) struct Options {
    pub listen: Option<SocketAddr>,
    pub admin: Option<SocketAddr>,
    pub site: Option<SocketAddr>,
    pub store: Option<String>,
    pub open_browser: bool,
}

pub(crate) async fn run(options: Options, state: &StateDir) -> Result<()> {
    let site = Site::start(choose_address(options.site, SITE_PORT)).await?;
    let mut config = Config::new(state.clone(), rules(state)?);
    config.listen = choose_address(options.listen, PROXY_PORT);
    config.admin = choose_address(options.admin, super::console::DEFAULT_PORT);
    config.store = options.store.clone();
    config.upstream_roots.push(site.root.clone());
    config.only_hosts = vec![site.origin.authority().parse()?];
    // Otherwise the built-in client's holds would stop a visitor from saving a draft.
    config.while_pending = Some(WhilePending::AllowWrites);
    config.ask = true;
    let server = Server::start(config).await?;
    server.print_banner();

    let store = options.store.as_deref();
    let tour = Tour {
        site: &site,
        gate: server.listen,
        ca: server.ca.clone(),
        store: Store::open(state, store)?,
        writegate: super::invocation(state, store),
        sign_in_url: server.sign_in_url.clone(),
    };
    let browser = match options.open_browser && browser::has_display() {
        true => open_browser(state, &site, server.listen.into())
            .inspect_err(|error| say(format_args!("No browser was opened: {error:#}")))
            .ok(),
        false => None,
    };
    let tour = async {
        if let Err(error) = tour.run().await {
            say(format_args!("The built-in client stopped: {error:#}"));
        }
        std::future::pending().await
    };
    let ended = tokio::select! {
        ended = server.run_until_signal() => ended,
        never = tour => never,
    };
    if let Some(pid) = browser.as_ref().and_then(pid_of) {
        // It fails only if the person has already closed the browser.
        kill_process(pid, Signal::TERM).ok();
    }
    ended
}

/// Writes the rules to a file, so that a card names a source that the visitor can open.
fn rules(state: &StateDir) -> Result<LiveRules> {
    create_private_dir(state.path())?;
    let file = state.join("demo-rules.toml");
    std::fs::write(&file, include_str!("rules.toml"))
        .with_context(|| format!("cannot write {}", file.display()))?;
    let sources = [file.display().to_string()];
    Ok(LiveRules::load(&sources, state, false)?)
}

/// Uses a profile of its own, so that the demo touches no real login.
fn open_browser(state: &StateDir, site: &Site, proxy: ProxyAddress) -> Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    // The demo's gate uses the state folder's CA.
    command
        .env_remove(ca::CERTIFICATE_VARIABLE)
        .env_remove(ca::KEY_VARIABLE);
    command.arg("--state").arg(state.path());
    command.args(["browser", &site.list_url()]);
    command.args(["--proxy", &proxy.to_string()]);
    command.arg("--profile").arg(state.join("demo-profile"));
    let named = std::env::var_os("WRITEGATE_BROWSER").map(PathBuf::from);
    let program = browser::find(named.as_deref())?;
    command.arg("--browser").arg(program);
    // Chromium's own output would bury the next steps.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().context("cannot start `writegate browser`")
}

fn choose_address(given: Option<SocketAddr>, default_port: u16) -> SocketAddr {
    let default = loopback(default_port);
    given.unwrap_or_else(|| TcpListener::bind(default).map_or(loopback(0), |_| default))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_free_port_is_chosen_when_the_default_is_busy() {
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = taken.local_addr().unwrap().port();
        assert_eq!(choose_address(None, port).port(), 0);
    }
}
