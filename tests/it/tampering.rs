//! Each way of changing a ledger or a bundle is found, and the first entry that it touched is named.

use std::fs;

use aws_lc_rs::digest::{SHA256, digest};
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Gate, Origin, Output, Signal, eventually, run, writegate};
use crate::verify::{failed, findings, states};

/// Three closed runs, with the entries 10 to 60, 70 to 120 and 130 to 180: in each a start, the
/// `sending` and `sent` of two writes, and a close. The gaps leave room to insert.
async fn three_runs() -> Gate {
    let site = Origin::plain().await;
    let setup = Gate::with();
    let mut last = None;
    for _ in 0..3 {
        let gate = setup.clone().start().await;
        for path in ["/a/save", "/b/save"] {
            gate.client().post(site.url(path)).send().await;
            // Each outcome gets a commit of its own, so that each entry is signed.
            eventually("the outcome", async || {
                let count = "SELECT sum(outcome = 'sent') FROM entries";
                let sent: i64 = gate
                    .database()
                    .query_row(count, [], |row| row.get(0))
                    .unwrap();
                (sent as usize == site.received().len()).then_some(())
            })
            .await;
        }
        gate.stop(Signal::TERM).await;
        last = Some(gate);
    }
    let gate = last.unwrap();
    let spread = "UPDATE entries SET id = -id; UPDATE entries SET id = -10 * id";
    gate.database().execute_batch(spread).unwrap();
    gate
}

/// A copy of a gate's ledger and keys.
struct Forgery(TempDir);

impl Forgery {
    fn of(gate: &Gate, sql: &str) -> Self {
        let copy = Self(TempDir::new().unwrap());
        let path = |name| copy.0.path().join(name);
        for key in ["ledger.pub", "ledger.key"] {
            fs::copy(gate.state().join(key), path(key)).unwrap();
        }
        let database = path("ledger.db").display().to_string();
        gate.database()
            .execute("VACUUM INTO ?1", [database])
            .unwrap();
        copy.database().execute_batch(sql).unwrap();
        copy
    }

    fn database(&self) -> Connection {
        Connection::open(self.0.path().join("ledger.db")).unwrap()
    }

