//! The console's page in real browsers. The scenarios are in `tests/clients`, and judge by what the
//! site and the waiting client received.

use std::process::Command;

use crate::support::client_file;
use crate::support::postgres::Server;

fn node() -> Command {
    let mut node = Command::new("node");
    node.arg("--test-reporter=spec");
    node.env("WRITEGATE", env!("CARGO_BIN_EXE_writegate"));
    node.env_remove("WRITEGATE_STORE");
    node
}

/// Each scenario has a deadline of its own.
fn assert_passes(node: &mut Command) {
    let output = node.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{report}{errors}");
}

fn scenarios(file: &str) {
    assert_passes(node().arg(client_file(file)));
}

#[test]
#[ignore = "needs Chromium, Playwright Test, axe-core, Puppeteer, firefox-esr and openssl"]
fn the_shell_signs_in_and_stays_live() {
    scenarios("console_shell.mjs");
}

#[test]
#[ignore = "needs Chromium, Playwright Test and axe-core"]
fn a_decision_acts_on_the_open_card_alone() {
    scenarios("console_queue.mjs");
}

#[test]
#[ignore = "needs Chromium, Playwright Test and axe-core"]
fn a_card_shows_its_request_and_saves_only_the_rule_that_was_chosen() {
    scenarios("console_cards.mjs");
}

#[tokio::test]
#[ignore = "needs Chromium, Playwright Test, axe-core and PostgreSQL"]
async fn the_console_works_on_postgresql() {
    let server = Server::start().await;
    let run = |file, scenario| {
        let mut node = node();
        node.env("WRITEGATE_STORE", server.url());
        node.arg(format!("--test-name-pattern={scenario}"));
        assert_passes(node.arg(client_file(file)));
    };
    run("console_queue.mjs", "decided elsewhere");
    let states = server.sql("SELECT state FROM holds ORDER BY created");
    assert_eq!(states, ["sent", "denied", "cancelled"]);

    server.sql("DROP SCHEMA writegate CASCADE");
    run("console_shell.mjs", "every view can be used");
    let blocked = server.sql("SELECT count(*) FROM entries WHERE decision = 'blocked'");
    assert_eq!(blocked, ["1"]);
}

#[test]
#[ignore = "needs Chromium, Playwright Test and axe-core"]
fn traffic_is_searched_and_shows_how_each_request_ended() {
    scenarios("console_traffic.mjs");
}

#[test]
#[ignore = "needs Chromium, Playwright Test and axe-core"]
fn blocked_requests_are_taught_and_the_rules_are_explained() {
    scenarios("console_rules.mjs");
}

#[test]
#[ignore = "needs Chromium, Playwright Test and axe-core"]
fn tasks_are_paused_resumed_and_listed_truthfully() {
    scenarios("console_tasks.mjs");
}
