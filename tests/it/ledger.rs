//! Record first: what the ledger holds, and what happens when it cannot be written.

mod actions;
mod shared_commits;
mod unrecorded;

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use futures_util::future::join_all;
use serde_json::json;

use crate::support::{Gate, Origin, Signal, run};

#[tokio::test]
async fn a_write_is_in_the_ledger_by_the_time_the_site_gets_it() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let database = gate.state().join("ledger.db");
    let count_entries = move |_| {
        let query = "SELECT count(*) FROM entries WHERE instr(body, '/marked/save')";
        let database = rusqlite::Connection::open(&database).unwrap();
        let count: i64 = database.query_row(query, [], |row| row.get(0)).unwrap();
        std::future::ready(count.to_string())
    };
    site.on("/marked/save", count_entries);
    let answer = gate.client().post(site.url("/marked/save")).send().await;
    assert_eq!(answer.text(), "1");
}

#[tokio::test]
async fn a_write_is_recorded_with_all_its_particulars() {
    let rules = "[[rule]]\nid = 'drafts'\ntier = 'write'\npaths = ['/draft']";
    let site = Origin::tls().await;
    let gate = Gate::with().rules(rules).start().await;
    site.answers("/draft", 201, &[], b"");
    let before = jiff::Timestamp::now().as_second();
    let call = gate.client().post(site.url("/draft")).form("title=Spring");
    call.header("referer", &site.url("/edit")).send().await;

    let entry = gate.logged(json!({"outcome": "sent"})).await;
    let expected = json!({
        "task": "default", "method": "POST", "url": site.url("/draft"), "tier": "write",
        "rule": "drafts", "decision": "passed", "page": site.url("/edit"), "attempt": 1,
        "status": 201,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(entry[field], *value, "{field} of {entry:#}");
    }
    assert!(entry["source"].to_string().contains("rules.toml"));
    assert!(entry["preview"].to_string().contains("Spring"));
    assert!(entry["body_digest"].is_string());
    let time: jiff::Timestamp = entry["ts"].as_str().unwrap().parse().unwrap();
    assert!((before..=jiff::Timestamp::now().as_second()).contains(&time.as_second()));
    assert_eq!(gate.log().await.len(), 1);
}

#[tokio::test]
async fn a_read_is_recorded_and_its_page_is_not_guessed() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    site.answers("/missing", 404, &[], b"");
    let first = gate.client().get(site.url("/first")).navigation();
    first.send().await;
    gate.client().get(site.url("/missing")).send().await;
    let wanted = json!({"tier": "read", "decision": "passed", "status": 404});
    assert!(gate.logged(wanted).await["page"].is_null());
}

#[tokio::test]
async fn a_hold_is_recorded_event_by_event_with_who_decided() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let _publish = gate.client().post(site.url("/publish")).form("a=1").start();
    let hold = gate.hold().await;
    gate.approve(&hold).await;
    let sent = gate.logged(json!({"outcome": "sent"})).await;

    let log = gate.log().await;
    let column = |name| json!(log.iter().map(|line| &line[name]).collect::<Vec<_>>());
    assert_eq!(
        column("decision"),
        json!(["pending", "approved", "approved"])
    );
    assert_eq!(column("outcome"), json!(["not_sent", "not_sent", "sent"]));
    assert_eq!(column("hold"), json!([hold, hold, hold]));
    assert_eq!(log[0]["body_digest"], sent["body_digest"]);
    assert!(log[1]["decided_by"].is_string() && log[1]["decided_at"].is_string());
}

#[tokio::test]
async fn a_locked_ledger_refuses_writes_and_recovers() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let client = gate.client();
    let database = gate.database();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    let (save, publish) = tokio::join!(
        client.post(site.url("/locked/save")).send(),
        client.post(site.url("/locked/publish")).send(),
    );
    assert_eq!((save.status, publish.status), (423, 423));
    client.get(site.url("/list")).send().await.assert_passed();

    database.execute_batch("ROLLBACK").unwrap();
    client.post(site.url("/save")).send().await.assert_passed();
    assert!(gate.pending().await.is_empty());
    gate.stop(Signal::TERM).await;
    assert_eq!(site.requests(), ["GET /list", "POST /save"]);
    assert_chains_are_whole(&gate).await;
}

