//! Commands that run to their end.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::Process;

/// The binary under test, on this state folder whatever the developer's environment says.
pub(crate) fn writegate(state: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_writegate"));
    command.arg("--state").arg(state);
    command.env_remove("RUST_LOG").env_remove("CLICOLOR_FORCE");
    match super::postgres::store_for(state) {
        Some(url) => command.env("WRITEGATE_STORE", url),
        None => command.env_remove("WRITEGATE_STORE"),
    };
    command
}

pub(crate) async fn run(command: &mut Command) -> Output {
    let process = Process::spawn(command);
    Output {
        code: process.exit().await.code().expect("ended by a signal"),
        stdout: process.stdout(),
        stderr: process.stderr(),
    }
}

#[derive(Debug)]
pub(crate) struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn json_lines(self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap();
        self.ok().lines().map(parse).collect()
    }
}
