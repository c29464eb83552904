//! Runs a shell command for a notification. Text from traffic reaches it only as JSON on standard
//! input.

use std::process::Stdio;

use anyhow::{Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::Message;
use crate::model::printable;
use crate::system::diagnostics::{self, NOTICE};

/// A longer line of a command's output is logged in pieces.
const MAX_LINE_BYTES: u64 = 8 << 10;

/// Kills a command that has timed out, and whatever it started.
struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            kill_process_group(group, Signal::KILL).ok();
        }
    }
}

pub(super) async fn send(command: &str, message: &Message) -> Result<()> {
    let output = || match diagnostics::is_json() {
        true => Stdio::piped(),
        false => std::io::stderr().into(),
    };
    let hold = message.hold.as_ref().map_or("", |hold| hold.as_str());
    let mut child = Command::new("/bin/sh")
        .args(["-c", command])
        .env("WRITEGATE_EVENT", message.event)
        .env("WRITEGATE_TASK", message.task.as_str())
        .env("WRITEGATE_HOLD", hold)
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
    let mut running = KillOnDrop(child);
    if let Some(mut input) = running.0.stdin.take() {
        let line = format!("{}\n", message.body);
        // The command need not read its input.
        input.write_all(line.as_bytes()).await.ok();
    }
    let status = running.0.wait().await?;
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}

async fn log_lines(output: impl AsyncRead + Unpin) {
    let mut output = BufReader::new(output).take(MAX_LINE_BYTES);
    let mut line = Vec::new();
    while let Ok(1..) = output.read_until(b'\n', &mut line).await {
        let text = String::from_utf8_lossy(line.trim_ascii_end());
        tracing::info!(target: NOTICE, event = "notify.output", "{}", printable(&text));
        line.clear();
        output.set_limit(MAX_LINE_BYTES);
    }
}
