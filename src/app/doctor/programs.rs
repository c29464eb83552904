//! What is checked by starting it: the browser, and a confinement.

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::Finding;
use super::Status::{Fail, Warn};
use crate::runner::find;

/// The hidden flag with which `doctor` only sets up a confinement.
pub(crate) const REHEARSE: &str = "rehearse-confinement";
const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) async fn browser(named: Option<&Path>) -> Finding {
    let version = async {
        let program = find::browser(named)?;
        let output = output_of(Command::new(&program).arg("--version")).await;
        let output = output.with_context(|| format!("{} does not start", program.display()))?;
        anyhow::Ok(format!(
            "{} is {}",
            program.display(),
            one_line(&output.stdout)
        ))
    };
    let mend = "install Chromium (on Debian: sudo apt install chromium), or set WRITEGATE_BROWSER \
                to its path; only `writegate browser` needs it";
    match version.await {
        Ok(found) => Finding::ok(found),
        Err(error) => named
            .map_or(Warn, |_| Fail)
            .because(format!("{error:#}"), mend),
    }
}

/// In a process with a scratch home, because a confinement makes the state folders that it hides.
pub(crate) async fn confinement() -> Finding {
    let rehearsal = async {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["doctor", &format!("--{REHEARSE}")]);
        output_of(command.env_clear().env("HOME", scratch.path())).await
    };
    match rehearsal.await.map(|output| one_line(&output.stderr)) {
        Ok(remark) if remark.is_empty() => Finding::ok("`run --confine` works"),
        Ok(remark) => Warn.because(
            format!("`run --confine` works, but {remark}"),
            "upgrade the kernel, or confine only commands that need no Unix socket",
        ),
        Err(error) => Warn.because(
            format!("{error:#}"),
            "`run --confine` needs Linux with user namespaces allowed; without it, run a client \
             that has a shell as another user",
        ),
    }
}

async fn output_of(command: &mut Command) -> Result<Output> {
    let running = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(PATIENCE, running)
        .await
        .with_context(|| format!("no answer in {} seconds", PATIENCE.as_secs()))??;
    let (status, said) = (output.status, one_line(&output.stderr));
    ensure!(status.success(), "{said} ({status})");
    Ok(output)
}

fn one_line(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let words = text.trim_start_matches("writegate: ").split_whitespace();
    words.collect::<Vec<_>>().join(" ")
}
