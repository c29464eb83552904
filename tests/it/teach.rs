//! An unknown site is taught by using it.

use std::fs;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{Answer, Gate, Origin, Process, eventually, postgres, writegate};

async fn blocked(gate: &Gate, count: u64) -> Value {
    eventually("a blocked endpoint", async || {
        let newest = gate.api().get("/api/blocked").await.get(0)?.clone();
        (newest["count"] == count).then_some(newest)
    })
    .await
}

async fn teach(gate: &Gate, endpoint: &Value, tier: &str) -> Answer {
    let mut lesson = json!({ "tier": tier });
    for key in ["host", "method", "path", "operation", "query", "fields"] {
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

async fn one_action_is_taught_and_counted(gate: Gate) {
    let site = Origin::plain().await;
    let api = gate.api();
    let call = |action| {
        gate.client()
            .post(site.url(&format!("/api?action={action}")))
            .send()
    };
    for action in ["frob", "list"] {
        call(action).await.assert_stopped(403, "blocked");
    }
    assert_eq!(blocked(&gate, 2).await.get("query"), None);
    let list = api.get("/api/blocked?by_action=true").await[0].take();
    assert_eq!(list["query"], json!({ "action": "list" }));
    let rule = teach(&gate, &list, "irreversible").await.json()["rule"].take();

    let mut lesson = json!({
        "host": site.authority(), "method": "POST", "path": "/api", "query": list["query"],
        "tier": "read",
    });
    for stale in ["none", "write"] {
        lesson["was"] = stale.into();
        assert_eq!(api.post("/api/taught", lesson.clone()).await.status, 409);
        let path = format!("/api/taught/{}?was={stale}", rule.as_str().unwrap());
        assert_eq!(api.send("DELETE", &path, &[], "").await.status, 409);
    }
    lesson["was"] = "irreversible".into();
    assert_eq!(api.post("/api/taught", lesson).await.json()["rule"], rule);
    call("list").await.assert_passed();
    call("frob").await.assert_stopped(403, "blocked");
    assert_eq!(site.requests(), ["POST /api?action=list"]);

    let rules = eventually("every request to be counted", async || {
        let rules = api.get("/api/rules").await;
        (rules["counted"]["requests"] == 4).then_some(rules)
    })
    .await;
    let mut listed = rules["rules"].as_array().unwrap().iter();
    assert_eq!(listed.find(|it| it["id"] == rule).unwrap()["fired"], 1);
    assert_eq!(rules["counted"]["unnamed"], 3);
}

#[tokio::test]
async fn a_lesson_covers_one_action_and_a_stale_caller_cannot_loosen_it() {
    one_action_is_taught_and_counted(Gate::start().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lesson_covers_one_action_on_postgresql() {
    let server = postgres::Server::start().await;
    one_action_is_taught_and_counted(Gate::with().store(&server.url()).start().await).await;
}

#[tokio::test]
async fn conditions_that_make_no_rule_are_refused() {
    let gate = Gate::start().await;
    for query in [
        json!({}),
        json!({ "a": null }),
        json!({ "a": { "b": "c" } }),
        json!("a=b"),
    ] {
        let mut lesson = endpoint("/a");
        lesson["query"] = query;
        assert_eq!(teach(&gate, &lesson, "read").await.status, 400, "{lesson}");
    }
    assert_eq!(gate.api().get("/api/taught").await, json!([]));
}

#[tokio::test]
async fn a_console_with_no_gate_lists_the_taught_rules_and_explains_nothing() {
    let gate = Gate::start().await;
    let rule = teach(&gate, &endpoint("/a"), "read").await.json()["rule"].take();
    let console =
        Process::spawn(writegate(&gate.state()).args(["console", "--admin", "127.0.0.1:0"]));
    let mut api = gate.api();
    api.address = console.banner_address("console").await;
    let rules = api.get("/api/rules").await;
    assert_eq!(rules["gate"], Value::Null);
    assert_eq!(rules["rules"].as_array().unwrap().len(), 1);
    assert_eq!(rules["rules"][0]["id"], rule);
    let pasted = json!({ "request": "https://cms.example/a" });
    assert_eq!(api.post("/api/rules/explain", pasted).await.status, 409);
}

#[tokio::test]
async fn a_lesson_keeps_the_button_or_field_that_chose_the_action() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules("").start().await;
    let pairs = [
        ("/button", "op=Save+draft", "op=Send+now"),
        ("/list", "action[]=list", "action[]=wipe"),
    ];
    for (path, taught, other) in pairs {
        let post = |form| gate.client().post(site.url(path)).form(form).send();
        post(taught).await.assert_stopped(403, "blocked");
        let row = eventually("the row", async || {
            let rows = gate.api().get("/api/blocked?by_action=true").await;
            rows.get(0).filter(|row| row["path"] == path).cloned()
        })
        .await;
        teach(&gate, &row, "write").await;
        post(taught).await.assert_passed();
        post(other).await.assert_stopped(403, "blocked");
    }
    assert_eq!(site.requests(), ["POST /button", "POST /list"]);
}
