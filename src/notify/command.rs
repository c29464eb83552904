//! A shell command. What came from traffic reaches it only as JSON on standard input.

use std::process::Stdio;

use anyhow::{Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::Message;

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
    let child = Command::new("/bin/sh")
        .args(["-c", command])
        .env("WRITEGATE_EVENT", message.event)
        .env("WRITEGATE_TASK", message.task.as_str())
        .env(
            "WRITEGATE_HOLD",
            message.hold.as_ref().map_or("", |hold| hold.as_str()),
        )
        .env("WRITEGATE_LINK", &message.link)
        .stdin(Stdio::piped())
        .stdout(std::io::stderr())
        .process_group(0)
        .spawn()?;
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
