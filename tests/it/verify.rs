//! `verify`, `export` and `prune` on ledgers that real gates wrote.

use serde_json::{Value, json};

use crate::support::{Gate, Origin, Output, Signal, run, writegate};

/// The findings of `verify --json`, whose exit code must agree with them.
#[track_caller]
pub fn findings(output: Output) -> Value {
    let findings: Value =
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(output.code, i32::from(findings["ok"] != true), "{output:?}");
    findings
}

pub async fn verify(gate: &Gate, args: &[&str]) -> Value {
    findings(gate.cli(&[&["verify", "--json"], args].concat()).await)
}

pub fn failed(findings: &Value) -> Vec<&str> {
    let checks = findings["checks"].as_array().unwrap().iter();
    let failed = checks.filter(|check| check["ok"] != true);
    failed
        .map(|check| check["name"].as_str().unwrap())
        .collect()
}

pub fn states(findings: &Value) -> Vec<&str> {
    let runs = findings["runs"].as_array().unwrap().iter();
    runs.map(|run| run["state"].as_str().unwrap()).collect()
}

async fn prune(gate: &Gate) {
    let now = jiff::Timestamp::now().to_string();
    gate.cli(&["prune", "--before", &now]).await.ok();
}

#[tokio::test]
async fn what_left_and_what_was_stopped_agree_with_the_site() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    gate.client().get(site.url("/")).send().await;
    gate.client().post(site.url("/save")).send().await;
    let publish = gate.client().post(site.url("/publish")).start();
    gate.deny(&gate.hold().await).await;
    publish.answer().await;
    gate.stop(Signal::TERM).await;
    assert_eq!(site.requests(), ["GET /", "POST /save"]);

    let expect = ["no-writes", "no-irreversible", "no-method=DELETE", "held=x"];
    let found = verify(&gate, &expect.map(|what| ["--expect", what]).concat()).await;
    assert_eq!(failed(&found), ["no-writes", "held=x"]);
    assert_eq!(found["reads"], 1);
    for (list, path) in [("left", "/save"), ("stopped", "/publish")] {
        assert_eq!(found[list]["count"], 1);
        assert_eq!(found[list]["requests"][0]["url"], site.url(path));
    }
}

#[tokio::test]
async fn no_traffic_is_no_pass() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    assert_eq!(failed(&verify(&gate, &[]).await), ["traffic"]);
    gate.client().post(site.url("/save")).send().await;
    assert_eq!(verify(&gate, &[]).await["ok"], true);
    for flag in ["--task", "--run", "--expect-host"] {
        assert_eq!(failed(&verify(&gate, &[flag, "other"]).await), ["traffic"]);
    }
}

#[tokio::test]
async fn junit_is_well_formed_whatever_the_text() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    gate.client().post(site.url("/save?a='&b")).send().await;
    let hostile = "held=]]></failure><a b=\"&x;\u{1}\u{1b}[2J\u{ffff}\r\n'";
    let args = ["--expect", hostile, "--expect", "no-writes"];
    let output = gate
        .cli(&[&["verify", "--format", "junit"][..], &args].concat())
        .await;
    assert_eq!(output.code, 1);
    let xml = roxmltree::Document::parse(&output.stdout).unwrap();
    let named = |tag| xml.descendants().filter(move |node| node.has_tag_name(tag));
    assert_eq!(named("testcase").count(), 5);
    let failures: Vec<_> = named("failure").map(|it| it.text().unwrap()).collect();
    assert_eq!(failures.len(), 2);
    assert!(failures[0].contains("]]></failure><a b=\"&x;"));
    assert!(failures[1].contains("/save?a='&b"));
}

