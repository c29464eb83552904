//! `writegate init`

use std::fs;
use std::io::{ErrorKind, Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::StoreArg;
use crate::agent::mcp::client_config::{Server, merge};
use crate::model::{TaskId, printable};
use crate::policy::HostPattern;
use crate::runner::{find, profile};
use crate::store::Location;
use crate::system::StateDir;
use crate::system::terminal::say;
use crate::upstream::read_roots;

/// The version that the tests drive.
const PLAYWRIGHT_MCP: &str = "@playwright/mcp@0.0.86";
const LARGEST_CONFIG: u64 = 64 << 20;

/// Print an MCP client's configuration: a gated Playwright MCP, and the agent's tools
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate init
  writegate init --plan publish.yaml --write .mcp.json
  writegate init --task audit --only-host cms.example.com -- --headless")]
pub(super) struct Args {
    /// The task that both servers share [default: the plan's, or agent]
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    /// The task's steps, in YAML or TOML
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// The rules, exactly as named; may be repeated [default: builtin:default]
    #[arg(long, value_name = "FILE|builtin:NAME")]
    rules: Vec<String>,
    /// Also trust sites that this CA signed; may be repeated
    #[arg(long, value_name = "PEM")]
    upstream_ca: Vec<PathBuf>,
    /// Refuse every other host before any DNS look-up; may be repeated
    #[arg(long, value_name = "GLOB")]
    only_host: Vec<String>,
    /// The folder that keeps logins [default: that of `writegate browser`]
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// Confine Playwright MCP and its browser (Linux); needs a --profile outside the state folder
    #[arg(long, requires = "profile")]
    confine: bool,
    /// Add both servers to this JSON file instead, and keep the rest of it
    #[arg(long, value_name = "FILE")]
    write: Option<PathBuf>,
    #[command(flatten)]
    store: StoreArg,
    /// More arguments for Playwright MCP
    #[arg(last = true, value_name = "PLAYWRIGHT_MCP_ARGS")]
    extra: Vec<String>,
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let servers = args.servers(state)?;
    match &args.write {
        Some(path) => write(path, &servers)
            .with_context(|| format!("{} was left as it is", path.display()))?,
        None => writeln!(stdout(), "{}", merge("", false, &servers)?.text.trim_end())?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// Every path is absolute, since a client starts its servers in any folder and passes on few
    /// variables. Files are checked now, since it seldom shows why a server failed to start.
    fn servers(&self, state: &StateDir) -> Result<[Server; 2]> {
        let plan = self
            .plan
            .as_deref()
            .map(crate::rules::load_plan)
            .transpose()?;
        let task = self.task.clone().or(plan.and_then(|plan| plan.task));
        let task = task.unwrap_or_else(|| "agent".into());
        let folder = absolute(state.path())?;
        let writegate =
            |verb| ["--state", &folder, verb, "--task", task.as_str()].map(String::from);
        let browser = [
            &writegate("run")[..],
            &self.gate_flags()?,
            &["--".into()],
            &self.playwright(state)?,
        ];
        let env = match &self.store.store {
            Some(url) => vec![("WRITEGATE_STORE", store_for_config(state, url)?)],
            None => Vec::new(),
        };
        let command = absolute(&std::env::current_exe()?)?;
        let server = |name, args| Server {
            name,
            command: command.clone(),
            args,
            env: env.clone(),
        };
        Ok([
            server("writegate-browser", browser.concat()),
            server("writegate", writegate("mcp").into()),
        ])
    }

    fn gate_flags(&self) -> Result<Vec<String>> {
        crate::rules::load_policy(&self.rules)?;
        let mut flags = Vec::new();
        if let Some(plan) = &self.plan {
            flags.extend(["--plan".into(), absolute(plan)?]);
        }
        for rules in &self.rules {
            let source = match rules.starts_with("builtin:") {
                true => rules.clone(),
                false => absolute(rules.as_ref())?,
            };
            flags.extend(["--rules".into(), source]);
        }
        for pem in &self.upstream_ca {
            read_roots(pem)?;
            flags.extend(["--upstream-ca".into(), absolute(pem)?]);
        }
        for host in &self.only_host {
            host.parse::<HostPattern>()
                .map_err(|why| anyhow::anyhow!("--only-host {}: {why}", printable(host)))?;
            flags.extend(["--only-host".into(), host.clone()]);
        }
        flags.extend(self.confine.then(|| "--confine".into()));
        Ok(flags)
    }

    fn playwright(&self, state: &StateDir) -> Result<Vec<String>> {
        let profile = match &self.profile {
            Some(named) => std::path::absolute(named)?,
            None => profile::default_for(&find::browser(None).unwrap_or_default(), state),
        };
        ensure!(
            !(self.confine && profile.starts_with(state.path())),
            "--confine hides the state folder, so the --profile must lie outside it"
        );
        let npx = which::which("npx").map_or_else(
            |_| {
                say(format_args!(
                    "warning: Playwright MCP needs Node.js, and npx is not on PATH"
                ));
                Ok("npx".into())
            },
            |npx| absolute(&npx),
        )?;
        // npx runs behind the gate too, so it asks the registry for nothing that it can do without.
        // It would take the word after a bare `--no-audit` for that flag's value.
        let quiet = [
            "--prefer-offline",
            "--audit=false",
            "--update-notifier=false",
        ];
        let profile = absolute(&profile)?;
        // A screenshot's path goes to the other server, which may have another working folder.
        let own = ["--user-data-dir", &profile, "--file-paths", "absolute"];
        let words = [&[&npx, "--yes"][..], &quiet, &[PLAYWRIGHT_MCP], &own].concat();
        let words = words.into_iter().map(String::from);
        Ok(words.chain(self.extra.iter().cloned()).collect())
    }
}

fn absolute(path: &Path) -> Result<String> {
    let whole = std::path::absolute(path)?;
    let text = whole.to_str().map(String::from);
    text.with_context(|| format!("JSON cannot hold the path {}", whole.display()))
}

fn store_for_config(state: &StateDir, url: &str) -> Result<String> {
    match Location::of(state, Some(url))? {
        Location::File(path) => Ok(format!("sqlite:{}", absolute(&path)?)),
        Location::Server(address) => {
            ensure!(
                !address.has_password,
                "the agent can read its client's config, and whoever has the store's password can approve; leave it out of the URL, and give the servers a client certificate that the agent cannot read"
            );
            Ok(url.into())
        }
    }
}

/// In one step, with the file's own permissions, and through a symbolic link.
fn write(named: &Path, servers: &[Server]) -> Result<()> {
    let (path, old) = match fs::metadata(named) {
        Ok(old) => (named.canonicalize()?, Some(old)),
        Err(error) if error.kind() == ErrorKind::NotFound => (std::path::absolute(named)?, None),
        Err(error) => return Err(error.into()),
    };
    let text = match &old {
        Some(old) => {
            ensure!(
                old.is_file() && old.len() <= LARGEST_CONFIG,
                "it is not a file of at most {} MiB",
                LARGEST_CONFIG >> 20
            );
            fs::read_to_string(&path)?
        }
        None => String::new(),
    };
    let folder = path.parent().context("it is not a file")?;
    let merged = merge(&text, folder.ends_with(".vscode"), servers)?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(merged.text.as_bytes())?;
    if let Some(old) = old {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    say(format_args!(
        "{} now has the servers writegate-browser and writegate. Restart the MCP client.",
        named.display()
    ));
    if servers.iter().all(|server| server.env.is_empty()) && merged.text.contains("WRITEGATE_STORE")
    {
        say(format_args!(
            "warning: it still sets WRITEGATE_STORE, so holds go to that store; remove it to use the state folder's"
        ));
    }
    for name in merged.ungated {
        say(format_args!(
            "warning: its server `{}` starts a browser that is not behind the gate; remove it, or the agent can use that one",
            printable(&name)
        ));
    }
    Ok(())
}
