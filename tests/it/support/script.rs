//! Node and Python programs from `tests/clients`, talked to line by line.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::Process;

pub(crate) fn client_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/clients")
        .join(name)
}

pub(crate) struct Script {
    pub process: Process,
    lines_read: usize,
}

impl Script {
    pub fn node(name: &str, args: &[&str]) -> Self {
        Self::spawn(Command::new("node").arg(client_file(name)).args(args))
    }

    pub fn python(name: &str, args: &[&str]) -> Self {
        let mut python = Command::new("python3");
        Self::spawn(python.arg("-u").arg(client_file(name)).args(args))
    }

    /// An inherited `NO_PROXY` would send loopback traffic around the gate.
    pub fn spawn(command: &mut Command) -> Self {
        command.env_remove("NO_PROXY").env_remove("no_proxy");
        Self {
            process: Process::spawn_group(command),
            lines_read: 0,
        }
    }

    pub fn say(&self, line: impl ToString) {
        self.process.type_line(&line.to_string());
    }

    /// The next line of standard output.
    pub async fn line(&mut self) -> String {
        self.lines_read += 1;
        self.process.stdout_line(self.lines_read - 1).await
    }

    pub async fn json(&mut self) -> Value {
        let line = self.line().await;
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error} in {line:?}"))
    }

    pub async fn ask(&mut self, line: impl ToString) -> String {
        self.say(line);
        self.line().await
    }

    /// Closes the script's standard input and expects it to succeed.
    pub async fn finish(self) {
        let status = self.process.exit().await;
        assert!(status.success(), "the script ended with {status}");
    }
}
