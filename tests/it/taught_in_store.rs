//! Gates that share a store, but not a state folder, share what they are taught.

use std::fs;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Answer, Gate, Origin, Signal, eventually, postgres};

async fn two_gates(store: &str) -> (Gate, Gate) {
    let start = || Gate::with().store(store).args(&["--ask"]).start();
    (start().await, start().await)
}

fn shared_file() -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    let store = format!("sqlite:{}", folder.path().join("fleet.db").display());
    (folder, store)
}

async fn teach(gate: &Gate, site: &Origin, path: &str, tier: &str) -> Answer {
    let lesson = json!({ "host": site.authority(), "method": "POST", "path": path, "tier": tier });
    gate.api().post("/api/taught", lesson).await
}

async fn forget(gate: &Gate, id: &Value) {
    let path = format!("/api/taught/{}", id.as_str().unwrap());
    let answer = gate.api().send("DELETE", &path, &[], "").await;
    assert_eq!(answer.status, 200, "{answer:?}");
}

async fn assert_held(gate: &Gate, url: String) {
    let request = gate.client().post(url).start();
    gate.deny(&gate.hold().await).await;
    request.answer().await.assert_stopped(403, "denied");
}

/// Nothing here waits for a reload.
async fn each_change_counts_for_the_other_gates_next_request(store: &str) {
    let site = Origin::plain().await;
    let (first, second) = two_gates(store).await;
    let tag = |gate: &Gate, id| gate.client().post(site.url(&format!("/items/{id}/frob")));

    let asked = tag(&first, 1).form("colour=red").start();
    let hold = first.hold().await;
    let approve = ["approve", &hold, "--always", "write"];
    second.cli(&approve).await.ok();
    asked.answer().await.assert_passed();
    tag(&second, 2)
        .form("colour=blue")
        .send()
        .await
        .assert_passed();
    tag(&first, 3)
        .form("colour=green")
        .send()
        .await
        .assert_passed();

    let rule = teach(&first, &site, "/wind", "read").await.json()["rule"].take();
    let wind = second.client().post(site.url("/wind"));
    wind.send().await.assert_passed();
    teach(&first, &site, "/wind", "irreversible").await;
    assert_held(&second, site.url("/wind")).await;
    teach(&second, &site, "/wind", "write").await;
    forget(&second, &rule).await;
    assert_held(&first, site.url("/wind")).await;

    let sent = ["/items/1/frob", "/items/2/frob", "/items/3/frob", "/wind"];
    assert_eq!(site.requests(), sent.map(|path| format!("POST {path}")));
    for gate in [&first, &second] {
        assert!(!gate.state().join("taught.toml").exists());
        let taught = gate.api().get("/api/taught").await;
        assert_eq!((&taught[0]["pinned"], taught.get(1)), (&json!(true), None));
        assert!(taught[0]["rule"].as_str().unwrap().contains("colour"));
    }

    let paths: Vec<_> = (0..12).map(|n| format!("/p{n}")).collect();
    let lessons = [&first, &second].into_iter().cycle().zip(&paths);
    join_all(lessons.map(|(gate, path)| teach(gate, &site, path, "write"))).await;
    let late = Gate::with().store(store).start().await;
    let taught = late.api().get("/api/taught").await;
    assert_eq!(taught.as_array().unwrap().len(), 13);
    let request = late.client().post(site.url("/p7"));
    request.send().await.assert_passed();
}

#[tokio::test]
async fn gates_on_one_sqlite_file_share_each_change_at_once() {
    let (_folder, store) = shared_file();
    each_change_counts_for_the_other_gates_next_request(&store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn gates_on_postgresql_share_each_change_at_once() {
    let server = postgres::Server::start().await;
    each_change_counts_for_the_other_gates_next_request(&server.url()).await;
}

#[tokio::test]
async fn a_gates_own_taught_file_still_counts_beside_a_rule_of_the_same_id() {
    let site = Origin::plain().await;
    let (_folder, store) = shared_file();
    let (first, second) = two_gates(&store).await;
    let id = teach(&first, &site, "/wind", "write").await.json()["rule"].take();
    second.stop(Signal::TERM).await;
    let own = format!(
        "[[rule]]\nid = {id}\ntier = 'irreversible'\nhosts = '{}'\nmethods = 'POST'\npaths = '/wind'\n",
        site.authority()
    );
    fs::write(second.state().join("taught.toml"), own).unwrap();
    let second = second.again().start().await;

    assert_held(&second, site.url("/wind")).await;
    assert!(site.received().is_empty());
    forget(&second, &id).await;
    let wind = second.client().post(site.url("/wind"));
    wind.send().await.assert_passed();
    assert_eq!(site.requests(), ["POST /wind"]);
}

#[tokio::test]
async fn suggest_skips_what_is_taught_in_the_store() {
    let site = Origin::plain().await;
    let (_folder, store) = shared_file();
    let gate = Gate::with().store(&store).start().await;
    for path in ["/wind", "/frob"] {
        gate.client().post(site.url(path)).send().await;
        gate.logged(json!({ "url": site.url(path) })).await;
    }
    teach(&gate, &site, "/wind", "write").await;
    let draft = gate.cli(&["rules", "suggest"]).await.ok();
    assert!(
        draft.contains("/frob") && !draft.contains("/wind"),
        "{draft}"
    );
}

#[tokio::test]
async fn a_gate_obeys_what_a_console_elsewhere_teaches_on_its_store() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let own_file = format!("sqlite:{}", gate.state().join("ledger.db").display());
    let store = postgres::store_for(&gate.state()).unwrap_or(own_file);
    let elsewhere = Gate::with().store(&store).start().await;
    teach(&elsewhere, &site, "/wind", "write").await;
    eventually("the rule to reach the gate", async || {
        let answer = gate.client().post(site.url("/wind")).send().await;
        (answer.status == 200).then_some(())
    })
    .await;
    assert_eq!(site.requests(), ["POST /wind"]);
}

#[tokio::test]
async fn a_rule_that_cannot_be_saved_approves_nothing_and_a_late_answer_saves_nothing() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--ask"]).start().await;
    let asked = gate.client().post(site.url("/wind")).start();
    let hold = gate.hold().await;
    let approve = ["approve", &hold, "--always", "write"];
    let file = gate.state().join("taught.toml");
    fs::write(&file, "[[rule]\n").unwrap();
    assert_ne!(gate.cli(&approve).await.code, 0);
    assert_eq!(gate.show(&hold).await["state"], "pending");

    fs::write(&file, "").unwrap();
    gate.deny(&hold).await;
    asked.answer().await.assert_stopped(403, "denied");
    assert_ne!(gate.cli(&approve).await.code, 0);
    assert_eq!(gate.api().get("/api/taught").await, json!([]));
    assert!(site.received().is_empty());
}
