//! A shell command. What came from traffic reaches it only as JSON on standard input.

use std::process::Stdio;

use anyhow::{Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::Message;
use crate::model::printable;
use crate::system::diagnostics::{self, NOTICE};

/// A longer line of a command's output is logged in pieces.
const LONGEST_LINE: u64 = 8 << 10;

/// Ends a command that is given up on, with whatever it started.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            kill_process_group(group, Signal::KILL).ok();
        }
    }
}

pub(super) async fn tell(command: &str, message: &Message) -> Result<()> {
    let output = || match diagnostics::is_json() {
        true => Stdio::piped(),
        false => std::io::stderr().into(),
    };
    let mut child = Command::new("/bin/sh")
        .args(["-c", command])
        .env("WRITEGATE_EVENT", message.event)
        .env("WRITEGATE_TASK", message.task.as_str())
        .env(
            "WRITEGATE_HOLD",
            message.hold.as_ref().map_or("", |hold| hold.as_str()),
        )
        .env("WRITEGATE_LINK", &message.link)
        .stdin(Stdio::piped())
        .stdout(output())
        .stderr(output())
        .process_group(0)
        .spawn()?;
    if let Some((out, err)) = child.stdout.take().zip(child.stderr.take()) {
        tokio::spawn(log_lines(out));
        tokio::spawn(log_lines(err));
    }
    let mut running = Running(child);
    if let Some(mut input) = running.0.stdin.take() {
        // A command need not read it.
        input
            .write_all(format!("{}\n", message.body).as_bytes())
            .await
            .ok();
    }
    let status = running.0.wait().await?;
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}

async fn log_lines(output: impl AsyncRead + Unpin) {
    let (mut output, mut line) = (BufReader::new(output).take(LONGEST_LINE), Vec::new());
    while let Ok(1..) = output.read_until(b'\n', &mut line).await {
        let text = String::from_utf8_lossy(line.trim_ascii_end());
        tracing::info!(target: NOTICE, event = "notify.output", "{}", printable(&text));
        line.clear();
        output.set_limit(LONGEST_LINE);
    }
}
