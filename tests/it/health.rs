//! Liveness, readiness and metrics, asked for with no token.

use serde_json::json;

use crate::support::{Answer, Api, Gate, Origin, Process, Signal, eventually, writegate};

async fn ask(address: &str, path: &str) -> Answer {
    let nobody = Api {
        address: address.into(),
        token: String::new(),
    };
    nobody.send("GET", path, &[], "").await
}

async fn readiness_becomes(address: &str, status: u16) -> Answer {
    eventually(&format!("/readyz to answer {status}"), async || {
        Some(ask(address, "/readyz").await).filter(|answer| answer.status == status)
    })
    .await
}

/// Waits until the metrics hold each of these lines, after `writegate_`.
pub(crate) async fn metrics_show(address: &str, samples: &[&str]) -> String {
    eventually(&format!("{samples:?} in the metrics"), async || {
        let text = ask(address, "/metrics").await.text().to_owned();
        let is_there = |sample: &&str| text.contains(&format!("\nwritegate_{sample}\n"));
        samples.iter().all(is_there).then_some(text)
    })
    .await
}

#[tokio::test]
async fn each_request_is_counted_once_and_nothing_from_traffic_is_shown() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    let client = gate.client();
    for _ in 0..2 {
        client.get(site.url("/zebra")).send().await.assert_passed();
    }
    client.post(site.url("/save")).send().await.assert_passed();
    client.post(site.url("/zebra")).send().await;
    let denied = client.delete(site.url("/zebra/1")).start();
    gate.deny(&gate.hold().await).await;
    denied.answer().await;
    let approved = client.delete(site.url("/zebra/2")).start();
    let hold = gate.hold().await;
    metrics_show(&gate.admin, &[r#"holds_pending{scope="gate"} 1"#]).await;
    gate.approve(&hold).await;
    approved.answer().await.assert_passed();

    let requests = [
        r#"requests_total{tier="read",decision="passed",outcome="sent"} 2"#,
        r#"requests_total{tier="write",decision="passed",outcome="sent"} 1"#,
        r#"requests_total{tier="block",decision="blocked",outcome="not_sent"} 1"#,
        r#"requests_total{tier="irreversible",decision="denied",outcome="not_sent"} 1"#,
        r#"requests_total{tier="irreversible",decision="approved",outcome="sent"} 1"#,
    ];
    let others = [
        "holds_total 2",
        r#"holds_pending{scope="gate"} 0"#,
        "ready 1",
    ];
    let text = metrics_show(&gate.admin, &[&requests[..], &others].concat()).await;
    assert_eq!(text.matches("requests_total{").count(), 5, "{text}");
    assert!(!text.contains("zebra") && !text.contains("127.0.0.1"));
    assert!(text.ends_with("# EOF\n"));
    assert_eq!(site.received().len(), 4);
}

#[tokio::test]
async fn a_gate_is_alive_but_not_ready_while_its_ledger_cannot_be_written() {
    let gate = Gate::start().await;
    readiness_becomes(&gate.admin, 200).await;
    let database = gate.database();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    let refusal = readiness_becomes(&gate.admin, 503).await;
    assert_eq!(refusal.json()["detail"], "The ledger cannot be written.");
    metrics_show(&gate.admin, &["ready 0", "ledger_up 0"]).await;
    assert_eq!(ask(&gate.admin, "/healthz").await.status, 200);
    drop(database);
    readiness_becomes(&gate.admin, 200).await;
}

#[tokio::test]
async fn a_gate_that_is_stopping_is_not_ready() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    site.on("/save", |_| std::future::pending::<()>());
    let _save = gate.client().post(site.url("/save")).start();
    site.receives("/save").await;
    gate.process.signal(Signal::TERM);
    let refusal = readiness_becomes(&gate.admin, 503).await;
    assert_eq!(refusal.json()["detail"], "The gate is stopping.");
}

#[tokio::test]
async fn a_console_alone_counts_and_decides_the_holds_of_every_gate() {
    let site = Origin::plain().await;
    let first = Gate::start().await;
    let second = first.again().start().await;
    // It shares the store with the gates, and nothing else.
    let state = tempfile::tempdir().unwrap();
    let store = format!("sqlite:{}", first.state().join("ledger.db").display());
    let flags = ["console", "--admin", "127.0.0.1:0", "--store", &store];
    let console = Process::spawn(writegate(state.path()).args(flags));
    let api = Api {
        address: console.banner_address("console").await,
        token: String::new(),
    };
    let api =
        api.with_token(&std::fs::read_to_string(state.path().join("approver.token")).unwrap());
    readiness_becomes(&api.address, 200).await;

    let deletes = [(&first, "/a/1"), (&second, "/a/2")]
        .map(|(gate, path)| gate.client().delete(site.url(path)).start());
    let text = metrics_show(&api.address, &[r#"holds_pending{scope="store"} 2"#]).await;
    assert!(!text.contains("ledger_up") && !text.contains("requests"));
    assert!(site.received().is_empty());
    for hold in first.holds(2).await {
        let path = format!("/api/holds/{hold}");
        let digest = &first.show(&hold).await["digest"];
        let approved = api
            .post(&format!("{path}/approve"), json!({"digest": digest}))
            .await;
        assert_eq!(approved.status, 200, "{approved:?}");
    }
    for delete in deletes {
        delete.answer().await.assert_passed();
    }
    assert_eq!(site.received().len(), 2);
    assert!(!state.path().join("ca.key").exists());
    console.signal(Signal::TERM);
    assert!(console.exit().await.success());
}
