//! Runs a command behind a gate of its own, then verifies that run's part of the ledger.

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::server::{Config, Server};
use crate::audit::keys;
use crate::audit::verify::{self, Criteria, Expectation, Findings, Sites, Watched, render};
use crate::model::{RunId, TaskId, TaskState, random_hex};
use crate::runner::confine::Confinement;
use crate::runner::signals::Signals;
use crate::runner::watch::Watch;
use crate::runner::{environment, shims, test_labels};
use crate::store::{OneRun, Store};
use crate::system::diagnostics;
use crate::system::terminal::say;
use crate::upstream::RunNetwork;

pub(crate) struct Options {
    /// None for the plan's task, or a new name.
    pub task: Option<TaskId>,
    pub command: Vec<OsString>,
    pub wait_for_holds: bool,
    /// A run with no traffic proves nothing, but it still exits with the command's code.
    pub may_be_idle: bool,
    pub junit: Option<PathBuf>,
}

/// Returns the command's exit code, or 1 if the verification fails.
pub(crate) fn run(
    mut config: Config,
    options: Options,
    expected: Criteria,
    print: impl FnOnce(&Findings) -> Result<()>,
) -> Result<u8> {
    let task = (options.task.clone())
        .or_else(|| config.plan.as_ref()?.task.clone())
        .unwrap_or_else(|| format!("run-{}", random_hex::<4>()).as_str().into());
    config.task = Some(task.clone());
    config.read_only |= (expected.expectations).contains(&Expectation::NoWriteAttempts);
    config.expected = expected.clone();
    check_ca_key_is_hidden(&config)?;
    let state = config.state.clone();
    let store = Store::open(&state, config.store.as_deref())?;
    let task_state = store.task(&task)?.state;
    if task_state != TaskState::Active {
        diagnostics::warn(format_args!(
            "task {task} is {task_state}, so its writes will be refused"
        ));
    }
    let confinement = match config.confined {
        true => Some(Confinement::prepare(&state, config.store.as_deref())?),
        false => None,
    };
    let network = Arc::<RunNetwork>::default();
    config.run_network = Some(Arc::clone(&network));
    let runner = Runner {
        network,
        is_watched: !expected.expectations.is_empty() && !config.confined,
        task,
        confinement,
        options,
    };
    // Emptied first, so that a bad path fails at once and no earlier verdict stays in the file.
    runner.write_junit("")?;
    let (run, ended) = super::block_on(runner.run_behind_gate(config))?;

    let criteria = Criteria {
        run: Some(run.clone()),
        alone: true,
        keys: keys::trusted(&[], &state, &store)?,
        ..expected
    };
    let mut sites = Sites::expected_by(&criteria);
    let mut on_request = |request: &_| sites.add_if_served(request);
    let mut findings = verify::verify(&OneRun(&store, run), &criteria, &mut on_request)?;
    if let Some(watched) = &ended.direct {
        let bypasses = sites.reached_by(&watched.connections, look_up);
        if watched.is_complete || !bypasses.is_empty() {
            findings.add_bypasses(bypasses);
        }
    }
    print(&findings)?;
    runner.write_junit(&render::junit(&findings))?;
    let is_ok = findings.ok || (runner.options.may_be_idle && lacks_only_traffic(&findings));
    Ok(if is_ok { ended.code } else { 1 })
}

pub(crate) fn lacks_only_traffic(findings: &Findings) -> bool {
    let failed = findings.checks.iter().filter(|check| !check.ok);
    failed.map(|check| &check.name).eq(["traffic"])
}

#[expect(
    clippy::disallowed_methods,
    reason = "the gate judged this site, or the operator named it"
)]
fn look_up(host: &str) -> Vec<IpAddr> {
    // The gate and browsers take these names for loopback, but not every system's resolver does.
    if host.ends_with(".localhost") {
        return vec![Ipv4Addr::LOCALHOST.into()];
    }
    let addresses = format!("{host}:0").to_socket_addrs().unwrap_or_default();
    addresses.map(|address| address.ip()).collect()
}

fn check_ca_key_is_hidden(config: &Config) -> Result<()> {
    if let Some(key) = &config.ca.key {
        ensure!(
            !config.confined || config.state.contains(key),
            "--confine hides only the state folder, so the command could read {}; move it into {}",
            key.display(),
            config.state.path().display()
        );
    }
    Ok(())
}

/// How the command ended.
struct Ended {
    code: u8,
    /// The connections that it made without the gate. None if they were not watched.
    direct: Option<Watched>,
}

struct Runner {
    network: Arc<RunNetwork>,
    is_watched: bool,
    task: TaskId,
    confinement: Option<Confinement>,
    options: Options,
}

impl Runner {
    async fn run_behind_gate(&self, config: Config) -> Result<(RunId, Ended)> {
        let mut signals = Signals::catch()?;
        let server = Server::start(config).await?;
        let run = server.run().clone();
        // The sign-in link is left out, since the command can often read this terminal or log.
        say(format_args!(
            "writegate: task {} runs behind http://{}; `writegate console --open` shows its holds",
            self.task, server.listen
        ));
        let ended = self.run_command(&server, &mut signals).await;
        server.stop().await?;
        Ok((run, ended?))
    }

    async fn run_command(&self, server: &Server, signals: &mut Signals) -> Result<Ended> {
        let folder = tempfile::TempDir::with_prefix("writegate-run-")?;
        let mut command = self.command(server, folder.path())?;
        let watch = match self.is_watched {
            true => Watch::start(server.run(), server.listen),
            false => None,
        };
        let child = match &self.confinement {
            Some(confinement) => confinement.spawn(&command, server.listen, &self.network)?,
            None => {
                let program = command.as_std().get_program().display().to_string();
                command.spawn().context(format!("cannot run {program}"))?
            }
        };
        let code = signals.forward_to(child).await?;
        if self.options.wait_for_holds && !signals.asked_to_stop {
            tokio::select! {
                () = server.until_idle() => {}
                () = signals.next() => {}
            }
        }
        let direct = watch.and_then(Watch::finish);
        Ok(Ended { code, direct })
    }

    /// Writes the files that the command needs in `folder`.
    fn command(&self, server: &Server, folder: &Path) -> Result<Command> {
        let ca = server.ca.anchor();
        // A copy, so that the command needs nothing from the state folder.
        let ca_file = folder.join("ca.pem");
        std::fs::write(&ca_file, ca.pem())?;
        let (program, arguments) =
            (self.options.command.split_first()).context("no command was given")?;
        let mut command = Command::new(program);
        command.args(arguments);
        environment::set(
            &mut command,
            server.listen,
            &ca_file,
            server.run(),
            &self.task,
        );
        // With a SQLite store the password is for some database of the command's own, so it stays.
        if server.store.file().is_none() {
            command.env_remove("PGPASSWORD");
        }
        command.envs(shims::install(folder, server.listen, &ca.spki_hash())?);
        test_labels::install(folder, &mut command).context("cannot write the test plugins")?;
        Ok(command)
    }

    fn write_junit(&self, text: &str) -> Result<()> {
        let Some(path) = &self.options.junit else {
            return Ok(());
        };
        if let Some(confinement) = &self.confinement {
            confinement.check_output(path)?;
        }
        std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    }
}
