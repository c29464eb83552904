//! `writegate doctor`

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Gate, Signal, run, writegate};

/// The exit code, and the check of that name.
async fn doctor(state: &Path, flags: &[&str], name: &str) -> (i32, Value) {
    let mut command = writegate(state);
    // Any program that knows `--version` will do for a browser.
    command.env("WRITEGATE_BROWSER", env!("CARGO_BIN_EXE_writegate"));
    let output = run(command.args(["doctor", "--json"]).args(flags)).await;
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(report["ok"], output.code == 0);
    let mut checks = report["checks"].as_array().unwrap().iter();
    (
        output.code,
        checks.find(|check| check["name"] == name).unwrap().clone(),
    )
}

/// How to mend the check, which must fail for that cause.
async fn fails(state: &Path, flags: &[&str], name: &str, cause: &str) -> String {
    let (code, check) = doctor(state, flags, name).await;
    assert!(code == 1 && check["status"] == "fail", "{check}");
    assert!(check["found"].as_str().unwrap().contains(cause), "{check}");
    check["mend"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_new_machine_passes_and_is_left_as_it_was() {
    let home = TempDir::new().unwrap();
    let mut command = writegate(&home.path().join("state"));
    command
        .env("HOME", home.path())
        .env_remove("XDG_STATE_HOME");
    command.args(["doctor", "--browser", env!("CARGO_BIN_EXE_writegate")]);
    let text = run(&mut command).await.ok();
    for name in [
        "state",
        "disk",
        "ca",
        "key",
        "browser",
        "confinement",
        "store",
    ] {
        let names_it = |line: &str| line.split_whitespace().nth(1) == Some(name);
        assert!(text.lines().any(names_it), "{text}");
    }
    assert_eq!(fs::read_dir(&home).unwrap().count(), 0);
}

#[tokio::test]
async fn the_printed_command_mends_a_state_folder_that_others_can_open() {
    let state = TempDir::with_prefix("the user's state").unwrap();
    fs::set_permissions(&state, Permissions::from_mode(0o755)).unwrap();
    let mend = fails(state.path(), &[], "state", "open to other users").await;
    run(Command::new("sh").args(["-c", &mend])).await.ok();
    assert_eq!(doctor(state.path(), &[], "state").await.0, 0);
}

#[tokio::test]
async fn each_broken_part_is_named_with_its_mend() {
    let gate = Gate::start().await;
    let state = &gate.state();
    let (code, store) = doctor(state, &[], "store").await;
    assert!(
        code == 0 && store["found"].as_str().unwrap().ends_with(": 1"),
        "{store}"
    );
    gate.stop(Signal::TERM).await;

    let flags = ["--browser", "/no/such/browser"];
    let mend = fails(state, &flags, "browser", "is not a program").await;
    assert!(mend.contains("install Chromium"));
    for (file, name, cause) in [
        ("ca.key", "ca", "no PEM private key"),
        ("ledger.key", "key", "ledger.key"),
        ("ledger.db", "store", "not a database"),
    ] {
        fs::write(state.join(file), "damaged ".repeat(100)).unwrap();
        fails(state, &[], name, cause).await;
    }
    fails(&state.join("ca.pem"), &[], "state", "not a folder").await;
}

#[tokio::test]
async fn a_store_that_cannot_be_reached_is_reported_without_its_password() {
    // Bound but not listening.
    let down = tokio::net::TcpSocket::new_v4().unwrap();
    down.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!(
        "postgres://ann:hunter2@{}/ledger",
        down.local_addr().unwrap()
    );
    let state = TempDir::new().unwrap();
    let (_, store) = doctor(state.path(), &["--store", &url], "store").await;
    assert!(
        store["status"] == "fail" && !store.to_string().contains("hunter2"),
        "{store}"
    );
}
