//! Pauses, reveals and taught rules are signed entries, whichever way they were made.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Api, Gate, Origin, Process, Signal, postgres, run, writegate};
use crate::verify::{failed, states, verify};

async fn actions(gate: &Gate) -> Vec<Value> {
    let mut entries = gate.cli(&["log", "--all", "--json"]).await.json_lines();
    entries.retain(|entry| entry["kind"] == "action");
    entries
}

/// Who made each change, what it was, and to which task.
async fn changes(gate: &Gate) -> Vec<String> {
    let describe = |action: &Value| {
        let by = action["by"].as_str().unwrap_or("nobody");
        let by = by.split(':').next().unwrap();
        let change = action["change"].as_str().unwrap();
        format!("{by} {change} {}", action["task"].as_str().unwrap_or("all"))
    };
    actions(gate).await.iter().map(describe).collect()
}

async fn console_alone(gate: &Gate) -> (Process, Api) {
    let console =
        Process::spawn(writegate(&gate.state()).args(["console", "--admin", "127.0.0.1:0"]));
    let api = Api {
        address: console.banner_address("console").await,
        ..gate.api()
    };
    (console, api)
}

async fn save(gate: &Gate, site: &Origin) -> u16 {
    gate.client().post(site.url("/save")).send().await.status
}

fn lesson() -> Value {
    json!({ "host": "cms.example", "method": "POST", "path": "/star", "tier": "write" })
}

#[tokio::test]
async fn each_change_of_a_task_is_recorded_with_who_made_it() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let token = gate.cli(&["approver", "add", "ana"]).await.ok();
    let ana = gate.api().with_token(&token);
    let reason = "wait, password=hunter2";
    gate.cli(&["pause", "default", "--reason", reason])
        .await
        .ok();
    assert_eq!(save(&gate, &site).await, 423);
    // Neither of these changes anything.
    gate.cli(&["pause", "default"]).await.ok();
    assert_eq!(gate.cli(&["task", "reopen", "default"]).await.code, 1);
    ana.post("/api/tasks/default/resume", json!({})).await;
    let help = gate.client().post("http://writegate.internal/help");
    help.json(json!({ "text": "A CAPTCHA" })).send().await;
    ana.post("/api/resume", json!({})).await;
    let publish = gate.client().post(site.url("/publish")).start();
    let hold = gate.hold().await;
    let digest = json!({ "digest": gate.show(&hold).await["digest"] });
    ana.post(&format!("/api/holds/{hold}/cancel-task"), digest)
        .await;
    publish.answer().await;

    gate.stop(Signal::TERM).await;
    gate.cli(&["task", "reopen", "default"]).await.ok();
    let (_console, alone) = console_alone(&gate).await;
    alone.post("/api/pause", json!({})).await;

    let expected = [
        "cli pause default",
        "ana resume default",
        "nobody call_person default",
        "ana resume default",
        "ana resume all",
        "ana cancel default",
        "cli reopen default",
        "owner pause default",
        "owner pause all",
    ];
    assert_eq!(changes(&gate).await, expected);
    let bundle = gate.cli(&["export"]).await.ok();
    assert!(bundle.contains("wait, password=") && !bundle.contains("hunter2"));
    let found = verify(&gate, &[]).await;
    assert_eq!(found["ok"], true, "{found:#}");
    assert_eq!(found["actions"], expected.len());
    assert!(site.received().is_empty());
}

#[tokio::test]
async fn reveals_and_taught_rules_are_recorded_and_travel_in_a_bundle() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let (_console, api) = console_alone(&gate).await;
    let publish = gate.client().post(site.url("/publish"));
    let _publish = publish.form("password=hunter2").start();
    let hold = gate.hold().await;
    let wanted = json!({ "place": "field", "operation": 0, "name": "password" });
    let revealed = api.post(&format!("/api/holds/{hold}/reveal"), wanted).await;
    assert_eq!(revealed.json()["values"][0], "hunter2");
    let rule = api.post("/api/taught", lesson()).await.json()["rule"].take();
    gate.stop(Signal::TERM).await;
    let path = format!("/api/taught/{}", rule.as_str().unwrap());
    assert_eq!(api.send("DELETE", &path, &[], "").await.status, 200);
    assert_eq!(api.send("DELETE", &path, &[], "").await.status, 404);

    let recorded = actions(&gate).await;
    let events: Vec<_> = recorded.iter().map(|action| &action["event"]).collect();
    assert_eq!(events, ["reveal", "teach", "unteach"]);
    assert!(recorded.iter().all(|action| action["by"] == "owner"));
    assert_eq!(recorded[0]["hold"], hold);
    assert_eq!(recorded[0]["part"], "the field password");
    assert_eq!(recorded[1]["taught"]["id"], rule);
    assert_eq!(recorded[1]["taught"]["path"], "/star");
    assert_eq!(recorded[1]["taught"], recorded[2]["taught"]);

    let bundle = gate.state().join("bundle").display().to_string();
    gate.cli(&["export", &bundle]).await.ok();
    let text = fs::read_to_string(&bundle).unwrap();
    assert!(!text.contains("hunter2"));
    assert_eq!(verify(&gate, &["--bundle", &bundle]).await["actions"], 3);
    let copy = format!("sqlite:{}/copy.db", gate.state().display());
    gate.cli(&["import", &bundle, "--store", &copy]).await.ok();
    assert_eq!(
        verify(&gate, &["--store", &copy]).await,
        verify(&gate, &[]).await
    );
    fs::write(&bundle, text.replace("/star", "/like")).unwrap();
    assert_eq!(
        failed(&verify(&gate, &["--bundle", &bundle]).await)[0],
        "chain"
    );
}

