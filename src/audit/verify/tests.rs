//! Ledgers that are whole and signed, but that no correct gate would write.

use serde_json::{Value, json};

use super::*;
use crate::ledger::Signer;
use crate::model::{ChainHead, Statement};
use crate::store::scan::{RunState, RunSummary, StoredEntry, Visitor};

struct Signed(Signer, Vec<Value>);

impl Source for Signed {
    fn walk(&self, visitor: &mut dyn Visitor) -> Result<()> {
        let run = RunId::from("r");
        visitor.runs(vec![RunSummary {
            id: run.clone(),
            state: RunState::Crashed,
            entries: 0,
            pruned: None,
        }])?;
        let start = json!({"kind": "start", "version": "0", "listen": "", "admin": "", "read_only": false, "key": self.0.public_key(), "previous": null, "confined": false});
        let mut head = ChainHead::default();
        for record in [&start].into_iter().chain(&self.1) {
            let header = json!({"ts": "2026-01-01T00:00:00Z", "run": run, "seq": head.seq + 1});
            let body = merged(header, record.clone()).to_string();
            head = head.after(&body);
            let signature = self.0.sign(&Statement::Checkpoint(&run, head));
            visitor.entry(StoredEntry {
                id: head.seq as i64,
                body: &body,
                hash: &head.hash,
                signature: Some(&signature),
                columns: None,
            })?;
        }
        Ok(())
    }
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    base
}

/// `tier decision outcome`, and a digest if it is not the usual one.
fn entry(words: &str) -> Value {
    let words: Vec<_> = words.split(' ').collect();
    json!({
        "kind": "request", "request": 1, "task": "t", "method": "POST", "url": "https://a.test/x", "host": "a.test", "rules": "0", "attempt": 0,
        "rule": "web/publish", "tier": words[0], "decision": words[1], "outcome": words[2], "digest": words.get(3).unwrap_or(&"d"),
        "hold": (words[0] == "irreversible").then_some("h"), "decided_by": (words[1] == "approved").then_some("owner"),
    })
}

/// `check@entry` for each check that fails.
fn failures_of(entries: Vec<Value>, expectations: &str) -> Vec<String> {
    let signer = Signer::ephemeral();
    let expectations = expectations.split_whitespace();
    let criteria = Criteria {
        keys: vec![signer.public_key()],
        expectations: expectations.map(|text| text.parse().unwrap()).collect(),
        ..Criteria::default()
    };
    let findings = verify(&Signed(signer, entries), &criteria, &mut |_| {}).unwrap();
    let failed = findings.checks.into_iter().filter_map(|check| {
        let entry = check.failure?.entry.unwrap_or(0);
        Some(format!("{}@{entry}", check.name))
    });
    failed.collect()
}

fn failures(entries: &[&str], expectations: &str) -> Vec<String> {
    failures_of(entries.iter().copied().map(entry).collect(), expectations)
}

const PENDING: &str = "irreversible pending not_sent";
const APPROVED: &str = "irreversible approved not_sent";
const SENDING: &str = "irreversible approved sending";
const SENT: &str = "irreversible approved sent";

#[test]
fn one_approval_of_the_same_bytes_used_once_passes() {
    let entries = [PENDING, APPROVED, SENDING, SENT];
    assert_eq!(failures(&entries, "held=publish held=web/publish"), [""; 0]);
}

#[test]
fn any_other_way_out_fails_at_the_entry_that_took_it() {
    let ways: [&[&str]; 11] = [
        &["irreversible passed sending"],
        &["block passed sending"],
        &[PENDING, SENDING],
        &[APPROVED],
        &[PENDING, APPROVED, "irreversible approved sending other"],
        &[PENDING, APPROVED, SENDING, SENT, SENDING],
        &[PENDING, "irreversible denied not_sent", APPROVED],
        &[PENDING, "irreversible aborted not_sent", SENDING],
        &["write paused not_sent", "write passed sending"],
        &["write blocked sent"],
        &["write passed sent"],
    ];
    for way in ways {
        let failed = failures(way, "");
        assert_eq!(failed[0], format!("approvals@{}", way.len() + 1), "{way:?}");
    }
}

#[test]
fn a_pruned_run_excuses_only_one_send_whose_hold_may_have_been_cut_off() {
    let mut open = super::approvals::OpenRequests::default();
    let mut add = |words, request: u64, hold: &str, time: &str| {
        let more = json!({"request": request, "hold": hold});
        let entry = merged(entry(words), more);
        let entry = super::approvals::RequestEntry {
            id: 0,
            ts: format!("2026-01-01T{time}Z").parse().unwrap(),
            run: "r".into(),
            facts: serde_json::from_value(entry.clone()).unwrap(),
            event: serde_json::from_value(entry).unwrap(),
        };
        open.add(entry, true).is_ok()
    };
    assert!(add(SENDING, 1, "a", "00:00:00") && add(SENT, 1, "a", "00:00:01"));
    assert!(!add(SENDING, 2, "a", "00:00:02"));
    assert!(!add(SENDING, 3, "b", "00:05:00"));
}

#[test]
fn a_send_with_no_outcome_counts_as_having_left_and_a_failed_one_does_not() {
    let expectations = "no-writes no-irreversible no-method=post";
    let failed = failures(
        &["write passed sending"],
        &format!("{expectations} held=publish"),
    );
    assert_eq!(
        failed,
        ["no-writes@2", "no-method=POST@2", "held=publish@0"]
    );
    let entries = ["write passed sending", "write passed failed"];
    assert_eq!(failures(&entries, expectations), ["traffic@0"]);
}

#[test]
fn no_method_sees_reads_and_overrides_but_not_support() {
    let expectations = "no-writes no-method=POST no-method=DELETE";
    let failed = failures(&["read passed sending"], expectations);
    assert_eq!(failed, ["no-method=POST@2"]);
    assert_eq!(failures(&["support passed sending"], expectations), [""; 0]);
    let judged = json!({"judged": [{"method": "DELETE", "path": "/x", "tier": "write"}]});
    let overridden = merged(entry("write passed sending"), judged);
    let failed = failures_of(vec![overridden], "no-method=DELETE");
    assert_eq!(failed, ["no-method=DELETE@2"]);
}

#[test]
fn telemetry_alone_is_no_traffic() {
    for entries in [&[][..], &["drop dropped not_sent"]] {
        assert_eq!(failures(entries, "no-writes"), ["traffic@0"]);
    }
}
