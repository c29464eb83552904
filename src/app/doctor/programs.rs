//! Checks the browser and confinement by starting them.

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::Finding;
use super::Status::{Fail, Warn};
use crate::runner::browser;

/// The hidden flag with which `doctor` only sets up a confinement.
pub(crate) const DRY_RUN_FLAG: &str = "rehearse-confinement";
const TIMEOUT: Duration = Duration::from_secs(20);
const ALLOW_CONFINEMENT: &str = "`run --confine` needs Linux with user namespaces allowed. On Ubuntu \
    24.04, as on GitHub's runners, first run `sudo sysctl \
    kernel.apparmor_restrict_unprivileged_userns=0`. Start a Docker container with `--security-opt \
    seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`. \
    Failing that, run a client that has a shell as another user";

pub(super) async fn browser(named: Option<&Path>) -> Finding {
    let mend = "install Chromium (on Debian: sudo apt install chromium), or set WRITEGATE_BROWSER \
                to its path; only `writegate browser` needs it";
    match browser_version(named).await {
        Ok(found) => Finding::ok(found),
        Err(error) if named.is_some() => Fail.because(error, mend),
        Err(error) => Warn.because(error, mend),
    }
}

async fn browser_version(named: Option<&Path>) -> Result<String> {
    let program = browser::find(named)?;
    let name = program.display();
    let output = output_of(Command::new(&program).arg("--version")).await;
    let output = output.with_context(|| format!("{name} does not start"))?;
    Ok(format!("{name} is {}", one_line(&output.stdout)))
}

/// Uses a process with a temporary home, because a confinement creates the state folders it hides.
pub(super) async fn confinement() -> Finding {
    let dry_run = async {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["doctor", &format!("--{DRY_RUN_FLAG}")]);
        output_of(command.env_clear().env("HOME", scratch.path())).await
    };
    match dry_run.await.map(|output| one_line(&output.stderr)) {
        Ok(warning) if warning.is_empty() => Finding::ok("`run --confine` works"),
        Ok(warning) => Warn.because(
            format!("`run --confine` works, but {warning}"),
            "use the headless shell, as Playwright does unless a `channel` is set, or a newer kernel",
        ),
        Err(error) => Warn.because(error, ALLOW_CONFINEMENT),
    }
}

async fn output_of(command: &mut Command) -> Result<Output> {
    let running = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(TIMEOUT, running)
        .await
        .with_context(|| format!("no answer in {} seconds", TIMEOUT.as_secs()))??;
    let status = output.status;
    ensure!(status.success(), "{} ({status})", one_line(&output.stderr));
    Ok(output)
}

fn one_line(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let words = text.trim_start_matches("writegate: ").split_whitespace();
    words.collect::<Vec<_>>().join(" ")
}
