//! Tasks: their passwords, and pausing and cancelling them.

use serde_json::json;

use crate::repeated_requests::{RULES, hold_of};
use crate::support::{Answer, Client, Gate, Origin, Signal, postgres, raw, run};

pub(crate) async fn gate_for_tasks() -> Gate {
    Gate::with()
        .rules(RULES)
        .args(&["--require-task"])
        .start()
        .await
}

async fn password(gate: &Gate, task: &str) -> String {
    gate.cli(&["task", "add", task]).await.ok().trim().into()
}

pub(crate) async fn client_of(gate: &Gate, task: &str) -> Client {
    gate.client()
        .with_credentials(task, &password(gate, task).await)
}

async fn save(client: &Client, site: &Origin) -> Answer {
    client.post(site.url("/save")).send().await
}

#[tokio::test]
async fn only_a_tasks_latest_password_opens_the_proxy() {
    let site = Origin::plain().await;
    let gate = gate_for_tasks().await;
    let old = password(&gate, "北区").await;
    let new = password(&gate, "北区").await;
    let named = |task, password| gate.client().with_credentials(task, password);
    for stranger in [
        gate.client(),
        named("北区", &old),
        named("北区", ""),
        named("other", &new),
        named("*", ""),
    ] {
        let answer = stranger.get(site.url("/")).send().await;
        assert_eq!(answer.status, 407);
        assert!(
            answer
                .header("proxy-authenticate")
                .unwrap()
                .starts_with("Basic")
        );
    }
    let connect = format!(
        "CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n\r\n",
        site.authority()
    );
    assert_eq!(
        raw::status_of(&mut gate.client().dial().await, connect).await,
        Some(407)
    );

    save(&named("北区", &new), &site).await.assert_passed();
    assert_eq!(site.only_request().header("proxy-authorization"), None);
    gate.logged(json!({ "task": "北区", "url": site.url("/save") }))
        .await;
    assert!(!json!(gate.log().await).to_string().contains(&new));
}

#[tokio::test]
async fn a_name_that_no_task_can_have_is_bad_input() {
    let gate = Gate::start().await;
    for name in ["*", "?", "", "a:b", "two words", &"x".repeat(65)] {
        for command in [
            &["task", "add", name][..],
            &["pause", name],
            &["cancel", name],
        ] {
            let output = gate.cli(command).await;
            assert!(
                output.code == 2 && output.stderr.contains("a task's name"),
                "{output:?}"
            );
        }
    }
    assert_eq!(gate.cli(&["cancel"]).await.code, 2);
    assert_eq!(
        gate.cli(&["task", "list", "--json"]).await.json(),
        json!([])
    );
}

#[tokio::test]
async fn a_pause_stops_writes_whatever_the_client_calls_itself_and_lets_support_pass() {
    let site = Origin::tls().await;
    let gate = Gate::with().rules(RULES).start().await;
    let renamed = client_of(&gate, "other").await;
    gate.cli(&["pause", "default", "--reason", "Lunch"])
        .await
        .ok();
    for (client, path) in [
        (&gate.client(), "/save"),
        (&renamed, "/save"),
        (&renamed, "/act/pay"),
    ] {
        let answer = client
            .post(site.url(path))
            .header("writegate-task", "other")
            .send()
            .await;
        answer.assert_stopped(423, "paused");
        assert!(answer.text().contains("Lunch"), "{answer:?}");
    }
    renamed
        .post(site.url("/refresh"))
        .send()
        .await
        .assert_passed();
    renamed.get(site.url("/")).send().await.assert_passed();
    gate.cli(&["resume", "default"]).await.ok();
    save(&renamed, &site).await.assert_passed();
    assert_eq!(site.requests(), ["POST /refresh", "GET /", "POST /save"]);
}

#[tokio::test]
async fn a_tunnel_keeps_its_task_whatever_is_said_inside_it() {
    let site = Origin::tls().await;
    let gate = gate_for_tasks().await;
    let paused = client_of(&gate, "paused").await;
    let free = password(&gate, "free").await;
    let mut tunnel = paused.connect(&site.url("/")).await;
    gate.cli(&["pause", "paused"]).await.ok();
    let free = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, format!("free:{free}"));
    let call = paused
        .post(site.url("/save"))
        .header("proxy-authorization", &format!("Basic {free}"));
    call.send_on(&mut tunnel)
        .await
        .assert_stopped(423, "paused");
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn tasks_share_neither_holds_nor_their_fate() {
    let site = Origin::tls().await;
    let gate = gate_for_tasks().await;
    let north = client_of(&gate, "north").await;
    let south = client_of(&gate, "south").await;
    let waiting = north.post(site.url("/act/pay")).start();
    let first = gate.hold().await;
    save(&south, &site).await.assert_passed();
    let second = hold_of(south.post(site.url("/act/pay"))).await;
    assert_ne!(first, second);

    gate.cli(&["cancel", "north"]).await.ok();
    waiting.answer().await.assert_stopped(403, "cancelled");
    assert_eq!(gate.cli(&["approve", &first]).await.code, 1);
    assert_eq!(gate.hold().await, second);
    assert_eq!(gate.cli(&["resume", "north"]).await.code, 1);
    gate.cli(&["resume"]).await.ok();
    save(&north, &site).await.assert_stopped(403, "cancelled");
    gate.cli(&["task", "reopen", "north"]).await.ok();
    save(&north, &site).await.assert_passed();

    gate.cli(&["cancel", "--all"]).await.ok();
    assert!(gate.pending().await.is_empty());
    save(&south, &site).await.assert_stopped(403, "cancelled");
    assert_eq!(site.requests(), ["POST /save"; 2]);
}

