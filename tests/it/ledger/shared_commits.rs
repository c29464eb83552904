//! Many clients' entries share a commit. What the store refuses of one must not cost the others.

use futures_util::future::join_all;
use serde_json::json;

use super::actions::refuse_rows;
use crate::faults::RULES;
use crate::support::{Gate, Origin, Signal};
use crate::verify::verify;

/// Few, since a write that waits 3 s for its commit is refused whatever the cause.
const PAIRS: usize = 4;

/// Sends good writes together with requests under `bad`, which the store refuses.
async fn only_good_writes_leave(gate: &Gate, bad: &str) {
    let site = Origin::plain().await;
    let post = |path: String| gate.client().post(site.url(&path)).send();
    let pair = async |n| tokio::join!(post(format!("/save/{n}")), post(format!("{bad}{n}")));
    for (good, bad) in join_all((0..PAIRS).map(pair)).await {
        good.assert_passed();
        bad.assert_stopped(423, "blocked");
    }
    assert!(gate.stop(Signal::TERM).await.success());
    assert_eq!(site.received().len(), PAIRS);
    assert!(site.requests().iter().all(|line| !line.contains("unfit")));
    assert!(gate.sql("SELECT id FROM holds").is_empty());
    assert!(!gate.process.stderr().contains("only plain reads pass"));

    let found = verify(gate, &[]).await;
    assert_eq!(found["ok"], true, "{found:#}");
    assert_eq!(found["left"]["count"], PAIRS);
    assert_eq!(found["unknown"]["count"], 0);
}

#[tokio::test]
async fn a_hold_that_the_store_refuses_fails_alone() {
    let gate = Gate::with().rules(RULES).start().await;
    refuse_rows(&gate, "holds", "endpoint", "unfit");
    only_good_writes_leave(&gate, "/publish/unfit").await;
}

#[tokio::test]
async fn a_write_whose_entry_the_store_refuses_fails_alone() {
    let gate = Gate::with().rules(RULES).start().await;
    refuse_rows(&gate, "entries", "body", "unfit");
    only_good_writes_leave(&gate, "/save/unfit").await;
}

#[tokio::test]
async fn a_hold_whose_entry_the_store_refuses_is_rolled_back() {
    let gate = Gate::with().rules(RULES).start().await;
    refuse_rows(&gate, "entries", "body", "unfit");
    only_good_writes_leave(&gate, "/publish/unfit").await;
}

#[tokio::test]
async fn a_read_whose_entry_the_store_refuses_is_counted_and_stops_no_write() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    refuse_rows(&gate, "entries", "body", "unfit");
    for path in ["/first", "/unfit", "/last"] {
        gate.client()
            .get(site.url(path))
            .send()
            .await
            .assert_passed();
    }
    let save = gate.client().post(site.url("/save/1"));
    save.send().await.assert_passed();
    gate.logged(json!({ "kind": "lost", "count": 1 })).await;
    assert_eq!(verify(&gate, &[]).await["reads"], 2);
}
