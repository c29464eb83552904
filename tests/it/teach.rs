//! An unknown site is taught by using it.

use std::fs;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{Answer, Gate, Origin, eventually};

async fn blocked(gate: &Gate, count: u64) -> Value {
    eventually("a blocked endpoint", async || {
        let newest = gate.api().get("/api/blocked").await.get(0)?.clone();
        (newest["count"] == count).then_some(newest)
    })
    .await
}

async fn teach(gate: &Gate, endpoint: &Value, tier: &str) -> Answer {
    let mut lesson = json!({ "tier": tier });
    for key in ["host", "method", "path", "operation"] {
        lesson[key] = endpoint[key].clone();
    }
    gate.api().post("/api/taught", lesson).await
}

async fn forget(gate: &Gate, id: &Value) -> u16 {
    let path = format!("/api/taught/{}", id.as_str().unwrap());
    gate.api().send("DELETE", &path, &[], "").await.status
}

/// A change to a rule that is in force waits for the gate's next look at the file.
async fn reloads(gate: &Gate, count: usize) {
    eventually("the rules to be reloaded", async || {
        (gate.process.stderr().matches("rules reloaded").count() == count).then_some(())
    })
    .await;
}

fn endpoint(path: &str) -> Value {
    json!({ "host": "cms.example", "method": "POST", "path": path })
}

#[tokio::test]
async fn a_taught_rule_is_in_force_at_once_and_for_its_site_alone() {
    let site = Origin::tls().await;
    let other = Origin::tls().await;
    let gate = Gate::start().await;
    let star = |site: &Origin, id| gate.client().post(site.url(&format!("/items/{id}/star")));
    for id in [1, 2] {
        star(&site, id).send().await.assert_stopped(403, "blocked");
    }
    let endpoint = blocked(&gate, 2).await;
    assert_eq!(endpoint["path"], "/items/*/star");
    assert_eq!(endpoint["example"], site.url("/items/2/star"));

    let rule = teach(&gate, &endpoint, "write").await.json()["rule"].take();
    assert_eq!(gate.api().get("/api/blocked").await, json!([]));
    star(&site, 3).send().await.assert_passed();
    star(&other, 3).send().await.assert_stopped(403, "blocked");

    assert_eq!(
        teach(&gate, &endpoint, "irreversible").await.json()["rule"],
        rule
    );
    reloads(&gate, 2).await;
    let held = star(&site, 4).start();
    let hold = gate.hold().await;
    let card = gate.show(&hold).await;
    assert!(card["summary"].as_str().unwrap().contains("/items/4/star"));
    assert!(card["impact"].is_string() && card["category"] == "submit");
    gate.deny(&hold).await;
    held.answer().await.assert_stopped(403, "denied");

    assert_eq!(forget(&gate, &rule).await, 200);
    assert_eq!(forget(&gate, &rule).await, 404);
    reloads(&gate, 3).await;
    star(&site, 5).send().await.assert_stopped(403, "blocked");
    assert_eq!(site.requests(), ["POST /items/3/star"]);
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn a_glob_in_a_request_does_not_widen_its_rule() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let post = |path| gate.client().post(site.url(path)).send();
    post("/api/**").await.assert_stopped(403, "blocked");
    teach(&gate, &blocked(&gate, 1).await, "read").await;
    post("/api/frobnicate").await.assert_stopped(403, "blocked");
    post("/api/**").await.assert_passed();
    assert_eq!(site.requests(), ["POST /api/**"]);
}

#[tokio::test]
async fn teaching_keeps_what_a_person_wrote() {
    let gate = Gate::start().await;
    let file = gate.state().join("taught.toml");
    let written = "\u{feff}# 我的规则\r\n[[rule]]\r\nid = 'mine'\r\ntier = 'write' # for now\r\n\
        hosts = 'CMS.example'\r\nmethods = ['post']\r\npaths = ['/a']\r\nsummary = 'Mine'\r\n# The end\r\n";
    fs::write(&file, written).unwrap();
    let replaced = teach(&gate, &endpoint("/a"), "irreversible").await;
    assert_eq!(replaced.json()["rule"], "mine");
    let odd = "/b\"\n[[rule]]";
    assert_eq!(teach(&gate, &endpoint(odd), "read").await.status, 200);
    let text = fs::read_to_string(&file).unwrap();
    for kept in ["# 我的规则", "# for now", "'Mine'", "# The end"] {
        assert!(text.contains(kept), "{text}");
    }
    assert_eq!(forget(&gate, &json!("mine")).await, 200);
    assert!(fs::read_to_string(&file).unwrap().starts_with("# 我的规则"));
    let taught = gate.api().get("/api/taught").await;
    assert_eq!((&taught[0]["path"], taught.get(1)), (&json!(odd), None));
}

#[tokio::test]
async fn a_bad_lesson_or_a_broken_file_changes_nothing() {
    let gate = Gate::start().await;
    let file = gate.state().join("taught.toml");
    let any_host = json!({ "host": "*", "method": "POST", "path": "/a" });
    for (endpoint, tier) in [
        (endpoint("a?b"), "read"),
        (endpoint("/a"), "support"),
        (any_host, "read"),
    ] {
        assert_eq!(teach(&gate, &endpoint, tier).await.status, 400);
    }
    assert!(!file.exists());
    fs::write(&file, "\n[[rule]\n").unwrap();
    let refused = teach(&gate, &endpoint("/a"), "read").await;
    assert!(
        refused.status == 409 && refused.text().contains("taught.toml:2"),
        "{refused:?}"
    );
    assert_eq!(fs::read_to_string(&file).unwrap(), "\n[[rule]\n");
}

#[tokio::test]
async fn lessons_given_at_once_on_two_gates_are_all_kept() {
    let first = Gate::start().await;
    let second = first.again().start().await;
    let endpoints: Vec<_> = (0..12).map(|n| endpoint(&format!("/p{n}"))).collect();
    let gates = [&first, &second].into_iter().cycle();
    join_all(
        gates
            .zip(&endpoints)
            .map(|(gate, endpoint)| teach(gate, endpoint, "write")),
    )
    .await;
    let taught = first.api().get("/api/taught").await;
    assert_eq!(taught.as_array().unwrap().len(), 12);
}
