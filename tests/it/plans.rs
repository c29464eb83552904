//! A plan's steps tighten the rules, and the report says how far it came.

use serde_json::{Value, json};

use crate::support::{Answer, Gate, Origin};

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
    assert_eq!(results, ["done", "done", "done_after_approval"]);
    assert_eq!(
        (
            &report["completed_steps"],
            &report["total_steps"],
            &report["verdict"]["ok"]
        ),
        (&json!(3), &json!(3), &json!(true))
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
    let (site, gate) = (
        Origin::plain().await,
        Gate::with()
            .args(&["--plan", plan.path().to_str().unwrap()])
            .start()
            .await,
    );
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
                && text.contains("the wire does not show that"),
            "{text}"
        );
        assert!(!text.contains("s3cr3t") && !text.contains('\u{1b}'));
    }
}

#[tokio::test]
async fn an_agents_plan_only_tightens() {
    let (site, gate) = (Origin::plain().await, Gate::start().await);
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