#[tokio::test]
async fn an_action_that_is_edited_or_removed_is_found() {
    let action = r#"body LIKE '%"kind":"action"%'"#;
    let remove_run = "DELETE FROM entries WHERE run IN (SELECT id FROM runs WHERE listen = '')";
    for (statements, reason) in [
        (
            vec![format!(
                "UPDATE entries SET body = replace(body, 'cli:', 'ana:') WHERE {action}"
            )],
            "it was changed",
        ),
        (
            vec![format!("UPDATE entries SET task = 'other' WHERE {action}")],
            "columns",
        ),
        (
            vec![format!("DELETE FROM entries WHERE {action}")],
            "removed",
        ),
        (
            vec![
                remove_run.into(),
                "DELETE FROM runs WHERE listen = ''".into(),
            ],
            "what a person did before it, is missing",
        ),
    ] {
        let gate = Gate::start().await;
        gate.cli(&["pause", "default"]).await.ok();
        gate.stop(Signal::TERM).await;
        assert_eq!(failed(&verify(&gate, &[]).await), ["traffic"]);
        for statement in statements {
            gate.sql(&statement);
        }
        let failure = verify(&gate, &[]).await["checks"][0]["failure"].to_string();
        assert!(failure.contains(reason), "{reason}: {failure}");
    }
}

/// Makes the store refuse each new row of `table` whose `column` contains `text`.
pub(super) fn refuse_rows(gate: &Gate, table: &str, column: &str, text: &str) {
    let check = format!("{column} LIKE '%{text}%'");
    gate.sql(&match postgres::store_for(&gate.state()) {
        Some(_) => format!("ALTER TABLE {table} ADD CHECK (NOT {check}) NOT VALID"),
        None => format!(
            "CREATE TRIGGER refuse_{table} BEFORE INSERT ON {table} WHEN NEW.{check} \
             BEGIN SELECT raise(ABORT, 'refused'); END"
        ),
    });
}

#[tokio::test]
async fn what_cannot_be_recorded_is_not_done() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    refuse_rows(&gate, "entries", "body", r#""kind":"action""#);
    assert_eq!(gate.cli(&["pause"]).await.code, 2);
    assert_eq!(save(&gate, &site).await, 200);
    assert!(gate.api().post("/api/taught", lesson()).await.status >= 500);
    assert_eq!(gate.api().get("/api/taught").await, json!([]));

    let publish = gate.client().post(site.url("/publish"));
    let _publish = publish.form("password=hunter2").start();
    let reveal = format!("/api/holds/{}/reveal", gate.hold().await);
    let answer = gate.api().post(&reveal, json!({ "place": "body" })).await;
    assert!(answer.status >= 500 && !answer.text().contains("hunter2"));
    assert_eq!(verify(&gate, &[]).await["ok"], true);
}

