//! Puts the parts together: a running gate, a console alone, `run`, the demo and `doctor`.

pub(crate) mod approver;
pub(crate) mod console;
pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod learn;
pub(crate) mod locate;
pub(crate) mod mcp_config;
pub(crate) mod run;
pub(crate) mod server;
pub(crate) mod wrap;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use crate::runner::shell_word;
use crate::system::StateDir;

pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(work);
    // A blocked DNS look-up or read of standard input must not keep the process alive.
    runtime.shutdown_background();
    result
}

/// Catches SIGINT, SIGTERM and SIGHUP from now on. The future completes at the first of them.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // Under `nohup`, the process is meant to outlive its terminal.
    let hangup = (!ignores_hangup()).then(|| signal(SignalKind::hangup()));
    let mut hangup = hangup.transpose()?;
    Ok(async move {
        tokio::select! {
            Some(()) = async { hangup.as_mut()?.recv().await } => {}
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[expect(unsafe_code, reason = "no dependency has a safe way to ask this")]
fn ignores_hangup() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only writes to it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}

/// What to type in another terminal to run writegate on the same state folder and store.
fn invocation(state: &StateDir, store: Option<&str>) -> String {
    let running = std::env::current_exe().unwrap_or_else(|_| "writegate".into());
    let on_path = which::which("writegate")
        .ok()
        .and_then(|path| path.canonicalize().ok());
    let mut words = Vec::new();
    if store.is_some() {
        // A placeholder, because the real URL may hold a password.
        words.push("WRITEGATE_STORE=URL".into());
    }
    words.push(match on_path {
        Some(path) if path == running => "writegate".into(),
        _ => shell_word(&running),
    });
    if !StateDir::locate(None).is_ok_and(|default| default.path() == state.path()) {
        words.push(format!("--state {}", shell_word(state.path())));
    }
    words.join(" ")
}
