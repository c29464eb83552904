//! A plan's steps tighten the rules, and the report says how far it came.

mod reports;

use futures_util::SinkExt;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::support::{Answer, Gate, Origin, eventually};

const RELEASE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/plans/release.yaml"
);
const NAMING: &str = r#"
task = "release"
steps = [
  { id = "edit", risk = "write", requests = { paths = "/notes/*/save" } },
  { id = "ship", risk = "irreversible", requests = [{ paths = "/notes/*/save", fields = { channel = "stable" } }] },
  { id = "tidy", risk = "write", requests = { paths = "/board/update" } },
]
"#;

async fn planned() -> (Origin, Gate) {
    (
        Origin::plain().await,
        Gate::with().args(&["--plan", RELEASE]).start().await,
    )
}

async fn post(gate: &Gate, site: &Origin, path: &str) -> Answer {
    gate.client()
        .post(site.url(path))
        .form("title=a")
        .send()
        .await
}

async fn tell(gate: &Gate, path: &str, body: Value) -> Answer {
    gate.client()
        .post(format!("http://writegate.internal{path}"))
        .json(body)
        .send()
        .await
}

async fn report(gate: &Gate, task: &str) -> (Value, Vec<String>) {
    let report = gate.cli(&["report", task, "--json"]).await.json();
    let results = report["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["result"].as_str().unwrap().into())
        .collect();
    (report, results)
}

#[tokio::test]
async fn one_url_is_refused_passed_and_held_as_the_steps_go_by() {
    let (site, gate) = planned().await;
    gate.cli(&["step", "look"]).await.ok();
    gate.client()
        .get(site.url("/notes"))
        .navigation()
        .send()
        .await
        .assert_passed();
    post(&gate, &site, "/notes/1/save")
        .await
        .assert_stopped(403, "blocked");
    gate.cli(&["step", "edit"]).await.ok();
    post(&gate, &site, "/notes/1/save").await.assert_passed();
    post(&gate, &site, "/frobnicate")
        .await
        .assert_stopped(403, "blocked");
    gate.cli(&["step", "ship"]).await.ok();
    let held = gate
        .client()
        .post(site.url("/notes/1/save"))
        .form("title=b")
        .start();
    let hold = gate.hold().await;
    assert_eq!(site.requests(), ["GET /notes", "POST /notes/1/save"]);

    let card = gate.show(&hold).await;
    let time = |name: &str| {
        card[name]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    assert_eq!(time("due").duration_since(time("created")).as_hours(), 2);
    assert!(
        card["source"].as_str().unwrap().starts_with("plan:")
            && card["step"] == "ship"
            && card["task"] == "release"
    );
    gate.approve(&hold).await;
    held.answer().await.assert_passed();
    assert_eq!(gate.cli(&["step", "edit"]).await.code, 1);
    assert_eq!(gate.cli(&["step", "nonesuch"]).await.code, 2);
    assert_eq!(site.received().len(), 3);

    let (report, results) = report(&gate, "release").await;
    // The blocked request may have been what `edit` was for, and nothing shows that a save shipped.
    assert_eq!(results, ["done", "cannot_tell", "cannot_tell"]);
    assert_eq!(
        (
            &report["completed_steps"],
            &report["total_steps"],
            &report["verdict"]["ok"]
        ),
        (&json!(1), &json!(3), &json!(true))
    );
    assert_eq!(report["outside_plan"].as_array().unwrap().len(), 2);
    assert_eq!(report["url_before"], site.url("/notes"));
    gate.cli(&["verify", "--expect", "held=ship"]).await.ok();
}

#[tokio::test]
async fn a_label_never_lowers_a_rule_and_an_operators_step_holds_what_no_rule_names() {
    let (site, gate) = planned().await;
    gate.cli(&["step", "edit"]).await.ok();
    let _publish = gate.client().post(site.url("/notes/1/publish")).start();
    gate.deny(&gate.hold().await).await;
    gate.cli(&["step", "ship"]).await.ok();
    let _unnamed = gate.client().post(site.url("/frobnicate")).start();
    gate.hold().await;
    gate.cli(&["cancel", "release"]).await.ok();
    gate.logged(json!({"decision": "cancelled"})).await;

    assert!(site.received().is_empty());
    assert_eq!(
        report(&gate, "release").await.1,
        ["skipped", "denied", "cancelled"]
    );
}

#[tokio::test]
async fn steps_that_name_their_requests_need_no_announcement_and_do_not_come_back() {
    let plan = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    std::fs::write(&plan, NAMING).unwrap();
    let site = Origin::plain().await;
    let gate = Gate::with()
        .args(&["--plan", plan.path().to_str().unwrap()])
        .start()
        .await;
    post(&gate, &site, "/notes/1/save").await.assert_passed();
    let held = gate
        .client()
        .post(site.url("/NOTES/1/save"))
        .form("channel=Stable")
        .start();
    gate.approve(&gate.hold().await).await;
    held.answer().await.assert_passed();
    post(&gate, &site, "/board/update").await.assert_passed();
    post(&gate, &site, "/notes/1/save")
        .await
        .assert_stopped(403, "blocked");

    assert_eq!(
        site.requests(),
        [
            "POST /notes/1/save",
            "POST /NOTES/1/save",
            "POST /board/update"
        ]
    );
    assert_eq!(
        report(&gate, "release").await.1,
        ["done", "done_after_approval", "done"]
    );
}

#[tokio::test]
async fn a_failed_expect_pauses_writes_and_no_claim_completes_an_irreversible_step() {
    let (site, gate) = planned().await;
    gate.cli(&["step", "edit"]).await.ok();
    gate.cli(&[
        "step",
        "edit",
        "--fail",
        "--text",
        "<b>|oops\u{1b}",
        "--url",
        "https://a.test/?token=s3cr3t",
    ])
    .await
    .ok();
    post(&gate, &site, "/notes/1/save")
        .await
        .assert_stopped(423, "paused");
    gate.cli(&["resume", "release"]).await.ok();
    gate.cli(&["step", "ship", "--pass"]).await.ok();

    assert!(site.received().is_empty());
    let (report, results) = report(&gate, "release").await;
    assert_eq!(
        (&report["completed_steps"], &*results[1]),
        (&json!(0), "failed")
    );
    for (format, escaped) in [
        ("text", r"<b>|oops\u{1b}"),
        ("markdown", r"\<b\>\|oops"),
        ("html", "&#60;b&#62;|oops"),
    ] {
        let text = gate
            .cli(&["report", "release", "--format", format])
            .await
            .ok();
        assert!(
            text.contains(escaped)
                && text.contains("0 of 3")
                && text.contains("but the wire shows no write"),
            "{text}"
        );
        assert!(!text.contains("s3cr3t") && !text.contains('\u{1b}'));
    }
}

#[tokio::test]
async fn an_agents_plan_only_tightens() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let plan = |risk: &str| json!({"steps": [{"id": "go", "risk": risk, "requests": {"paths": "/**"}}], "gate": {"timeout": "1ms", "on_timeout": "abort"}});
    assert_eq!(tell(&gate, "/plan", plan("irreversible")).await.status, 200);
    post(&gate, &site, "/frobnicate")
        .await
        .assert_stopped(403, "blocked");
    let _save = gate.client().post(site.url("/save")).start();
    let hold = gate.hold().await;
    assert_eq!(tell(&gate, "/plan", plan("write")).await.status, 409);
    gate.deny(&hold).await;
    assert_eq!(tell(&gate, "/plan", plan("write")).await.status, 409);

    tell(&gate, "/steps/go/result", json!({"passed": true})).await;
    gate.cli(&["pause"]).await.ok();
    assert_eq!(tell(&gate, "/plan", plan("write")).await.status, 409);
    gate.cli(&["resume"]).await.ok();
    assert_eq!(tell(&gate, "/plan", plan("write")).await.status, 200);
    post(&gate, &site, "/frobnicate")
        .await
        .assert_stopped(403, "blocked");
    assert!(site.received().is_empty());

    let (_, operators) = planned().await;
    assert_eq!(tell(&operators, "/plan", plan("write")).await.status, 409);
}

#[tokio::test]
async fn plan_prints_the_steps_and_names_the_line_of_a_mistake() {
    let gate = Gate::start().await;
    let printed = gate.cli(&["plan", RELEASE]).await.ok();
    let steps: Vec<_> = printed
        .lines()
        .skip(1)
        .map(|line| {
            line.split_whitespace()
                .take(3)
                .collect::<Vec<_>>()
                .join(" ")
        })
        .collect();
    assert_eq!(
        steps,
        ["1. look automatic", "2. edit automatic", "3. ship confirm"]
    );

    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    for (right, wrong, line) in [
        ("risk: write", "risk: wirte", 12),
        ("id: edit", "id: look", 8),
        ("step_id: ship", "step_id: sail", 20),
        ("on_timeout: hold", "on_timeout: auto_pass", 23),
    ] {
        std::fs::write(
            &file,
            std::fs::read_to_string(RELEASE)
                .unwrap()
                .replace(right, wrong),
        )
        .unwrap();
        let output = gate.cli(&["plan", file.path().to_str().unwrap()]).await;
        assert!(
            output.code == 2 && output.stderr.contains(&format!(".yaml:{line}:")),
            "{}",
            output.stderr
        );
    }
}

async fn with_plan(toml: &str, rules: &str) -> (Origin, Gate) {
    let plan = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    std::fs::write(&plan, toml).unwrap();
    let gate = Gate::with().rules(&format!("include = ['builtin:default']\n{rules}"));
    let gate = gate
        .args(&["--plan", plan.path().to_str().unwrap()])
        .start();
    (Origin::plain().await, gate.await)
}

#[tokio::test]
async fn steps_name_reads_too_and_hold_a_link_only_if_they_list_get() {
    let plan = r#"
        task = "mail"
        steps = [
          { id = "look", risk = "read_only", requests = { paths = "/notes" } },
          { id = "mail", risk = "irreversible", requests = [{ paths = "/form" }, { methods = "GET", paths = "/go" }] },
        ]"#;
    let (site, gate) = with_plan(plan, "").await;
    for path in ["/notes", "/form"] {
        gate.client()
            .get(site.url(path))
            .send()
            .await
            .assert_passed();
    }
    post(&gate, &site, "/save")
        .await
        .assert_stopped(403, "blocked");
    let held = gate.client().get(site.url("/go")).start();
    let hold = gate.hold().await;
    assert_eq!(site.requests(), ["GET /notes", "GET /form"]);
    gate.approve(&hold).await;
    held.answer().await.assert_passed();
    assert_eq!(site.received().len(), 3);
    assert_eq!(report(&gate, "mail").await.1[1], "done_after_approval");
    gate.cli(&["verify"]).await.ok();
}

#[tokio::test]
async fn a_batch_cannot_replay_an_earlier_step_and_a_refusal_ends_no_step() {
    let plan = r#"steps = [
      { id = "one", risk = "write", requests = { operations = "rpc:save1" } },
      { id = "two", risk = "write", requests = { operations = "rpc:save2" } },
      { id = "look", risk = "read_only", requests = { operations = "rpc:save3" } },
    ]"#;
    let (site, gate) = with_plan(
        plan,
        "rule = [{ id = 'rpc', tier = 'write', paths = '/rpc' }]",
    )
    .await;
    let call = |n: u8| json!({"jsonrpc": "2.0", "id": n, "method": format!("save{n}")});
    let send = |body| gate.client().post(site.url("/rpc")).json(body).send();
    send(call(1)).await.assert_passed();
    send(call(3)).await.assert_stopped(403, "blocked");
    send(call(2)).await.assert_passed();
    send(json!([call(2), call(1)]))
        .await
        .assert_stopped(403, "blocked");
    assert_eq!(site.received().len(), 2);
}