#[tokio::test]
async fn actions_are_not_taken_for_requests_or_gates_and_can_be_pruned() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    save(&gate, &site).await;
    gate.logged(json!({ "outcome": "sent" })).await;
    let views = async || {
        let mut views = Vec::new();
        for format in ["text", "logfmt", "json", "csv", "har"] {
            views.push(gate.cli(&["log", "--format", format]).await.ok());
        }
        views.push(gate.cli(&["report", "default"]).await.ok());
        views.push(gate.cli(&["log", "--all", "--format", "har"]).await.ok());
        for path in ["/api/entries", "/api/gates", "/api/blocked"] {
            views.push(gate.api().get(path).await.to_string());
        }
        let mut found = verify(&gate, &["--expect", "no-irreversible"]).await;
        found["entries"].take();
        found["actions"].take();
        found["runs"] = json!(states(&found));
        views.push(found.to_string());
        views
    };
    let before = views().await;
    gate.cli(&["pause", "--reason", "lunch"]).await.ok();
    gate.cli(&["resume"]).await.ok();
    assert_eq!(views().await, before);
    for format in ["text", "logfmt", "csv"] {
        let args = ["log", "--all", "--task", "default", "--format", format];
        let log = gate.cli(&args).await.ok();
        assert!(log.contains("paused task default: lunch"), "{log}");
    }

    gate.cli(&["prune", "--before", "0s"]).await.ok();
    assert!(actions(&gate).await.is_empty());
    assert_eq!(verify(&gate, &[]).await["checks"][0]["ok"], true);
}

#[tokio::test]
async fn actions_made_at_once_keep_the_runs_in_order() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let api = gate.api();
    let paths: Vec<_> = (0..12).map(|n| format!("/api/tasks/t{n}/pause")).collect();
    let pauses = paths.iter().map(|path| api.post(path, json!({})));
    let (answers, _second, _) = tokio::join!(
        futures_util::future::join_all(pauses),
        gate.again().start(),
        save(&gate, &site)
    );
    assert!(answers.iter().all(|answer| answer.status == 200));
    let found = verify(&gate, &[]).await;
    assert_eq!(found["ok"], true, "{found:#}");
    assert_eq!(found["actions"], 12);
}

#[tokio::test]
async fn a_pause_from_another_state_folder_is_unproven_but_stops_neither_verify_nor_prune() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    assert_eq!(save(&gate, &site).await, 200);
    let laptop = tempfile::tempdir().unwrap();
    let store = format!("sqlite:{}", gate.state().join("ledger.db").display());
    let pause = ["pause", "default", "--store", &store];
    run(writegate(laptop.path()).args(pause)).await.ok();
    save(&gate, &site).await;
    assert_eq!(site.requests(), ["POST /save"]);
    gate.stop(Signal::TERM).await;

    let key = fs::read_to_string(laptop.path().join("ledger.pub")).unwrap();
    let key = key.trim();
    let found = verify(&gate, &[]).await;
    assert_eq!(found["ok"], true, "{found:#}");
    assert_eq!(states(&found), ["closed"]);
    assert_eq!(found["untrusted_keys"], json!([key]));
    assert!(gate.cli(&["verify"]).await.ok().contains(key));
    // A gate's own run still needs a trusted key.
    assert!(failed(&verify(&gate, &["--key", key]).await).contains(&"chain"));

    gate.cli(&["prune", "--before", "0s"]).await.ok();
    let pruned = verify(&gate, &[]).await;
    assert!(!failed(&pruned).contains(&"chain"), "{pruned:#}");
    assert_eq!(pruned["actions"], 0);
}

#[tokio::test]
async fn a_ledger_of_format_1_takes_actions_and_still_verifies() {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
    let state = tempfile::tempdir().unwrap();
    let file = state.path().join("ledger.db");
    fs::copy(format!("{fixtures}/ledger.db"), &file).unwrap();
    let cli = async |args: &[&str]| run(writegate(state.path()).args(args)).await;
    let pause = cli(&["pause", "default"]).await;
    assert!(pause.stderr.contains("new to the store"), "{pause:?}");

    let old = format!("{fixtures}/ledger.pub");
    let own = state.path().join("ledger.pub").display().to_string();
    let found = cli(&["verify", "--json", "--key", &old, "--key", &own])
        .await
        .json();
    assert_eq!(states(&found), ["closed", "crashed", "closed"]);
    assert_eq!(found["actions"], 1);
    let database = rusqlite::Connection::open(file).unwrap();
    let version = database.pragma_query_value(None, "user_version", |row| row.get(0));
    assert_eq!(version, Ok(3));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_postgresql_store_of_the_first_version_is_migrated() {
    let server = postgres::Server::start().await;
    let gate = Gate::with().store(&server.url()).start().await;
    gate.stop(Signal::TERM).await;
    server.sql("DROP TABLE taught; ALTER TABLE tasks DROP COLUMN paused_with_all");
    server.sql("UPDATE format SET version = 1");
    gate.cli(&["pause", "default"]).await.ok();
    assert_eq!(server.sql("SELECT version FROM format"), ["2"]);
    assert_eq!(failed(&verify(&gate, &[]).await), ["traffic"]);
}
