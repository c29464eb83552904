//! Runs a command behind a gate of its own, then verifies that run's part of the ledger.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::server::{Config, Server};
use crate::audit::keys;
use crate::audit::verify::{self, Criteria, Findings, render};
use crate::model::{RunId, TaskId, TaskState, random_hex};
use crate::runner::confine::Confinement;
use crate::runner::signals::Signals;
use crate::runner::{environment, shims};
use crate::store::{OneRun, Store};
use crate::system::diagnostics;
use crate::system::terminal::say;

pub(crate) struct Options {
    /// None for the plan's task, or a new name.
    pub task: Option<TaskId>,
    pub command: Vec<OsString>,
    pub wait_for_holds: bool,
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
    let runner = Runner {
        task,
        confinement,
        options,
    };
    // Emptied first, so that a bad path fails at once and no earlier verdict stays in the file.
    runner.write_junit("")?;
    let (run, code) = super::block_on(runner.run_behind_gate(config))?;

    let criteria = Criteria {
        run: Some(run.clone()),
        alone: true,
        keys: keys::trusted(&[], &state, &store)?,
        ..expected
    };
    let findings = verify::verify(&OneRun(&store, run), &criteria, &mut |_| {})?;
    print(&findings)?;
    runner.write_junit(&render::junit(&findings))?;
    Ok(if findings.ok { code } else { 1 })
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

struct Runner {
    task: TaskId,
    confinement: Option<Confinement>,
    options: Options,
}

impl Runner {
    async fn run_behind_gate(&self, config: Config) -> Result<(RunId, u8)> {
        let mut signals = Signals::catch()?;
        let server = Server::start(config).await?;
        let run = server.run().clone();
        // The sign-in link is left out, since the command can often read this terminal or log.
        say(format_args!(
            "writegate: task {} runs behind http://{}; `writegate console --open` shows its holds",
            self.task, server.listen
        ));
        let code = self.run_command(&server, &mut signals).await;
        server.stop().await?;
        Ok((run, code?))
    }

    async fn run_command(&self, server: &Server, signals: &mut Signals) -> Result<u8> {
        let folder = tempfile::TempDir::with_prefix("writegate-run-")?;
        let mut command = self.command(server, folder.path())?;
        let child = match &self.confinement {
            Some(confinement) => confinement.spawn(&command, server.listen)?,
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
        Ok(code)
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
