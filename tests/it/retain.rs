//! `--retain`

use serde_json::json;

use crate::health::metrics_show;
use crate::support::{Gate, Origin, Process, Signal, eventually, run, writegate};
use crate::verify::verify;

async fn save(gate: &Gate, site: &Origin) {
    let answer = gate.client().post(site.url("/save")).send().await;
    answer.assert_passed();
}

async fn is_logged(gate: &Gate, path: &str) -> bool {
    gate.cli(&["log", "--all"]).await.ok().contains(path)
}

#[tokio::test]
async fn old_entries_go_while_a_pending_hold_stays_and_the_rest_verifies() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--retain", "1s"]).start().await;
    save(&gate, &site).await;
    let delete = gate.client().delete(site.url("/articles/1")).start();
    let hold = gate.hold().await;
    // A run's last commit always stays.
    gate.client().get(site.url("/last")).send().await;
    eventually("the hold's entry to go", async || {
        (!is_logged(&gate, "/articles/1").await).then_some(())
    })
    .await;
    gate.process.announces("Pruned").await;
    assert!(!is_logged(&gate, "/save").await);

    gate.approve(&hold).await;
    delete.answer().await.assert_passed();
    metrics_show(&gate.admin, &["prune_failures_total 0"]).await;
    assert!(gate.stop(Signal::TERM).await.success());
    let found = verify(&gate, &[]).await;
    assert_eq!(found["ok"], true, "{found:#}");
    assert_eq!(site.received().len(), 3);
}

#[tokio::test]
async fn a_console_prunes_only_once_it_trusts_the_key_of_each_gate() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    save(&gate, &site).await;
    gate.logged(json!({"outcome": "sent"})).await;
    gate.client().get(site.url("/last")).send().await;
    let state = tempfile::tempdir().unwrap();
    let console = || {
        let mut command = writegate(state.path());
        command.args(["console", "--admin", "127.0.0.1:0", "--retain", "1s"]);
        command.arg("--store").arg(gate.state().join("ledger.db"));
        command
    };

    let wary = Process::spawn(&mut console());
    wary.announces("--retain: nothing was pruned").await;
    assert!(is_logged(&gate, "/save").await);
    drop(wary);

    let key = gate.state().join("ledger.pub");
    let _trusting = Process::spawn(console().arg("--retain-key").arg(&key));
    eventually("the write's entries to go", async || {
        (!is_logged(&gate, "/save").await).then_some(())
    })
    .await;
    let own = state.path().join("ledger.pub");
    let keys = [
        "--key",
        key.to_str().unwrap(),
        "--key",
        own.to_str().unwrap(),
    ];
    let found = verify(&gate, &keys).await;
    assert_eq!(found["ok"], true, "{found:#}");
}

#[tokio::test]
async fn entries_younger_than_the_age_stay() {
    let site = Origin::plain().await;
    let first = Gate::start().await;
    save(&first, &site).await;
    first.stop(Signal::TERM).await;
    let second = first.again().args(&["--retain", "1h"]).start().await;
    save(&second, &site).await;
    second.logged(json!({"outcome": "sent"})).await;
    second.stop(Signal::TERM).await;
    assert_eq!(verify(&second, &[]).await["left"]["count"], 2);
}

#[tokio::test]
async fn a_doubtful_setting_starts_no_gate() {
    for (flags, cause) in [
        (&["--retain", "6m"][..], "minutes or months"),
        (&["--retain", "0s"], "leave --retain out"),
        (&["--retain", "90"], "unit"),
        (&["--retain", "9d", "--retain-key", "lost.pub"], "lost.pub"),
    ] {
        let refused = run(&mut Gate::with().args(flags).command()).await;
        assert!(
            refused.code == 2 && refused.stderr.contains(cause),
            "{refused:?}"
        );
    }
    let inside_a_run = Gate::with()
        .args(&["--retain", "1s"])
        .env("WRITEGATE_RUN", "1");
    let refused = run(&mut inside_a_run.command()).await;
    assert!(refused.stderr.contains("for a person"), "{refused:?}");
}
