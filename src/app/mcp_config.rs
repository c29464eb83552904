//! The servers that `init` adds to an MCP client's configuration. Every path is absolute,
//! because a client starts its servers in any folder and passes on few variables.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::agent::mcp::client_config::{Server, merge};
use crate::model::{TaskId, printable};
use crate::runner::{browser, profile};
use crate::store::Location;
use crate::system::StateDir;
use crate::system::terminal::say;

/// The version that the tests drive.
const PLAYWRIGHT_MCP: &str = "@playwright/mcp@0.0.86";
const BROWSER_SERVER: &str = "writegate-browser";
const MAX_CONFIG_BYTES: u64 = 64 << 20;

/// The gated browser, which takes `run_args`. Unless it is wrapped, `writegate mcp` comes with it.
pub(crate) fn servers(
    state: &StateDir,
    store: Option<&str>,
    task: &TaskId,
    run_args: Vec<String>,
    is_wrapped: bool,
) -> Result<Vec<Server>> {
    let folder = absolute(state.path())?;
    let command = absolute(&std::env::current_exe()?)?;
    let env = match store {
        Some(url) => vec![("WRITEGATE_STORE", store_url(state, url)?)],
        None => Vec::new(),
    };
    let server = |name, subcommand, more_args| {
        let args = ["--state", &folder, subcommand, "--task", task.as_str()];
        Server {
            name,
            command: command.clone(),
            args: [args.map(String::from).into(), more_args].concat(),
            env: env.clone(),
        }
    };
    if is_wrapped {
        let args = [vec!["--wrap".into()], run_args].concat();
        return Ok(vec![server(BROWSER_SERVER, "mcp", args)]);
    }
    Ok(vec![
        server(BROWSER_SERVER, "run", run_args),
        server("writegate", "mcp", Vec::new()),
    ])
}

pub(crate) fn playwright_command(
    profile: Option<&Path>,
    confined: bool,
    state: &StateDir,
) -> Result<Vec<String>> {
    let profile = profile::locate(profile, &browser::find(None).unwrap_or_default(), state)?;
    ensure!(
        !(confined && profile.starts_with(state.path())),
        "--confine hides the state folder, so the --profile must lie outside it"
    );
    let npx = match which::which("npx") {
        Ok(npx) => absolute(&npx)?,
        Err(_) => {
            warn("Playwright MCP needs Node.js, and npx is not on PATH");
            "npx".into()
        }
    };
    let profile = absolute(&profile)?;
    // npx runs behind the gate too, so it should make as few requests as it can. It would take the
    // word after a bare `--no-audit` for that flag's value.
    let mut words = vec![&npx, "--yes", "--prefer-offline", "--audit=false"];
    words.extend(["--update-notifier=false", PLAYWRIGHT_MCP]);
    // A screenshot's path goes to the other server, which may have another working folder.
    words.extend(["--user-data-dir", &profile, "--file-paths", "absolute"]);
    Ok(words.into_iter().map(String::from).collect())
}

pub(crate) fn absolute(path: &Path) -> Result<String> {
    let whole = std::path::absolute(path)?;
    let text = whole.to_str().map(String::from);
    text.with_context(|| format!("JSON cannot hold the path {}", whole.display()))
}

fn store_url(state: &StateDir, url: &str) -> Result<String> {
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

/// Replaces the file atomically. It keeps its permissions, and a symbolic link to it stays a link.
pub(crate) fn add_to_file(named: &Path, servers: &[Server]) -> Result<()> {
    let (path, old) = match fs::metadata(named) {
        Ok(old) => (named.canonicalize()?, Some(old)),
        Err(error) if error.kind() == ErrorKind::NotFound => (std::path::absolute(named)?, None),
        Err(error) => return Err(error.into()),
    };
    let text = match &old {
        Some(old) => {
            ensure!(
                old.is_file() && old.len() <= MAX_CONFIG_BYTES,
                "it is not a file of at most {} MiB",
                MAX_CONFIG_BYTES >> 20
            );
            fs::read_to_string(&path)?
        }
        None => String::new(),
    };
    let folder = path.parent().context("it is not a file")?;
    let merged = merge(&text, folder.ends_with(".vscode"), servers)?;
    fs::create_dir_all(folder)?;
    let mut replacement = tempfile::NamedTempFile::new_in(folder)?;
    replacement.write_all(merged.text.as_bytes())?;
    if let Some(old) = old {
        replacement.as_file().set_permissions(old.permissions())?;
    }
    replacement.as_file().sync_all()?;
    replacement.persist(&path)?;
    let names: Vec<_> = servers.iter().map(|server| server.name).collect();
    say(format_args!(
        "{} now has {}. Restart the MCP client, and run `writegate console --open` to see what waits for you.",
        named.display(),
        names.join(" and ")
    ));
    let sets_store = servers.iter().any(|server| !server.env.is_empty());
    if !sets_store && merged.text.contains("WRITEGATE_STORE") {
        warn(
            "it still sets WRITEGATE_STORE, so holds go to that store; remove it to use the state folder's",
        );
    }
    for name in merged.ungated {
        warn(&format!(
            "its server `{}` starts a browser that is not behind the gate; remove it, or the agent can use that one",
            printable(&name)
        ));
    }
    Ok(())
}

fn warn(text: &str) {
    say(format_args!("warning: {text}"));
}
