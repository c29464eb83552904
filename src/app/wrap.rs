//! Runs a browser's MCP server behind the relay, until it or the client ends.
//!
//! ```text
//! client --- mcp --wrap --- mcp ---------- the browser's server
//!            the gate, as   the relay
//!            in `run`
//! ```
//!
//! The relay is the run's command. So it is confined with the browser, and it knows only what
//! `writegate.internal` tells any client.

use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use rustix::process::{Signal, kill_process};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::locate::GateQuery;
use crate::agent::mcp::Relay;
use crate::runner::signals::{Signals, pid_of};
use crate::system::StateDir;
use crate::system::terminal::say;

/// How long the server has to exit before each signal, and its last output has to arrive.
const GRACE: Duration = Duration::from_secs(3);

/// The command for a run that relays `server`.
pub(crate) fn relay_command(state: &StateDir, server: Vec<OsString>) -> Result<Vec<OsString>> {
    let mut words: Vec<OsString> = vec![std::env::current_exe()?.into()];
    words.extend(["--state".into(), state.path().into()]);
    words.extend(["mcp".into(), "--".into()]);
    words.extend(server);
    Ok(words)
}

/// Returns the server's exit code.
pub(crate) async fn relay(gate: GateQuery, command: &[OsString]) -> Result<u8> {
    let mut signals = Signals::catch()?;
    let (program, arguments) = command.split_first().context("no command was given")?;
    let mut server = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("cannot run {}", program.display()))?;
    let pid = pid_of(&server).context("the server has no process id")?;
    let input = server.stdin.take().context("the server has no input")?;
    let output = server.stdout.take().context("the server has no output")?;
    let relay = Relay::new(gate, input).await?;

    let answers = relay.server_to_client(output).map(report).shared();
    let relay_then_stop_server = async {
        tokio::select! {
            ended = relay.client_to_server() => report(ended),
            () = answers.clone() => {}
            never = relay.attach_screenshots() => match never {},
        }
        relay.hang_up().await;
        for signal in [Signal::TERM, Signal::KILL] {
            sleep(GRACE).await;
            kill_process(pid, signal).ok();
        }
    };
    // Answers are still passed on while the server winds down.
    let serving = async {
        tokio::join!(relay_then_stop_server, answers.clone());
        std::future::pending().await
    };
    let code = tokio::select! {
        code = signals.forward_to(server) => code?,
        code = serving => code,
    };
    timeout(GRACE, answers).await.ok();
    Ok(code)
}

fn report(ended: Result<()>) {
    if let Err(error) = ended {
        say(format_args!("writegate: {error:#}"));
    }
}
