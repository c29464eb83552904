//! A question, and each answer to it.

use serde_json::{Value, json};

use super::{always, asking_gate, paint, painted, stop_and_verify, taught};
use crate::support::{Call, Gate, Origin};

#[tokio::test]
async fn an_unknown_request_is_held_with_a_proposal_and_sending_it_once_saves_nothing() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let first = paint(&gate, &site, 1).start();
    let hold = gate.hold().await;
    let proposal = &gate.show(&hold).await["proposal"];
    assert_eq!(proposal["tier"], "irreversible");
    assert!(proposal["rule"].as_str().unwrap().contains("/boats/"));
    assert!(gate.cli(&["show", &hold]).await.ok().contains("[[rule]]"));
    assert!(site.received().is_empty());
    gate.approve(&hold).await;
    first.answer().await.assert_passed();

    let second = paint(&gate, &site, 2).start();
    gate.deny(&gate.hold().await).await;
    second.answer().await.assert_stopped(403, "denied");
    assert_eq!(site.requests(), painted([1]));
    assert!(taught(&gate).await.is_empty());
    stop_and_verify(&gate).await;
}

#[tokio::test]
async fn always_sends_the_request_once_and_its_tier_decides_the_next_record() {
    for (tier, status, sent) in [
        ("read", 200, 2),
        ("write", 200, 2),
        ("support", 200, 2),
        ("drop", 204, 1),
        ("irreversible", 403, 1),
    ] {
        let site = Origin::plain().await;
        let gate = asking_gate().await;
        let first = paint(&gate, &site, 1).start();
        let hold = gate.hold().await;
        let answer = json!({ "digest": gate.show(&hold).await["digest"], "always": tier });
        let route = format!("/api/holds/{hold}/approve");
        assert_eq!(gate.api().post(&route, answer).await.status, 200);
        first.answer().await.assert_passed();

        let second = paint(&gate, &site, 2).start();
        if tier == "irreversible" {
            let hold = gate.hold().await;
            assert!(gate.show(&hold).await["proposal"].is_null());
            gate.deny(&hold).await;
        }
        assert_eq!(second.answer().await.status, status, "{tier}");
        assert_eq!(site.requests(), painted(1..=sent), "{tier}");
        stop_and_verify(&gate).await;
    }
}

#[tokio::test]
async fn a_refused_always_neither_saves_nor_sends() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let question = paint(&gate, &site, 1).start();
    let hold = gate.hold().await;
    let digest = &gate.show(&hold).await["digest"];
    let route = format!("/api/holds/{hold}/approve");
    for (body, status) in [
        (json!({ "digest": "other", "always": "write" }), 409),
        (json!({ "digest": digest, "always": "block" }), 400),
        (json!({ "digest": digest, "always": "forever" }), 400),
    ] {
        assert_eq!(gate.api().post(&route, body).await.status, status);
    }
    gate.deny(&hold).await;
    question.answer().await.assert_stopped(403, "denied");
    let late = gate.cli(&["approve", &hold, "--always", "write"]).await;
    assert_eq!(late.code, 1);

    let _delete = gate.client().delete(site.url("/boats/1")).start();
    let hold = gate.hold().await;
    let refused = gate.cli(&["approve", &hold, "--always", "write"]).await;
    assert!(refused.stderr.contains("no proposal"), "{}", refused.stderr);
    assert_eq!(gate.hold().await, hold);
    assert!(taught(&gate).await.is_empty());
    assert!(site.received().is_empty());
}

#[tokio::test]
async fn a_read_only_gate_and_a_blocking_rule_still_refuse() {
    let site = Origin::plain().await;
    let read_only = Gate::with().args(&["--ask", "--read-only"]);
    let blocking = Gate::with()
        .rules("[[rule]]\nid = 'no'\ntier = 'block'\npaths = '/boats/**'")
        .args(&["--ask"]);
    for gate in [read_only.start().await, blocking.start().await] {
        let answer = paint(&gate, &site, 1).send().await;
        answer.assert_stopped(403, "blocked");
        assert!(gate.pending().await.is_empty());
    }
    assert!(site.received().is_empty());
}

#[tokio::test]
async fn a_saved_rule_does_not_cover_another_shape() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let first = paint(&gate, &site, 1).start();
    always(&gate, &gate.hold().await, "write").await;
    first.answer().await.assert_passed();
    let _other = paint(&gate, &site, 2).body("colour=red&sink=1").start();
    gate.hold().await;
    assert_eq!(site.requests(), painted([1]));
}

#[tokio::test]
async fn a_create_can_be_taught_as_a_write_for_its_own_shape_alone() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let add = |form: &str| gate.client().post(site.url("/boats/add")).form(form);
    let first = add("name=Ark").start();
    always(&gate, &gate.hold().await, "write").await;
    first.answer().await.assert_passed();
    add("name=Skiff").send().await.assert_passed();
    let _other = add("name=Skiff&sell=1").start();
    gate.hold().await;
    assert_eq!(site.requests(), ["POST /boats/add", "POST /boats/add"]);
}

/// Loads a record as JSON, and gives the call that sends it back with `changes`.
async fn edit(gate: &Gate, site: &Origin, path: &str, served: &Value, changes: Value) -> Call {
    let headers = [("content-type", "application/json")];
    site.answers(path, 200, &headers, served.to_string().as_bytes());
    let url = site.url(path);
    gate.client().get(&url).send().await.assert_passed();
    let mut sent = served.as_object().unwrap().clone();
    sent.extend(changes.as_object().unwrap().clone());
    gate.client().request("PATCH", url).json(sent.into())
}

async fn refused_card(gate: &Gate, call: Call) -> Value {
    let held = call.start();
    let hold = gate.hold().await;
    let card = gate.show(&hold).await;
    gate.deny(&hold).await;
    held.answer().await.assert_stopped(403, "denied");
    card
}

#[tokio::test]
async fn a_save_that_repeats_a_right_can_be_taught_and_a_change_of_it_is_still_held() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    let user = json!({"city": "Oslo", "admin": false});
    let moves = || json!({"city": "Turku"});
    let first = edit(&gate, &site, "/users/1", &user, moves()).await.start();
    always(&gate, &gate.hold().await, "write").await;
    first.answer().await.assert_passed();
    let second = edit(&gate, &site, "/users/2", &user, moves()).await;
    second.send().await.assert_passed();

    let promotion = edit(&gate, &site, "/users/3", &user, json!({"admin": true})).await;
    assert_eq!(refused_card(&gate, promotion).await["rule"], "page/change");
    let unseen = gate.client().request("PATCH", site.url("/users/4"));
    let unseen = unseen.json(json!({"city": "Oslo", "admin": true}));
    assert_eq!(refused_card(&gate, unseen).await["rule"], "page/no-form");
    let received = site.received();
    assert_eq!(received.iter().filter(|it| it.method != "GET").count(), 2);
}

#[tokio::test]
async fn a_stop_that_the_pages_cannot_replace_is_not_offered_as_a_write() {
    let site = Origin::plain().await;
    let gate = asking_gate().await;
    for (served, changes) in [
        (json!({"admin": false}), json!({"admin": true})),
        (json!({"public": true, "live": false}), json!({})),
        (json!({"status": "published"}), json!({})),
    ] {
        let call = edit(&gate, &site, "/posts/1", &served, changes).await;
        let card = refused_card(&gate, call).await;
        assert!(card["proposal"].is_null(), "{card}");
    }
}