#[tokio::test]
async fn pausing_all_reaches_every_gate_and_tasks_that_come_later() {
    let site = Origin::plain().await;
    let gate = gate_for_tasks().await;
    let second = gate.again().start().await;
    let early = client_of(&gate, "early").await;
    gate.cli(&["pause"]).await.ok();
    let late = client_of(&second, "late").await;
    save(&early, &site).await.assert_stopped(423, "paused");
    save(&late, &site).await.assert_stopped(423, "paused");
    gate.cli(&["resume", "late"]).await.ok();
    save(&late, &site).await.assert_passed();
    save(&early, &site).await.assert_stopped(423, "paused");
    gate.cli(&["resume"]).await.ok();
    save(&early, &site).await.assert_passed();
    assert_eq!(site.requests().len(), 2);
}

#[tokio::test]
async fn a_hold_on_one_gate_stops_its_tasks_writes_on_another() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    let second = gate.again().start().await;
    hold_of(gate.client().post(site.url("/act/pay"))).await;
    save(&second.client(), &site)
        .await
        .assert_stopped(423, "pending");
    gate.stop(Signal::KILL).await;
    save(&second.client(), &site).await.assert_passed();
    assert_eq!(site.requests(), ["POST /save"]);
}

#[tokio::test]
async fn a_person_can_still_approve_a_hold_of_a_paused_task() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    let pay = gate.client().post(site.url("/act/pay")).start();
    let hold = gate.hold().await;
    gate.cli(&["pause"]).await.ok();
    gate.approve(&hold).await;
    pay.answer().await.assert_passed();
    assert_eq!(site.requests(), ["POST /act/pay"]);
}

#[tokio::test]
async fn when_cancel_races_approval_the_site_the_client_and_the_card_agree() {
    let site = Origin::plain().await;
    let gate = Gate::with().rules(RULES).start().await;
    let mut sent = Vec::new();
    // The first two rounds force each outcome, so both are checked on any machine.
    for round in 0..8 {
        let path = format!("/act/pay?round={round}");
        let pay = gate.client().post(site.url(&path)).start();
        let hold = gate.hold().await;
        let cancel = async {
            match round {
                0 => {}
                1 => gate.hold_becomes(&hold, "sent").await,
                _ => tokio::time::sleep(std::time::Duration::from_millis((round - 2) * 15)).await,
            }
            gate.cli(&["cancel", "default"]).await.ok()
        };
        let approve = async {
            if round == 0 {
                gate.hold_becomes(&hold, "cancelled").await;
            }
            gate.cli(&["approve", &hold]).await
        };
        let (_, approval) = tokio::join!(cancel, approve);
        let answer = pay.answer().await;
        let was_sent = answer.status == 200;
        if round < 2 {
            assert_eq!(was_sent, round == 1, "{answer:?}");
            assert_eq!(approval.code, if was_sent { 0 } else { 1 }, "{approval:?}");
        }
        if was_sent {
            approval.ok();
            answer.assert_passed();
            assert_eq!(answer.text(), format!("POST {path}"));
            sent.push(format!("POST {path}"));
            gate.hold_becomes(&hold, "sent").await;
            assert_eq!(gate.show(&hold).await["status"], 200);
            let entry = json!({"hold": hold, "decision": "approved", "outcome": "sent"});
            gate.logged(entry).await;
        } else {
            // An approval can succeed and still be cancelled before its request leaves.
            let was_too_late = approval.code == 1 && approval.stderr.contains("is cancelled");
            assert!(was_too_late || approval.code == 0, "{approval:?}");
            answer.assert_stopped(403, "cancelled");
            assert_eq!(answer.json()["hold"], hold);
            gate.hold_becomes(&hold, "cancelled").await;
            assert!(gate.show(&hold).await["status"].is_null());
            let entry = json!({"hold": hold, "decision": "cancelled", "outcome": "not_sent"});
            gate.logged(entry).await;
        }
        let later_write = save(&gate.client(), &site).await;
        later_write.assert_stopped(403, "cancelled");
        assert_eq!(site.requests(), sent);
        gate.cli(&["task", "reopen", "default"]).await.ok();
    }
}

