//! `writegate run`

use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::gate_flags::GateArgs;
use super::keys::Keys;
use super::verify::{Expect, Format};
use crate::app::server::{Config, Server};
use crate::audit::verify::{self, Criteria};
use crate::model::{RunId, TaskId, TaskState, random_hex};
use crate::runner::child::Signals;
use crate::runner::confine::{Confinement, Helper};
use crate::runner::{environment, shims};
use crate::store::{OneRun, Store};
use crate::system::terminal::say;
use crate::system::{StateDir, diagnostics};

/// Run a command behind a gate of its own, then verify what left
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate run --expect no-writes -- npx playwright test
  writegate run --expect held=publish --junit writegate.xml -- python3 publish.py

Exits 1 if the verification fails, and otherwise with the command's own code.")]
pub(super) struct Args {
    /// The task that all its traffic belongs to [default: the plan's, or a new name]
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    #[command(flatten)]
    expect: Expect,
    /// Make the gate the command's only way out, and hide the state folder from it (Linux)
    #[arg(long)]
    confine: bool,
    /// When the command ends, wait for its holds to be decided instead of interrupting them
    #[arg(long)]
    wait: bool,
    /// How the verdict is printed on standard error
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// Also write the verdict to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Where the command finds the proxy
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// Where the console is served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    admin: SocketAddr,
    #[command(flatten)]
    gate: GateArgs,
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

// The hidden subcommand that `--confine` starts.
#[derive(clap::Args)]
pub(super) struct Confined {
    #[arg(long)]
    channel: RawFd,
    #[arg(long)]
    proxy: SocketAddr,
    #[arg(long)]
    folder: Vec<PathBuf>,
    #[arg(long)]
    database: Option<PathBuf>,
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Confined {
    pub fn run(self) -> Result<ExitCode> {
        let helper = Helper {
            channel: self.channel,
            proxy: self.proxy,
            folders: self.folder,
            database: self.database,
            command: self.command,
        };
        helper.run()
    }
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    // The rule files are frozen, since the command could edit them.
    let config = args.gate.config(state, false)?;
    let task = args
        .task
        .or_else(|| config.plan.as_ref()?.task.clone())
        .unwrap_or_else(|| format!("run-{}", random_hex::<4>()).as_str().into());

    let config = Config {
        listen: args.listen,
        admin: args.admin,
        task: Some(task.clone()),
        confined: args.confine,
        ..config
    };
    if let Some(key) = config.ca.key.as_ref().filter(|_| config.confined) {
        ensure!(
            state.holds(key),
            "--confine hides only the state folder, so the command could read {}; move it into {}",
            key.display(),
            state.path().display()
        );
    }
    let store = Store::open(state, config.store.as_deref())?;
    warn_if_stopped(&store, &task)?;
    let confinement = (config.confined)
        .then(|| Confinement::prepare(state, config.store.as_deref()))
        .transpose()?;
    // Emptied first, so that a bad path is found at once and no earlier verdict is left standing.
    let write_junit = |text: &str| {
        let Some(path) = &args.junit else {
            return Ok(());
        };
        confinement
            .as_ref()
            .map(|confinement| confinement.check_output(path))
            .transpose()?;
        std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    };
    write_junit("")?;
    let runtime = super::runtime()?;
    let ran = runtime.block_on(run_behind_gate(
        config,
        confinement.as_ref(),
        &task,
        &args.command,
        args.wait,
    ));
    runtime.shutdown_background();
    let (run, code) = ran?;

    let criteria = Criteria {
        run: Some(run.clone()),
        alone: true,
        ..args
            .expect
            .criteria(Keys::default().trusted(state, &store)?)
    };
    let findings = verify::verify(&OneRun(&store, run), &criteria, &mut |_| {})?;
    say(format_args!(
        "{}",
        args.format.render(&findings)?.trim_end()
    ));
    write_junit(&Format::Junit.render(&findings)?)?;
    Ok(ExitCode::from(if findings.ok { code } else { 1 }))
}

fn warn_if_stopped(store: &Store, task: &TaskId) -> Result<()> {
    let state = store.task(task)?.state;
    if state != TaskState::Active {
        diagnostics::warn(format_args!(
            "task {task} is {state}, so its writes will be refused"
        ));
    }
    Ok(())
}

async fn run_behind_gate(
    config: Config,
    confinement: Option<&Confinement>,
    task: &TaskId,
    words: &[OsString],
    wait: bool,
) -> Result<(RunId, u8)> {
    let mut signals = Signals::catch()?;
    let server = Server::start(config).await?;
    let run = server.run().clone();
    // No link that signs in, since the command can often read this terminal or log.
    say(format_args!(
        "writegate: task {task} runs behind http://{}; `writegate console --open` shows its holds",
        server.listen
    ));
    let ended = async {
        let folder = tempfile::Builder::new()
            .prefix("writegate-run-")
            .tempdir()?;
        // A copy, so that the command has no business in the state folder.
        let ca_file = folder.path().join("ca.pem");
        std::fs::write(&ca_file, server.ca.anchor().pem())?;
        let (program, arguments) = words.split_first().context("no command was given")?;
        let mut command = Command::new(program);
        for name in environment::CLEARED {
            command.env_remove(name);
        }
        // Beside a file, it is for some database of the command's own.
        if server.store.file().is_none() {
            command.env_remove("PGPASSWORD");
        }
        command
            .args(arguments)
            .envs(environment::variables(server.listen, &ca_file, &run, task));
        command.envs(shims::install(
            folder.path(),
            server.listen,
            &server.ca.anchor().spki_hash(),
        )?);
        let child = match confinement {
            Some(confinement) => confinement.spawn(&command, server.listen)?,
            None => command
                .spawn()
                .with_context(|| format!("cannot run {}", program.display()))?,
        };
        let (code, asked_to_stop) = signals.wait_for(child).await?;
        if wait && !asked_to_stop {
            tokio::select! {
                () = server.until_idle() => {}
                () = signals.next() => {}
            }
        }
        anyhow::Ok(code)
    }
    .await;
    server.stop().await?;
    Ok((run, ended?))
}
