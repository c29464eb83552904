//! The demo: a sample site behind a gate, and a client that runs into a hold.

mod client;
mod site;
mod steps;
mod tour;

use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

use super::server::{Config, Server};
use crate::model::WhilePending;
use crate::proxy::ca;
use crate::rules::LiveRules;
use crate::runner::find;
use crate::store::Store;
use crate::system::terminal::say;
use crate::system::{StateDir, create_private_dir};
use site::Site;
use steps::Steps;
use tour::Tour;

const USUAL_LISTEN: u16 = 8080;
const USUAL_ADMIN: u16 = 8081;
const USUAL_SITE: u16 = 8443;

/// An address that is not given is the usual one or, if that is busy, a free one.
pub(crate) struct Options {
    pub listen: Option<SocketAddr>,
    pub admin: Option<SocketAddr>,
    pub site: Option<SocketAddr>,
    pub store: Option<String>,
    pub open_browser: bool,
}

pub(crate) async fn run(options: Options, state: &StateDir) -> Result<()> {
    let site = Site::start(options.site.unwrap_or_else(|| usual_or_free(USUAL_SITE))).await?;
    let mut config = Config::new(state.clone(), rules(state)?);
    config.listen = options
        .listen
        .unwrap_or_else(|| usual_or_free(USUAL_LISTEN));
    config.admin = options.admin.unwrap_or_else(|| usual_or_free(USUAL_ADMIN));
    config.store = options.store.clone();
    config.upstream_roots.push(site.root.clone());
    config.only_hosts = vec![site.origin.authority().parse()?];
    // Otherwise the built-in client's hold would stop a visitor from saving a draft.
    config.while_pending = Some(WhilePending::AllowWrites);
    let server = Server::start(config).await?;
    server.print_banner();

    let store = options.store.as_deref();
    let writegate = super::invocation(state, store);
    let steps = Steps::new(
        writegate,
        server.sign_in_url.clone(),
        server.listen.into(),
        server.ca.anchor().path(),
        &site.origin,
    );
    let tour = Tour {
        site: &site,
        gate: server.listen,
        ca: server.ca.clone(),
        store: Store::open(state, store)?,
        steps: &steps,
    };
    let browser = match options.open_browser && find::has_display() {
        true => open_browser(state, &steps)
            .inspect_err(|error| say(format_args!("No browser was opened: {error:#}")))
            .ok(),
        false => None,
    };
    let show = async {
        if let Err(error) = tour.run().await {
            say(format_args!("The built-in client stopped: {error:#}"));
        }
        std::future::pending().await
    };
    let ended = tokio::select! {
        ended = server.run_until_signal() => ended,
        never = show => never,
    };
    if let Some(pid) = browser.and_then(|child| Pid::from_raw(child.id()?.try_into().ok()?)) {
        // It fails only if the person has already closed the browser.
        kill_process(pid, Signal::TERM).ok();
    }
    ended
}

/// From a file, so that a card names a source that the visitor can open.
fn rules(state: &StateDir) -> Result<LiveRules> {
    create_private_dir(state.path())?;
    let file = state.join("demo-rules.toml");
    std::fs::write(&file, include_str!("rules.toml"))
        .with_context(|| format!("cannot write {}", file.display()))?;
    let sources = [file.display().to_string()];
    Ok(LiveRules::load(&sources, state, false)?)
}

/// On a profile of its own, so that the demo touches no real login.
fn open_browser(state: &StateDir, steps: &Steps) -> Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    // The demo's gate uses the state folder's CA.
    command
        .env_remove(ca::CERTIFICATE_VARIABLE)
        .env_remove(ca::KEY_VARIABLE);
    command.arg("--state").arg(state.path());
    command.args([
        "browser",
        &steps.list_url(),
        "--proxy",
        &steps.proxy.to_string(),
    ]);
    command.arg("--profile").arg(state.join("demo-profile"));
    let named = std::env::var_os("WRITEGATE_BROWSER");
    command
        .arg("--browser")
        .arg(find::browser(named.as_ref().map(AsRef::as_ref))?);
    // Chromium's own chatter would bury the next steps.
    command
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null());
    command.spawn().context("cannot start `writegate browser`")
}

fn usual_or_free(port: u16) -> SocketAddr {
    let on = |port| SocketAddr::from(([127, 0, 0, 1], port));
    TcpListener::bind(on(port)).map_or(on(0), |_| on(port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_port_gives_way_to_a_free_one() {
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        assert_eq!(usual_or_free(taken.local_addr().unwrap().port()).port(), 0);
    }
}
