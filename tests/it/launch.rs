//! `writegate browser`.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Gate, Origin, Output, Process, Signal, run, writegate};

fn browser(state: &Path, args: &[&str]) -> Command {
    let mut command = writegate(state);
    command.args(["browser", "--headless"]).args(args);
    command
}

/// With `echo` as the browser, the output is the browser's command line.
async fn command_line(state: &Path, args: &[&str]) -> Output {
    run(browser(state, args).env("WRITEGATE_BROWSER", "echo")).await
}

#[track_caller]
fn assert_refused(output: Output, cause: &str) {
    assert_eq!((output.code, &*output.stdout), (2, ""), "{output:?}");
    assert!(output.stderr.contains(cause), "{output:?}");
}

#[tokio::test]
async fn the_browser_goes_behind_the_newest_gate_that_still_runs() {
    let older = Gate::start().await;
    let newer = older.again().start().await;
    for gate in [&newer, &older] {
        let line = command_line(&gate.state(), &["cms.test/admin"]).await.ok();
        assert!(
            line.starts_with(&format!("--proxy-server={} ", gate.proxy_url())),
            "{line}"
        );
        assert!(line.ends_with(" https://cms.test/admin\n"), "{line}");
        gate.stop(Signal::KILL).await;
    }
    assert_refused(
        command_line(&older.state(), &[]).await,
        "no gate is running",
    );
}

#[tokio::test]
async fn arguments_that_would_lead_around_the_gate_start_no_browser() {
    let gate = Gate::start().await;
    for (args, cause) in [
        (&["--", "--no-proxy-server"][..], "around the gate"),
        (&[" --no-proxy-server"], "cannot start with a dash"),
        (&["--proxy", "direct://"], "host and port"),
        (&["--browser", "./no-such-browser"], "not a program"),
    ] {
        assert_refused(command_line(&gate.state(), args).await, cause);
    }
}

#[tokio::test]
async fn a_profile_is_refused_while_a_foreign_process_has_it_open() {
    let gate = Gate::start().await;
    let profile = TempDir::new().unwrap();
    let mut owner = Command::new("sleep").arg("60").spawn().unwrap();
    symlink(
        format!("my-host-{}", owner.id()),
        profile.path().join("SingletonLock"),
    )
    .unwrap();
    let args = ["--profile", profile.path().to_str().unwrap()];
    let while_open = command_line(&gate.state(), &args).await;
    owner.kill().unwrap();
    owner.wait().unwrap();
    assert_refused(while_open, "not behind this gate");
    command_line(&gate.state(), &args).await.ok();
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn chromium_loads_https_through_the_gate_and_keeps_a_login_over_a_restart() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let html = ("content-type", "text/html");
    let cookie = ("set-cookie", "login=kept; Max-Age=3600; Secure");
    site.answers("/welcome", 200, &[html, cookie], b"<h1>Signed in</h1>");
    site.answers("/again", 200, &[html], b"<h1>Back</h1>");
    for (path, heading) in [
        ("/welcome", "<h1>Signed in</h1>"),
        ("/again", "<h1>Back</h1>"),
    ] {
        let args = [&site.url(path), "--", "--dump-dom"];
        let chromium = Process::spawn_group(&mut browser(&gate.state(), &args));
        chromium.prints(heading).await;
        assert!(chromium.exit().await.success());
        gate.logged(json!({ "url": site.url(path) })).await;
    }
    assert_eq!(
        site.receives("/again").await.header("cookie"),
        Some("login=kept")
    );
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_open_chromium_is_shared_only_behind_the_same_gate() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let args = [&site.url("/open"), "--", "--remote-debugging-port=0"];
    let _chromium = Process::spawn_group(&mut browser(&gate.state(), &args));
    site.receives("/open").await;
    command_line(&gate.state(), &[]).await.ok();
    let _newer = gate.again().start().await;
    assert_refused(
        command_line(&gate.state(), &[]).await,
        "not behind this gate",
    );
}