#[tokio::test]
async fn gates_that_share_a_ledger_record_every_request_each_on_its_own_chain() {
    let site = Origin::plain().await;
    let first = Gate::start().await;
    let second = first.again().start().await;
    let calls = (0..60).map(|n| {
        let client = [&first, &second][n % 2].client();
        let (method, verb) = [("GET", "view"), ("POST", "save"), ("POST", "save")][n % 3];
        client
            .request(method, site.url(&format!("/{n}/{verb}")))
            .send()
    });
    for answer in join_all(calls).await {
        answer.assert_passed();
    }
    first.stop(Signal::TERM).await;
    second.stop(Signal::TERM).await;

    let log = first.log().await;
    assert_eq!((log.len(), site.received().len()), (60, 60));
    for request in site.received() {
        let url = site.url(&request.target);
        let line = log.iter().find(|line| line["url"] == url).unwrap();
        assert_eq!(line["method"], request.method.as_str());
        assert_eq!(line["outcome"], "sent");
    }
    assert_eq!(assert_chains_are_whole(&first).await, 2);
}

#[tokio::test]
async fn decisions_from_another_terminal_keep_the_chain_whole() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    for verb in ["approve", "deny"] {
        let publish = gate.client().post(site.url("/publish")).start();
        gate.cli(&[verb, &gate.hold().await]).await.ok();
        publish.answer().await;
    }
    gate.stop(Signal::TERM).await;
    assert_eq!(assert_chains_are_whole(&gate).await, 1);
}

#[tokio::test]
async fn an_ordinary_read_is_stored_in_under_a_hundred_characters() {
    let site = Origin::tls().await;
    let gate = Gate::start().await;
    gate.client().get(site.url("/page")).send().await;
    gate.stop(Signal::TERM).await;
    let query = "SELECT length(body) FROM entries WHERE tier = 'read'";
    let length: i64 = (gate.database().query_row(query, [], |row| row.get(0))).unwrap();
    assert!(length < 100, "{length}");
}

/// Recomputes every stored hash from the exported JSON, and gives the number of chains.
async fn assert_chains_are_whole(gate: &Gate) -> usize {
    let database = gate.database();
    let mut heads = HashMap::new();
    for line in gate.cli(&["export"]).await.json_lines() {
        let Some(body) = line["body"].as_str() else {
            continue;
        };
        let query = "SELECT CAST(run AS TEXT), hash FROM entries WHERE id = ?1";
        let row = database.query_row(query, [line["id"].as_i64()], |row| row.try_into());
        let (run, hash): (String, Vec<u8>) = row.unwrap();
        let previous = heads.insert(run, hash.clone()).unwrap_or(vec![0; 32]);
        let chained = [&previous, body.as_bytes()].concat();
        assert_eq!(digest(&SHA256, &chained).as_ref(), hash);
    }
    heads.len()
}

#[tokio::test]
async fn a_ledger_from_a_newer_version_is_refused_and_left_alone() {
    let gate = Gate::start().await;
    gate.stop(Signal::TERM).await;
    let database = gate.database();
    let version = || database.pragma_query_value(None, "user_version", |row| row.get(0));
    assert!(version().is_ok_and(|version: i64| version > 0));
    database.pragma_update(None, "user_version", 9999).unwrap();

    for output in [
        run(&mut gate.again().command()).await,
        gate.cli(&["log"]).await,
        gate.cli(&["pending"]).await,
    ] {
        assert_eq!(output.code, 2, "{output:?}");
        assert!(output.stderr.contains("newer"), "{output:?}");
    }
    assert_eq!(version(), Ok(9999));
}

#[tokio::test]
async fn a_ledger_that_is_no_database_stops_the_start_and_is_left_alone() {
    let gate = Gate::start().await;
    gate.stop(Signal::TERM).await;
    let path = gate.state().join("ledger.db");
    let junk = "not a database\n".repeat(500);
    for leftover in ["ledger.db-wal", "ledger.db-shm"] {
        std::fs::remove_file(gate.state().join(leftover)).ok();
    }
    std::fs::write(&path, &junk).unwrap();
    let output = run(&mut gate.again().command()).await;
    assert!(
        output.code == 2 && output.stderr.contains("ledger.db"),
        "{output:?}"
    );
    assert!(std::fs::read_to_string(path).unwrap() == junk);
}

#[tokio::test]
async fn no_write_leaves_once_the_ledger_file_is_deleted() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    std::fs::remove_file(gate.state().join("ledger.db")).unwrap();

    let answer = gate.client().post(site.url("/save")).send().await;
    assert_eq!(answer.status, 423);
    assert!(answer.text().contains("deleted or replaced"));
    assert!(site.received().is_empty());
}
