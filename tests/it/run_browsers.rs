//! Browsers that Playwright, Puppeteer and Selenium start inside a run.

use std::process::Command;

use crate::run::Project;
use crate::support::{Origin, Process, client_file};

const HTML: &[(&str, &str)] = &[("content-type", "text/html")];

fn installed(name: &str) -> String {
    which::which(name).unwrap().display().to_string()
}

fn drive(project: &Project, flags: &[&str], script: &str, tool: &str, url: &str) -> Command {
    let interpreter = if script.ends_with(".py") {
        "python3"
    } else {
        "node"
    };
    let script = client_file(script);
    let mut command = project.command(flags, &[interpreter, script.to_str().unwrap(), tool, url]);
    if tool == "selenium" {
        command.env("DRIVER", installed("chromedriver"));
    }
    command
}

/// The page loads from loopback, and the write that its button makes is refused.
async fn is_gated(site: Origin, script: &str, tool: &str, adjust: impl Fn(&mut Command)) {
    let project = Project::new();
    site.answers("/", 200, HTML, include_bytes!("../fixtures/run/save.html"));
    let flags = ["--read-only", "--expect", "no-writes"];
    let mut command = drive(&project, &flags, script, tool, &site.url("/"));
    adjust(&mut command);
    let process = Process::spawn_group(&mut command);
    assert!(process.exit().await.success());
    assert_eq!(process.stdout(), "403\n");
    assert_eq!(site.requests(), ["GET /"]);
    assert!(
        !process.stderr().contains("localhost"),
        "a driver's command came to the gate"
    );
}

fn hard_coded(command: &mut Command) {
    command.arg(installed("chromium"));
}

#[tokio::test]
#[ignore = "needs Chromium and Playwright"]
async fn playwright_with_a_hard_coded_path() {
    for script in ["run_browser.mjs", "run_browser.py"] {
        is_gated(Origin::tls().await, script, "playwright", hard_coded).await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium and Playwright"]
async fn playwright_with_no_path() {
    let downloads = tempfile::tempdir().unwrap();
    let variable = ("PLAYWRIGHT_BROWSERS_PATH", downloads.path());
    // Asked to launch, Playwright says where it keeps its download. Chromium stands in for that.
    let mut ask = Command::new("node");
    ask.arg(client_file("run_browser.mjs")).arg("playwright");
    let complaint = crate::support::run(ask.envs([variable])).await.stderr;
    let (_, place) = complaint.split_once("doesn't exist at ").unwrap();
    let place = std::path::Path::new(place.lines().next().unwrap());
    std::fs::create_dir_all(place.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(installed("chromium"), place).unwrap();
    is_gated(
        Origin::tls().await,
        "run_browser.mjs",
        "playwright",
        |command| {
            command.envs([variable]);
        },
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Chromium and Playwright"]
async fn playwright_by_a_variable_with_devtools_on_a_port() {
    let tool = "playwright-over-a-port";
    is_gated(Origin::tls().await, "run_browser.mjs", tool, |_| {}).await;
}

#[tokio::test]
#[ignore = "needs Chromium and Puppeteer"]
async fn puppeteer_by_its_variable_and_with_a_hard_coded_path() {
    is_gated(Origin::tls().await, "run_browser.mjs", "puppeteer", |_| {}).await;
    is_gated(
        Origin::tls().await,
        "run_browser.mjs",
        "puppeteer",
        hard_coded,
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Chromium, its driver and Selenium"]
async fn selenium_for_python_with_no_path_and_with_a_hard_coded_one() {
    is_gated(Origin::tls().await, "run_browser.py", "selenium", |_| {}).await;
    is_gated(
        Origin::tls().await,
        "run_browser.py",
        "selenium",
        hard_coded,
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Chromium, its driver and Selenium"]
async fn selenium_for_node_with_the_wrappers_path() {
    is_gated(Origin::tls().await, "run_browser.mjs", "selenium", |_| {}).await;
}

#[tokio::test]
#[ignore = "needs Chromium, its driver and Selenium"]
async fn a_chromium_that_gets_no_flags_still_follows_the_variables() {
    is_gated(
        Origin::plain().await,
        "run_browser.mjs",
        "selenium",
        |command| {
            hard_coded(command);
            // A desktop's own proxy settings would outrank the variables.
            command
                .env_remove("XDG_CURRENT_DESKTOP")
                .env_remove("DESKTOP_SESSION");
        },
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Chromium and Playwright"]
async fn a_publish_is_held_though_both_confirm_dialogs_are_clicked_away() {
    let project = Project::new();
    let site = Origin::tls().await;
    site.answers(
        "/",
        200,
        HTML,
        include_bytes!("../fixtures/run/confirm.html"),
    );
    let flags = ["--expect", "held=publish", "--expect", "no-writes"];
    let mut command = drive(
        &project,
        &flags,
        "run_browser.mjs",
        "playwright",
        &site.url("/"),
    );
    hard_coded(&mut command);
    let process = Process::spawn_group(&mut command);
    assert!(process.exit().await.success());
    process.announces("ok    held=publish").await;
    assert!(site.received().iter().all(|got| got.method == "GET"));
}

#[tokio::test]
#[ignore = "needs Chromium, its driver and Selenium"]
async fn a_chromium_that_does_not_trust_the_gate_fails_the_verification() {
    let project = Project::new();
    let site = Origin::tls().await;
    let mut command = drive(&project, &[], "run_browser.mjs", "selenium", &site.url("/"));
    hard_coded(&mut command);
    let process = Process::spawn_group(&mut command);
    assert_eq!(process.exit().await.code(), Some(1));
    process.announces("FAIL  traffic").await;
    assert!(site.requests().is_empty());
}
