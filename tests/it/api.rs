//! All that the console does, as a program would do it.

use serde_json::{Value, json};

use crate::support::{Answer, Api, Gate, Origin, Process, Signal, writegate};

async fn choose(api: &Api, hold: &str, choice: &str, mut body: Value) -> Answer {
    let path = format!("/api/holds/{hold}");
    body["digest"] = api.get(&path).await["digest"].clone();
    api.post(&format!("{path}/{choice}"), body).await
}

#[tokio::test]
async fn an_approval_needs_the_digest_and_sends_once() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let publish = gate.client().post(site.url("/a/1/publish")).start();
    let hold = gate.hold().await;
    let api = gate.api();
    assert_eq!(api.get("/api/holds").await[0]["id"], hold);

    let approve = format!("/api/holds/{hold}/approve");
    let wrong = json!({ "digest": "00" });
    assert_eq!(api.post(&approve, json!({})).await.status, 400);
    assert_eq!(api.post(&approve, wrong.clone()).await.status, 409);
    assert_eq!(api.post("/api/holds/0/approve", wrong).await.status, 404);
    assert_eq!(site.connections(), 0);

    assert_eq!(choose(&api, &hold, "approve", json!({})).await.status, 200);
    publish.answer().await.assert_passed();
    for late in ["approve", "deny", "ask-screenshot", "cancel-task"] {
        assert_eq!(choose(&api, &hold, late, json!({})).await.status, 409);
    }
    assert_eq!(site.requests(), ["POST /a/1/publish"]);
}

#[tokio::test]
async fn a_denial_carries_its_reason_and_a_cancellation_ends_the_task() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let api = gate.api();
    for (choice, decision) in [("deny", "denied"), ("cancel-task", "cancelled")] {
        let delete = gate
            .client()
            .delete(site.url(&format!("/{choice}")))
            .start();
        choose(
            &api,
            &gate.hold().await,
            choice,
            json!({ "reason": "不是这篇" }),
        )
        .await;
        let answer = delete.answer().await;
        answer.assert_stopped(403, decision);
        assert!(answer.text().contains("不是这篇"), "{answer:?}");
    }
    let save = || gate.client().post(site.url("/save")).send();
    save().await.assert_stopped(403, "cancelled");
    assert_eq!(site.connections(), 0);

    let story = api.get("/api/tasks/default").await;
    assert_eq!(story["notes"][0]["by"], "owner");
    assert_eq!(story["holds"][1]["state"], "denied");
    assert_eq!(
        api.post("/api/tasks/default/resume", json!({}))
            .await
            .status,
        409
    );
    api.post("/api/tasks/default/reopen", json!({})).await;
    assert_eq!(
        api.post("/api/pause", json!({})).await.json()["all_paused"],
        true
    );
    save().await.assert_stopped(423, "paused");
    api.send("POST", "/api/resume", &[], "").await;
    save().await.assert_passed();
    assert_eq!(site.requests(), ["POST /save"]);
}

#[tokio::test]
async fn an_approver_can_see_a_screenshot_and_a_masked_field_before_deciding() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let call = gate.client().post(site.url("/grant"));
    let grant = call.form("password=hunter2").start();
    let hold = gate.hold().await;
    let api = gate.api();
    let asked = choose(&api, &hold, "ask-screenshot", json!({})).await;
    assert_eq!(asked.json()["notes"][0]["kind"], "screenshot_asked");
    assert!(!asked.text().contains("hunter2"));

    let png = &b"\x89PNG\r\n\x1a\n"[..];
    let upload = gate
        .client()
        .post(format!("http://writegate.internal/holds/{hold}/screenshot"));
    let uploaded = upload
        .header("content-type", "image/png")
        .body(png)
        .send()
        .await;
    assert!(uploaded.status < 300, "{uploaded:?}");
    let card = api.get(&format!("/api/holds/{hold}")).await;
    let image = format!("/api/notes/{}/image", card["notes"][1]["id"]);
    let image = api.send("GET", &image, &[], "").await;
    assert_eq!(
        (image.header("content-type"), &*image.body),
        (Some("image/png"), png)
    );

    let wanted = json!({ "place": "field", "operation": 0, "name": "password" });
    let revealed = api.post(&format!("/api/holds/{hold}/reveal"), wanted).await;
    assert_eq!(revealed.json(), json!({ "values": ["hunter2"] }));
    assert!(grant.is_waiting());
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn the_ledger_is_searched_newest_first() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    for path in ["/1/save", "/2/save", "/odd"] {
        gate.client().post(site.url(path)).send().await;
    }
    gate.logged(json!({ "decision": "blocked" })).await;
    let api = gate.api();
    let search =
        async |query: &str| api.get(&format!("/api/entries?{query}")).await["entries"].take();
    let newest = search("task=default&tier=write&host=&limit=1").await;
    assert_eq!(newest[0]["url"], site.url("/2/save"));
    let older = search(&format!("before={}&decision=passed", newest[0]["id"])).await;
    assert_eq!(older[0]["url"], site.url("/1/save"));
    let host = newest[0]["host"].as_str().unwrap().to_uppercase();
    let blocked = search(&format!("host={host}&decision=blocked")).await;
    assert_eq!(blocked[0]["url"], site.url("/odd"));
    assert_eq!(search("tier=write&decision=blocked").await, json!([]));

    for (query, name) in [
        ("tier=wirte", "tier"),
        ("limit=1001", "limit"),
        ("tsak=a", "tsak"),
    ] {
        let refused = api
            .send("GET", &format!("/api/entries?{query}"), &[], "")
            .await;
        assert_eq!(refused.status, 400);
        assert!(refused.json()["detail"].as_str().unwrap().contains(name));
    }
}

#[tokio::test]
async fn a_lone_console_streams_what_happens_on_a_gate() {
    let rules = "include = ['builtin:default']\n[gate]\ntimeout = '2s'";
    let site = Origin::tls().await;
    let gate = Gate::with().rules(rules).start().await;
    let console =
        Process::spawn(writegate(&gate.state()).args(["console", "--admin", "127.0.0.1:0"]));
    let address = console.banner_address("console").await;
    let api = Api {
        address,
        ..gate.api()
    };
    let mut events = api.events().await;
    events.until("holds", |holds| *holds == json!([])).await;
    events
        .until("tasks", |tasks| tasks["all_paused"] == false)
        .await;
    let gates = events.until("gates", |_| true).await;
    assert_eq!(gates[0]["listen"], gate.proxy);
    assert_eq!(gates[0]["last_request"], Value::Null);

    gate.client().get(site.url("/page")).send().await;
    events
        .until("entries", |entries| entries[0]["url"] == site.url("/page"))
        .await;
    let delete = gate.client().delete(site.url("/a/1")).start();
    events
        .until("holds", |holds| holds[0]["overdue"] == true)
        .await;
    drop(delete);
    events
        .until("holds", |holds| holds[0]["client_present"] == false)
        .await;
    gate.cli(&["pause"]).await.ok();
    events
        .until("tasks", |tasks| tasks["all_paused"] == true)
        .await;
    gate.stop(Signal::KILL).await;
    events.until("holds", |holds| *holds == json!([])).await;
    assert_eq!(api.get("/api/gates").await, json!([]));

    console.signal(Signal::TERM);
    assert!(console.exit().await.success());
}
