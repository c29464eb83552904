//! `http://writegate.internal/`

use serde_json::json;

use crate::repeated_requests::hold_of;
use crate::support::Origin;
use crate::tasks::{client_of, gate_for_tasks};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

fn at(path: &str) -> String {
    format!("http://writegate.internal{path}")
}

#[tokio::test]
async fn a_client_reads_and_adds_to_its_own_task_alone() {
    let site = Origin::plain().await;
    let gate = gate_for_tasks().await;
    let own = client_of(&gate, "own").await;
    let other = client_of(&gate, "other").await;
    let hold = hold_of(own.post(site.url("/act/pay"))).await;
    for client in [own.clone(), own.clone().tunnelled()] {
        let task = client.get(at("/")).send().await.json();
        assert_eq!(
            (&task["task"], &task["holds"][0]["id"]),
            (&json!("own"), &json!(hold))
        );
    }
    assert_eq!(other.get(at("/")).send().await.json()["holds"], json!([]));
    assert_eq!(gate.client().get(at("/")).send().await.status, 407);

    let picture = at(&format!("/holds/{hold}/screenshot"));
    let note = json!({ "text": "Checked \u{1b}[2J twice", "hold": hold });
    for (client, status) in [(&other, 404), (&own, 200)] {
        assert_eq!(
            client
                .get(at(&format!("/holds/{hold}")))
                .send()
                .await
                .status,
            status
        );
        assert_eq!(client.post(&picture).body(PNG).send().await.status, status);
        assert_eq!(
            client
                .post(at("/notes"))
                .json(note.clone())
                .send()
                .await
                .status,
            status
        );
    }
    let card = gate.cli(&["show", &hold]).await.ok();
    assert_eq!(
        card.matches("the client says: Checked").count(),
        1,
        "{card}"
    );
    assert!(
        card.contains("attached a screenshot") && !card.contains('\u{1b}'),
        "{card}"
    );
    gate.deny(&hold).await;
    assert_eq!(own.post(&picture).body(PNG).send().await.status, 409);
}

#[tokio::test]
async fn web_pages_are_refused() {
    let gate = gate_for_tasks().await;
    let client = client_of(&gate, "own").await;
    let help = client.post(at("/help")).json(json!({ "text": "Stop" }));
    for call in [
        client.get(at("/")).navigation(),
        client.get(at("/")).header("referer", "http://localhost/"),
        help.header("origin", "null"),
    ] {
        let answer = call.send().await;
        assert_eq!(
            (answer.status, answer.header("access-control-allow-origin")),
            (403, None)
        );
    }
    assert_eq!(client.get(at("/")).send().await.json()["state"], "active");
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause() {
    let gate = gate_for_tasks().await;
    let client = client_of(&gate, "own").await;
    let post = |path| client.post(at(path));
    for (call, status, cause) in [
        (post("/notes").body("hello"), 400, "JSON"),
        (
            post("/notes").json(json!({ "text": "x".repeat(4001) })),
            400,
            "4000",
        ),
        (post("/screenshot").body("<svg/>"), 415, "PNG"),
        (
            post("/screenshot").body(vec![0; (10 << 20) + 1]),
            413,
            "10 MiB",
        ),
        (client.get(at("/notes")), 405, "POST"),
    ] {
        let answer = call.send().await;
        assert_eq!(answer.status, status);
        assert!(
            answer.json()["detail"].as_str().unwrap().contains(cause),
            "{answer:?}"
        );
    }
}

#[tokio::test]
async fn a_task_has_a_limit_of_notes_an_hour() {
    let gate = gate_for_tasks().await;
    let own = client_of(&gate, "own").await;
    let other = client_of(&gate, "other").await;
    let note = |client: &crate::support::Client| {
        client
            .post(at("/notes"))
            .json(json!({ "text": "On it" }))
            .send()
    };
    assert_eq!(note(&own).await.status, 200);
    let more = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 998)
        INSERT INTO notes (ts, task, kind, text) SELECT ts, task, kind, text FROM notes, n";
    gate.sql(more);
    assert_eq!(note(&own).await.status, 200);
    assert_eq!(note(&own).await.status, 429);
    assert_eq!(note(&other).await.status, 200);
}

#[tokio::test]
async fn calling_for_help_stops_writes_and_nothing_here_frees_or_approves() {
    let site = Origin::plain().await;
    let gate = gate_for_tasks().await;
    let client = client_of(&gate, "own").await;
    let hold = hold_of(client.post(site.url("/act/pay"))).await;
    let help = || {
        client
            .post(at("/help"))
            .json(json!({ "text": "A CAPTCHA" }))
            .send()
    };
    assert_eq!(help().await.json()["state"], "needs_human");
    gate.process.announces("A CAPTCHA").await;
    let listed = gate.cli(&["pending"]).await.stderr;
    assert!(listed.contains("Task own needs a person"), "{listed}");
    for path in [
        "/resume".into(),
        format!("/holds/{hold}"),
        format!("/holds/{hold}/approve"),
    ] {
        let answer = client
            .post(at(&path))
            .json(json!({ "state": "approved" }))
            .send()
            .await;
        assert!(matches!(answer.status, 404 | 405), "{answer:?}");
    }
    assert_eq!(gate.hold().await, hold);
    let save = || client.post(site.url("/save")).send();
    save().await.assert_stopped(423, "paused");
    gate.cli(&["cancel", "own"]).await.ok();
    assert_eq!(help().await.json()["state"], "cancelled");
    save().await.assert_stopped(403, "cancelled");
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_paused_tasks_call_for_help_is_kept_as_a_note() {
    let gate = gate_for_tasks().await;
    let client = client_of(&gate, "own").await;
    gate.cli(&["pause", "own"]).await.ok();
    let help = client
        .post(at("/help"))
        .json(json!({ "text": "A CAPTCHA" }));
    assert_eq!(help.send().await.json()["state"], "paused");
    let claims = "SELECT text FROM notes WHERE author IS NULL";
    assert_eq!(gate.sql(claims), ["A CAPTCHA"]);
}