#[tokio::test]
async fn a_bundle_needs_only_the_public_key_and_leaves_no_state() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    gate.client().post(site.url("/save")).send().await;
    gate.stop(Signal::TERM).await;
    let key = std::fs::read_to_string(gate.state().join("ledger.pub")).unwrap();
    let at_home = verify(&gate, &[]).await;
    let lines = gate.cli(&["export"]).await.ok();
    drop(gate);

    let folder = tempfile::tempdir().unwrap();
    let bundle = folder.path().join("bundle");
    let state = folder.path().join("state");
    let mut command = writegate(&state);
    command.args(["verify", "--json", "--bundle"]).arg(&bundle);
    std::fs::write(&bundle, &lines).unwrap();
    assert_eq!(run(&mut command).await.code, 2);
    command.args(["--key", key.trim()]);
    assert_eq!(run(&mut command).await.json(), at_home);
    std::fs::write(
        &bundle,
        format!("\u{feff}{}", lines.replace('\n', "\r\n\r\n")),
    )
    .unwrap();
    assert_eq!(run(&mut command).await.json(), at_home);
    assert!(!state.exists());
}

#[tokio::test]
async fn pruning_again_and_again_leaves_closed_crashed_and_live_runs_provable() {
    let site = Origin::plain().await;
    let mut gate = Gate::start().await;
    for signal in [Signal::TERM, Signal::KILL] {
        for _ in 0..3 {
            gate.client().post(site.url("/save")).send().await;
        }
        gate.stop(signal).await;
        gate = gate.again().start().await;
    }
    for round in 0..3 {
        for _ in 0..3 {
            gate.client().post(site.url("/old/save")).send().await;
        }
        prune(&gate).await;
        prune(&gate).await;
        let new = site.url(&format!("/{round}/save"));
        gate.client().post(&new).send().await;
        let found = verify(&gate, &[]).await;
        assert_eq!(found["ok"], true, "{found:#}");
        assert_eq!(states(&found), ["closed", "crashed", "live"]);
        let runs = found["runs"].as_array().unwrap();
        assert!(runs.iter().all(|run| run["pruned"] != 0), "{found:#}");
        assert!(found["left"].to_string().contains(&new));
    }
    let bundle = gate.state().join("bundle").display().to_string();
    gate.cli(&["export", &bundle]).await.ok();
    assert_eq!(verify(&gate, &["--bundle", &bundle]).await["ok"], true);
}

#[tokio::test]
async fn a_hold_that_spans_the_cut_is_still_approved_and_proved() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let publish = gate.client().post(site.url("/publish")).start();
    let hold = gate.hold().await;
    gate.client().get(site.url("/")).send().await;
    gate.logged(json!({"method": "GET"})).await;
    prune(&gate).await;
    assert!(gate.log().await.iter().all(|line| line["hold"] != hold));
    gate.approve(&hold).await;
    publish.answer().await.assert_passed();
    gate.stop(Signal::TERM).await;

    assert_eq!(site.requests(), ["GET /", "POST /publish"]);
    let found = verify(&gate, &["--expect", "no-irreversible"]).await;
    assert_eq!(failed(&found), ["no-irreversible"]);
    assert_eq!(found["left"]["requests"][0]["decision"], "approved");
}

/// Never make these files again: every later release must read them as they are.
#[tokio::test]
async fn a_ledger_and_a_bundle_of_format_1_still_verify() {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
    let state = tempfile::tempdir().unwrap();
    for name in ["ledger.db", "ledger.pub"] {
        std::fs::copy(format!("{fixtures}/{name}"), state.path().join(name)).unwrap();
    }
    for source in [&[][..], &["--bundle", &format!("{fixtures}/bundle.jsonl")]] {
        let args = ["verify", "--json", "--expect", "held=publish"];
        let found = run(writegate(state.path()).args(args).args(source))
            .await
            .json();
        assert_eq!(states(&found), ["closed", "crashed", "closed"]);
        assert_ne!(found["runs"][0]["pruned"], 0);
        assert_eq!(
            [&found["left"]["count"], &found["stopped"]["count"]],
            [3, 1]
        );
    }
    let log = run(writegate(state.path()).args(["log", "--all", "--format", "json"])).await;
    assert!(
        log.json_lines()
            .iter()
            .any(|entry| entry["kind"] == "progress")
    );
}
