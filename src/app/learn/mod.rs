//! One pass over a site: a gate that asks, a browser and the console, and then a rules file.

mod coverage;
mod rules_file;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Signal, kill_process};
use tokio::process::Child;
use url::Url;

pub(crate) use rules_file::RulesFile;

use super::server::{Config, Server};
use crate::gate::teaching::taught_rules;
use crate::model::{Origin, RunId};
use crate::rules::offer::Offer;
use crate::rules::teach::Taught;
use crate::runner::browser::Launch;
use crate::runner::signals::pid_of;
use crate::store::Store;
use crate::system::diagnostics;
use crate::system::terminal::say;
use coverage::Traffic;

/// How long the browser has to save its profile, and with it the login.
const BROWSER_EXIT: Duration = Duration::from_secs(5);

pub(crate) struct Options {
    pub url: Url,
    pub browser: Option<Launch>,
    /// Whether to open the console in the person's usual browser.
    pub open_console: bool,
    pub file: RulesFile,
}

pub(crate) struct Learned {
    pub report: Vec<String>,
    pub cases_pass: bool,
}

pub(crate) fn run(config: Config, options: Options) -> Result<Learned> {
    let site = check_site(&options.url, &config)?;
    let state = config.state.clone();
    let store = Store::open(&state, config.store.as_deref())?;
    let first_entry = store.settled()?;
    let session = ask_until_done(config, options.browser, options.open_console);
    let (run, offers) = super::block_on(session)?;

    let traffic = Traffic::of_run(&store, &run, first_entry)?;
    let taught = for_visited_hosts(taught_rules(&store, &state)?, &site, &traffic);
    let written = (options.file.write(&site, &taught, &offers))
        .context("the taught rules are still in force; run `learn` again to write them")?;
    Ok(Learned {
        report: coverage::report(&written, &taught, &traffic, &offers),
        cases_pass: written.results.failed == 0,
    })
}

/// Also those from before this pass, since the file must do the job without them. Of a rule that
/// is in both `taught.toml` and the store, the stricter is kept.
fn for_visited_hosts(mut taught: Vec<Taught>, site: &Origin, traffic: &Traffic) -> Vec<Taught> {
    taught.retain(|rule| {
        let host = &rule.endpoint.host;
        *host == site.authority() || traffic.hosts.contains(host)
    });
    taught.sort_by_key(|rule| (rule.endpoint.clone(), rule.id.clone(), Reverse(rule.tier)));
    taught.dedup_by(|one, other| one.id == other.id);
    taught
}

fn check_site(url: &Url, config: &Config) -> Result<Origin> {
    let syntax = "name a page of the site, such as https://cms.example.com/admin";
    ensure!(matches!(url.scheme(), "http" | "https"), syntax);
    let authority = &url[url::Position::BeforeHost..url::Position::AfterPort];
    let site = Origin::parse(url.scheme() == "https", authority).context(syntax)?;
    let allowed = &config.only_hosts;
    ensure!(
        allowed.is_empty() || allowed.iter().any(|host| host.matches(&site)),
        "--only-host refuses {authority}, which is the site to learn"
    );
    ensure!(
        !config.read_only,
        "--read-only refuses what no rule names, so there would be nothing to learn"
    );
    Ok(site)
}

/// Runs the gate until the browser is closed or a signal comes.
async fn ask_until_done(
    config: Config,
    launch: Option<Launch>,
    open_console: bool,
) -> Result<(RunId, Vec<Offer>)> {
    let state = config.state.clone();
    let ca = config.ca.clone();
    let server = Server::start(config).await?;
    let proxy = server.listen.into();
    server.print_banner();
    let started = launch.map(|launch| launch.spawn(&proxy, &ca, &state));
    if let Some(Err(error)) = &started {
        say(format_args!("No browser was opened: {error:#}"));
    }
    let mut browser = started.and_then(Result::ok);
    let console = open_console.then(|| super::console::open_browser(&server.sign_in_url, &state));
    if let Some(Err(error)) = &console {
        say(format_args!("The console was not opened: {error:#}"));
    }
    say(format_args!(
        "Do the job once, and answer each question in the console or with `writegate review`.\n{}",
        match browser {
            Some(_) => "Then close the gated browser, or press Ctrl-C.",
            None => "Then press Ctrl-C.",
        }
    ));

    let run = server.run().clone();
    let gate = Arc::clone(&server.gate);
    let ended = server.run_until(until_closed(browser.as_mut())).await;
    if let Some(browser) = &mut browser {
        close(browser).await;
    }
    ended.map(|()| (run, gate.judge.open_offers()))
}

async fn until_closed(browser: Option<&mut Child>) {
    let Some(browser) = browser else {
        return std::future::pending().await;
    };
    if let Ok(status) = browser.wait().await
        && status.code().is_some_and(|code| code != 0)
    {
        diagnostics::warn(format_args!(
            "the browser ended with {status}; `writegate browser` shows its own messages"
        ));
    }
}

async fn close(browser: &mut Child) {
    if let Some(pid) = pid_of(browser) {
        // It fails only if the browser has just ended.
        kill_process(pid, Signal::TERM).ok();
    }
    tokio::time::timeout(BROWSER_EXIT, browser.wait())
        .await
        .ok();
}