#[tokio::test]
async fn listening_beyond_loopback_needs_passwords() {
    // An address kept for documentation, which no machine has, so it could not be bound anyway.
    let gate = Gate::with().args(&["--listen", "192.0.2.1:0"]);
    let output = run(&mut gate.command()).await;
    assert!(
        output.code == 2 && output.stderr.contains("--require-task"),
        "{output:?}"
    );
}

#[tokio::test]
async fn a_task_reopened_while_all_are_paused_stays_paused() {
    let site = Origin::plain().await;
    let gate = gate_for_tasks().await;
    let client = client_of(&gate, "north").await;
    gate.cli(&["cancel", "north"]).await.ok();
    gate.cli(&["pause"]).await.ok();
    gate.cli(&["task", "reopen", "north"]).await.ok();
    save(&client, &site).await.assert_stopped(423, "paused");
    assert_eq!(site.connections(), 0);
    gate.cli(&["resume"]).await.ok();
    save(&client, &site).await.assert_passed();
}

#[tokio::test]
async fn a_secret_in_a_reason_or_a_note_stays_off_the_disk() {
    let site = Origin::plain().await;
    let gate = gate_for_tasks().await;
    let client = client_of(&gate, "north").await;
    let words = "Do not send password=hunter2secret again";
    let pay = client.post(site.url("/act/pay")).start();
    let hold = gate.hold().await;
    let denied = gate.cli(&["deny", &hold, "--reason", words]).await;
    assert!(
        denied
            .stderr
            .contains("as: Do not send password=[redacted]")
    );
    let told = pay.answer().await;
    assert!(
        told.text()
            .contains("Do not send password=[redacted] again")
    );
    for route in ["notes", "help"] {
        let call = client.post(format!("http://writegate.internal/{route}"));
        assert_eq!(call.json(json!({ "text": words })).send().await.status, 200);
    }
    for order in [&["pause"][..], &["cancel", "north"]] {
        gate.cli(&[order, &["--reason", words]].concat()).await.ok();
    }
    for name in ["ledger.db", "ledger.db-wal"] {
        let bytes = std::fs::read(gate.state().join(name)).unwrap();
        assert!(
            !String::from_utf8_lossy(&bytes).contains("hunter2"),
            "{name}"
        );
    }
}

async fn own_stops_outlast_the_pause_of_all(gate: Gate) {
    let site = Origin::plain().await;
    let api = gate.api();
    let before = client_of(&gate, "before").await;
    let during = client_of(&gate, "during").await;
    let calling = client_of(&gate, "calling").await;
    let plain = client_of(&gate, "plain").await;
    api.post("/api/tasks/before/pause", json!({})).await;
    api.post("/api/pause", json!({})).await;
    api.post("/api/tasks/during/pause", json!({})).await;
    let help = calling.post("http://writegate.internal/help");
    help.json(json!({ "text": "A CAPTCHA" })).send().await;
    let late = client_of(&gate, "late").await;
    api.post("/api/pause", json!({})).await;

    api.post("/api/resume", json!({ "keep_own_stops": true }))
        .await;
    for stopped in [&before, &during, &calling] {
        assert_ne!(save(stopped, &site).await.status, 200);
    }
    assert_eq!(site.connections(), 0);
    for resumed in [&plain, &late] {
        save(resumed, &site).await.assert_passed();
    }
    api.post("/api/resume", json!({})).await;
    save(&before, &site).await.assert_passed();
    assert_eq!(site.requests(), ["POST /save"; 3]);

    let timeline = api.get("/api/tasks/plain?limit=1").await;
    let totals = json!({ "notes": 2, "holds": 0, "requests": 1, "exact": true });
    assert_eq!(timeline["totals"], totals);
    assert_eq!(timeline["notes"].as_array().unwrap().len(), 1);
    assert_eq!(timeline["known"], true);
    assert_eq!(api.get("/api/tasks/plian").await["known"], false);
}

#[tokio::test]
async fn resuming_all_can_leave_a_task_that_has_a_stop_of_its_own() {
    own_stops_outlast_the_pause_of_all(gate_for_tasks().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn resuming_all_can_leave_a_task_stopped_on_postgresql() {
    let server = postgres::Server::start().await;
    let gate = Gate::with().rules(RULES).store(&server.url());
    own_stops_outlast_the_pause_of_all(gate.args(&["--require-task"]).start().await).await;
}