#[tokio::test]
async fn a_step_refuses_or_holds_the_messages_of_an_open_socket() {
    let plan =
        "steps = [{ id = 'look', risk = 'read_only' }, { id = 'ship', risk = 'irreversible' }]";
    let rules = "rule = [{ id = 'chat', tier = 'write', methods = 'WS', paths = '/chat' }]";
    let (site, gate) = with_plan(plan, rules).await;
    let (mut socket, _) = gate
        .client()
        .websocket(&site.url("/chat"), &[])
        .await
        .unwrap();
    gate.cli(&["step", "look"]).await.ok();
    socket.send(Message::text("early")).await.unwrap();
    gate.logged(json!({"decision": "blocked"})).await;
    gate.cli(&["step", "ship"]).await.ok();
    socket.send(Message::text("late")).await.unwrap();
    let hold = gate.hold().await;
    assert!(site.messages().is_empty());
    gate.approve(&hold).await;
    eventually("the message", async || site.messages().pop()).await;
    assert_eq!(site.messages(), [Message::text("late")]);
}

#[tokio::test]
async fn a_request_that_an_irreversible_step_does_not_name_cannot_pass_for_it() {
    let plan = "task = 'release'\n[[steps]]\nid = 'ship'\nrisk = 'irreversible'\ndescription = 'Ship it'\n\
        impact = 'Everyone sees it'\nrequests = { paths = '/notes/*/save' }";
    let (site, gate) = with_plan(plan, "").await;
    gate.cli(&["step", "ship"]).await.ok();
    for (path, is_named) in [
        ("/frobnicate", false),
        ("/board/update", false),
        ("/notes/1/save", true),
    ] {
        let held = gate.client().post(site.url(path)).form("title=a").start();
        let hold = gate.hold().await;
        let card = gate.show(&hold).await;
        assert_eq!(
            (card["summary"] == "Ship it", card["impact"].is_string()),
            (is_named, is_named)
        );
        gate.approve(&hold).await;
        held.answer().await.assert_passed();
        gate.logged(json!({"url": site.url(path), "outcome": "sent"}))
            .await;
        assert_eq!(
            report(&gate, "release").await.0["completed_steps"],
            u8::from(is_named)
        );
    }
    assert_eq!(
        report(&gate, "release").await.0["outside_plan"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[tokio::test]
async fn a_new_plan_hides_no_earlier_write_and_a_bare_claim_is_followed_up() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    post(&gate, &site, "/notes/1/save").await.assert_passed();
    let plan = json!({"steps": [{"id": "edit", "risk": "write"}]});
    assert_eq!(tell(&gate, "/plan", plan).await.status, 200);
    gate.cli(&["step", "edit", "--pass"]).await.ok();
    let (found, _) = report(&gate, "default").await;
    assert_eq!(found["earlier_writes"][0]["url"], site.url("/notes/1/save"));
    assert!(
        found["follow_up"][0]
            .as_str()
            .unwrap()
            .contains("shows no write")
    );
    assert!(
        gate.cli(&["report", "default"])
            .await
            .ok()
            .contains("/notes/1/save")
    );
}
