//! A site's challenge to sign in: it pauses nothing, and an approval outlasts it only narrowly.

use std::time::Duration;

use axum::response::IntoResponse;
use http::StatusCode;
use serde_json::json;

use crate::support::{Call, Gate, Origin, Signal, eventually};

const DIGEST: (&str, &str) = ("www-authenticate", r#"Digest realm="site", nonce="n""#);
const NTLM_GREETING: &str = "NTLM TlRMTVNTUAABAAAA";

/// Acts only on a request that says `Digest right`.
async fn site() -> Origin {
    let site = Origin::plain().await;
    for path in ["/publish", "/2/publish", "/save"] {
        site.on(path, async |request| {
            match request.header("authorization") {
                Some("Digest right") => "done".into_response(),
                _ => (StatusCode::UNAUTHORIZED, [DIGEST]).into_response(),
            }
        });
    }
    site
}

fn publish(gate: &Gate, site: &Origin) -> Call {
    gate.client().post(site.url("/publish")).form("id=1")
}

fn signed(call: Call) -> Call {
    call.header("authorization", "Digest right")
}

/// Returns the hold.
async fn approve_and_be_challenged(gate: &Gate, call: Call) -> String {
    let first = call.start();
    let hold = gate.hold().await;
    gate.approve(&hold).await;
    assert_eq!(first.answer().await.status, 401);
    hold
}

async fn assert_held_anew(gate: &Gate, call: Call) {
    let retry = call.start();
    gate.deny(&gate.hold().await).await;
    retry.answer().await.assert_stopped(403, "denied");
}

#[tokio::test]
async fn an_approval_covers_the_signed_retry_once() {
    let site = site().await;
    let gate = Gate::start().await;
    let hold = approve_and_be_challenged(&gate, publish(&gate, &site)).await;
    assert_eq!(signed(publish(&gate, &site)).send().await.text(), "done");
    assert_held_anew(&gate, signed(publish(&gate, &site))).await;
    assert_eq!(site.requests(), ["POST /publish"; 2]);
    gate.hold_becomes(&hold, "sent").await;
    assert_eq!(gate.show(&hold).await["status"], 200);
    gate.logged(json!({"hold": hold, "decision": "approved", "status": 200}))
        .await;
    gate.cli(&["verify"]).await.ok();
}

#[tokio::test]
async fn an_approval_outlasts_a_nonce_that_expired_during_the_hold() {
    let site = Origin::plain().await;
    site.on("/publish", async |request| {
        let stale = ("www-authenticate", r#"Digest nonce="new", stale=true"#);
        match request.header("authorization") {
            Some("Digest right") => "done".into_response(),
            _ => (StatusCode::UNAUTHORIZED, [stale]).into_response(),
        }
    });
    let gate = Gate::start().await;
    let expired = publish(&gate, &site).header("authorization", "Digest old");
    approve_and_be_challenged(&gate, expired).await;
    assert_eq!(signed(publish(&gate, &site)).send().await.text(), "done");
    assert_held_anew(&gate, signed(publish(&gate, &site))).await;
    assert_eq!(site.requests(), ["POST /publish"; 2]);
    gate.cli(&["verify"]).await.ok();
}

#[tokio::test]
async fn an_approval_ends_with_its_gate_and_after_ten_seconds() {
    let site = site().await;
    let killed = Gate::start().await;
    approve_and_be_challenged(&killed, publish(&killed, &site)).await;
    killed.stop(Signal::KILL).await;
    let gate = killed.again().start().await;
    assert_held_anew(&gate, signed(publish(&gate, &site))).await;

    approve_and_be_challenged(&gate, publish(&gate, &site)).await;
    tokio::time::sleep(Duration::from_secs(11)).await;
    assert_held_anew(&gate, signed(publish(&gate, &site))).await;
    assert_eq!(site.requests(), ["POST /publish"; 2]);
    gate.cli(&["verify"]).await.ok();
}

#[tokio::test]
async fn an_approval_covers_no_other_request_after_a_challenge() {
    let site = site().await;
    let gate = Gate::start().await;
    let client = gate.client();
    approve_and_be_challenged(&gate, publish(&gate, &site)).await;
    let others = [
        publish(&gate, &site),
        signed(client.post(site.url("/publish")).form("id=2")),
        signed(client.post(site.url("/publish")).form("")),
        signed(client.post(site.url("/publish?all=1")).form("id=1")),
        signed(client.post(site.url("/2/publish")).form("id=1")),
        signed(client.delete(site.url("/publish")).form("id=1")),
        signed(publish(&gate, &site).header("x-tenant", "other")),
        signed(publish(&gate, &site).header("cookie", "tenant=other")),
    ];
    let others = others.map(Call::start);
    gate.holds(others.len()).await;
    assert_eq!(site.requests(), ["POST /publish"]);
}

#[tokio::test]
async fn an_approval_ends_with_a_wrong_password_and_after_three_challenges() {
    let greet = |call: Call| call.header("authorization", NTLM_GREETING);
    let site = site().await;
    let gate = Gate::start().await;
    approve_and_be_challenged(&gate, publish(&gate, &site)).await;
    for _ in 0..3 {
        assert_eq!(greet(publish(&gate, &site)).send().await.status, 401);
    }
    assert_held_anew(&gate, signed(publish(&gate, &site))).await;
    assert_eq!(site.received().len(), 4);

    approve_and_be_challenged(&gate, publish(&gate, &site)).await;
    let wrong = publish(&gate, &site).header("authorization", "Digest wrong");
    assert_eq!(wrong.send().await.status, 401);
    let right = signed(publish(&gate, &site)).send().await;
    right.assert_stopped(423, "paused");
    gate.cli(&["resume"]).await.ok();
    assert_held_anew(&gate, signed(publish(&gate, &site))).await;
    assert_eq!(site.received().len(), 6);
    gate.cli(&["verify"]).await.ok();
}

#[tokio::test]
async fn challenges_neither_pause_a_task_nor_count_as_failures() {
    let site = site().await;
    let gate = Gate::start().await;
    let save = || {
        let call = gate.client().post(site.url("/save"));
        call.header("cookie", "session=1")
    };
    for _ in 0..6 {
        assert_eq!(save().send().await.status, 401);
        assert_eq!(signed(save()).send().await.text(), "done");
    }

    let stale = r#"Digest realm="site", nonce="m", stale=TRUE"#;
    site.answers("/save", 401, &[("www-authenticate", stale)], b"");
    for _ in 0..2 {
        assert_eq!(signed(save()).send().await.status, 401);
    }

    // This is how some frameworks say that a session has ended.
    site.answers("/save", 401, &[("www-authenticate", "Basic")], b"");
    assert_eq!(save().send().await.status, 401);
    save().send().await.assert_stopped(423, "paused");
    assert_eq!(site.received().len(), 15);
}

#[tokio::test]
async fn a_retry_may_have_only_the_cookies_that_its_challenge_set() {
    let site = site().await;
    let headers = [DIGEST, ("set-cookie", "node=2; Path=/")];
    site.answers("/publish", 401, &headers, b"");
    let gate = Gate::start().await;
    let with = |cookies| publish(&gate, &site).header("cookie", cookies);
    approve_and_be_challenged(&gate, with("tenant=test; node=1")).await;
    let others = [
        "tenant=prod; node=2",
        "node=2",
        "tenant=test; node=3",
        "tenant=test; node=2; all=1",
    ];
    let others = others.map(|cookies| signed(with(cookies)).start());
    gate.holds(others.len()).await;
    assert_eq!(site.received().len(), 1);
    signed(with("node=2; tenant=test")).send().await;
    assert_eq!(site.received().len(), 2);
}

#[tokio::test]
async fn a_pause_stops_the_signed_retry() {
    let site = site().await;
    let gate = Gate::start().await;
    approve_and_be_challenged(&gate, publish(&gate, &site)).await;
    gate.cli(&["pause"]).await.ok();
    let retry = signed(publish(&gate, &site)).send().await;
    retry.assert_stopped(423, "paused");
    assert_eq!(site.received().len(), 1);
}

#[tokio::test]
async fn a_hold_shows_the_failure_of_its_signed_retry() {
    let site = site().await;
    let gate = Gate::start().await;
    let hold = approve_and_be_challenged(&gate, publish(&gate, &site)).await;
    let json = [("content-type", "application/json")];
    site.answers("/publish", 200, &json, br#"{"error": "out of stock"}"#);
    signed(publish(&gate, &site)).send().await;
    let failure = eventually("the failure", async || {
        gate.show(&hold).await["failure"].as_str().map(String::from)
    });
    assert!(failure.await.contains("out of stock"));
}

#[tokio::test]
async fn a_mistyped_first_password_stops_nothing_and_an_expired_key_does() {
    let site = site().await;
    let gate = Gate::start().await;
    let page = || {
        let call = gate.client().get(site.url("/save"));
        call.header("sec-fetch-mode", "navigate")
    };
    page().send().await;
    page().header("authorization", "Digest wrong").send().await;
    let save = || gate.client().post(site.url("/save"));
    assert_eq!(signed(save()).send().await.text(), "done");

    site.answers("/save", 401, &[("www-authenticate", "Bearer")], b"");
    assert_eq!(save().header("x-api-key", "old").send().await.status, 401);
    save().send().await.assert_stopped(423, "paused");
    assert_eq!(site.received().len(), 4);
}