    /// As anyone can who has no key.
    async fn recompute_hashes(&self) {
        let lines = self.cli(&["export"]).await.json_lines();
        let database = self.database();
        let mut hash = Vec::new();
        for line in &lines[1..lines.len() - 1] {
            let id = line["id"].as_i64();
            let body = line["body"].as_str().unwrap();
            let is_first = body.contains(r#""seq":1,"#);
            let before = if is_first { &[0; 32] } else { &hash[..] };
            hash = digest(&SHA256, &[before, body.as_bytes()].concat())
                .as_ref()
                .to_vec();
            database
                .execute("UPDATE entries SET hash = ?2 WHERE id = ?1", (id, &hash))
                .unwrap();
        }
    }

    async fn cli(&self, args: &[&str]) -> Output {
        run(writegate(self.0.path()).args(args)).await
    }

    async fn verify(&self) -> Value {
        findings(self.cli(&["verify", "--json"]).await)
    }

    async fn verify_bundle(&self, lines: &str) -> Value {
        let path = self.0.path().join("bundle").display().to_string();
        fs::write(&path, lines).unwrap();
        findings(self.cli(&["verify", "--json", "--bundle", &path]).await)
    }

    /// In the store and in its bundle, and pruning will not bury it.
    async fn assert_found(&self, entry: Option<i64>, reason: &str) {
        assert_broken(&self.verify().await, entry, reason);
        let bundle = self.cli(&["export"]).await.ok();
        assert_broken(&self.verify_bundle(&bundle).await, entry, reason);
        assert_eq!(self.cli(&["prune", "--before", "0s"]).await.code, 1);
    }
}

#[track_caller]
fn assert_broken(found: &Value, entry: Option<i64>, reason: &str) {
    assert_eq!(failed(found).first(), Some(&"chain"), "{reason}: {found:#}");
    let failure = &found["checks"][0]["failure"];
    let says_why = failure["reason"].as_str().unwrap().contains(reason);
    assert!(
        says_why && failure["entry"] == json!(entry),
        "{entry:?} {reason}: {failure}"
    );
}

fn remove_run(first: i64) -> String {
    let run = format!("(SELECT run FROM entries WHERE id = {first})");
    format!("DELETE FROM runs WHERE id = {run}; DELETE FROM entries WHERE run = {run}")
}

const EDIT: &str =
    "UPDATE entries SET body = replace(body, '/b/save', '/c/save') WHERE id IN (100, 110)";

#[tokio::test]
async fn changed_entries_and_missing_runs_are_found() {
    let gate = three_runs().await;
    assert_eq!(Forgery::of(&gate, "").verify().await["entries"], 18);
    let insert = "INSERT INTO entries (id, run, seq, body, hash, task, host) SELECT 95, run, seq, body, hash, task, host FROM entries WHERE id = 80";
    for (sql, entry, reason) in [
        (EDIT, Some(100), "it was changed"),
        (
            "UPDATE entries SET body = '{' WHERE id = 90",
            Some(90),
            "not a ledger entry",
        ),
        ("DELETE FROM entries WHERE id = 90", Some(100), "removed"),
        (
            "DELETE FROM entries WHERE id = 70",
            Some(80),
            "no first entry",
        ),
        (
            "UPDATE entries SET id = 85 WHERE id = 100",
            Some(85),
            "moved",
        ),
        (insert, Some(95), "added"),
        ("DELETE FROM entries WHERE id > 150", Some(150), "missing"),
        (
            "UPDATE entries SET signature = NULL WHERE id = 120",
            Some(120),
            "signature",
        ),
        (&remove_run(10), Some(70), "is missing"),
        (&remove_run(70), Some(130), "is missing"),
        (
            "DELETE FROM entries WHERE id >= 130",
            None,
            "all its entries",
        ),
        ("DELETE FROM runs WHERE number = 3", None, "list of runs"),
        (
            "UPDATE entries SET id = id + 500 WHERE id <= 60",
            Some(70),
            "is missing",
        ),
    ] {
        Forgery::of(&gate, sql).assert_found(entry, reason).await;
    }
    let rewritten = Forgery::of(&gate, EDIT);
    rewritten.recompute_hashes().await;
    rewritten.assert_found(Some(100), "rewritten").await;
}

#[tokio::test]
async fn an_entry_cannot_be_hidden_from_searches() {
    let gate = three_runs().await;
    for column in [
        "run", "seq", "request", "task", "host", "tier", "decision", "outcome",
    ] {
        let sql = format!("UPDATE entries SET {column} = 77 WHERE id = 90");
        // A packed entry takes these from its columns, so its JSON changes with them.
        let reason = match column {
            "task" | "host" => "it was changed",
            "run" => "no first entry",
            _ => "columns",
        };
        assert_broken(&Forgery::of(&gate, &sql).verify().await, Some(90), reason);
    }
}

#[tokio::test]
async fn a_checkpoint_does_not_pass_for_leave_to_prune() {
    let sql = "UPDATE runs SET (pruned_seq, pruned_hash, pruned_signature) =
                 (SELECT seq, hash, signature FROM entries WHERE id = 90) WHERE number = 2;
               DELETE FROM entries WHERE id IN (80, 90)";
    let forgery = Forgery::of(&three_runs().await, sql);
    forgery.assert_found(None, "no trusted key signed").await;
}

#[tokio::test]
async fn a_run_under_another_key_is_trusted_only_when_that_key_is_given() {
    let gate = three_runs().await;
    let store = format!("sqlite:{}", gate.state().join("ledger.db").display());
    let stranger = Gate::with().args(&["--store", &store]).start().await;
    stranger.stop(Signal::TERM).await;
    let forgery = Forgery::of(&gate, "");
    forgery.assert_found(Some(181), "not a trusted key").await;
    let [own, other] =
        [&gate, &stranger].map(|it| it.state().join("ledger.pub").display().to_string());
    forgery
        .cli(&["verify", "--key", &own, "--key", &other])
        .await
        .ok();
}

#[tokio::test]
async fn a_changed_or_cut_bundle_is_found() {
    let copy = Forgery::of(&three_runs().await, "");
    let bundle = copy.cli(&["export"]).await.ok();
    assert_eq!(copy.verify_bundle(&bundle).await["ok"], true);
    let lines: Vec<_> = bundle.lines().collect();
    let mut header: Value = serde_json::from_str(lines[0]).unwrap();
    header["runs"].as_array_mut().unwrap().pop();
    let without_last_run = format!("{header}\n{}\n{}", lines[1..13].join("\n"), lines[19]);
    for (text, entry, reason) in [
        (
            bundle.replacen("/b/save", "/c/save", 1),
            Some(40),
            "it was changed",
        ),
        (lines[..19].join("\n"), None, "cut short"),
        (lines[..13].join("\n"), None, "cut short"),
        (
            bundle[..bundle.len() - 9].into(),
            None,
            "line 20 of the bundle is damaged",
        ),
        (without_last_run, None, "not a trusted key's signature"),
        (format!("{bundle}{}", lines[1]), None, "after its signature"),
    ] {
        assert_broken(&copy.verify_bundle(&text).await, entry, reason);
    }
}

/// What docs/ledger.md says is not found.
#[tokio::test]
async fn a_cut_tail_reads_as_a_crash_and_the_newest_run_can_vanish() {
    let gate = three_runs().await;
    let cut = "DELETE FROM entries WHERE id > 150; UPDATE runs SET seq = 3, ended = NULL WHERE number = 3";
    for (sql, wanted) in [
        (cut, &["closed", "closed", "crashed"][..]),
        (&remove_run(130), &["closed", "closed"]),
    ] {
        let found = Forgery::of(&gate, sql).verify().await;
        assert_eq!((&found["ok"], &states(&found)[..]), (&json!(true), wanted));
    }
}
