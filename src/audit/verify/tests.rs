//! Ledgers that are whole and signed, but that no sound gate would write.

use serde_json::{Value, json};

use super::*;
use crate::ledger::Signer;
use crate::model::{ChainHead, Claim};

struct Signed(Signer, Vec<Value>);

impl Source for Signed {
    fn walk(&self, visitor: &mut dyn Visitor) -> Result<()> {
        let run = RunId::from("r");
        visitor.runs(vec![Listed {
            id: run.clone(),
            standing: Standing::Crashed,
            entries: 0,
            pruned: None,
        }])?;
        let start = json!({"kind": "start", "version": "0", "listen": "", "admin": "", "read_only": false, "key": self.0.public_key(), "previous": null, "confined": false});
        let mut head = ChainHead::default();
        for record in [&start].into_iter().chain(&self.1) {
            let body = merged(
                json!({"ts": "2026-01-01T00:00:00Z", "run": run, "seq": head.seq + 1}),
                record.clone(),
            )
            .to_string();
            head = head.after(&body);
            let signature = self.0.sign(&Claim::Checkpoint(&run, head));
            visitor.row(Row {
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
fn failures(entries: Vec<Value>, expectations: &[&str]) -> Vec<String> {
    let signer = Signer::ephemeral();
    let expectations = expectations
        .iter()
        .map(|text| text.parse().unwrap())
        .collect();
    let question = Question {
        keys: vec![signer.public_key()],
        expectations,
        ..Question::default()
    };
    let findings = verify(&Signed(signer, entries), &question, &mut |_| {}).unwrap();
    let failed = findings.checks.into_iter().filter_map(|check| {
        Some(format!(
            "{}@{}",
            check.name,
            check.failure?.entry.unwrap_or(0)
        ))
    });
    failed.collect()
}

const PENDING: &str = "irreversible pending not_sent";
const APPROVED: &str = "irreversible approved not_sent";
const SENDING: &str = "irreversible approved sending";
const SENT: &str = "irreversible approved sent";

#[test]
fn one_approval_of_the_same_bytes_used_once_passes() {
    assert_eq!(
        failures(
            [PENDING, APPROVED, SENDING, SENT].map(entry).into(),
            &["held=publish", "held=web/publish"]
        ),
        [""; 0]
    );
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
        let failed = failures(way.iter().map(|words| entry(words)).collect(), &[]);
        assert_eq!(failed[0], format!("approvals@{}", way.len() + 1), "{way:?}");
    }
}

#[test]
fn a_send_with_no_outcome_counts_as_having_left_and_a_failed_one_does_not() {
    let expectations = [
        "no-writes",
        "no-irreversible",
        "no-method=post",
        "held=publish",
    ];
    assert_eq!(
        failures(vec![entry("write passed sending")], &expectations),
        ["no-writes@2", "no-method=POST@2", "held=publish@0"]
    );
    assert_eq!(
        failures(
            vec![entry("write passed sending"), entry("write passed failed")],
            &expectations[..3]
        ),
        [""; 0]
    );
}

#[test]
fn no_method_sees_reads_and_overrides_but_not_support() {
    let expectations = ["no-writes", "no-method=POST", "no-method=DELETE"];
    assert_eq!(
        failures(vec![entry("read passed sending")], &expectations),
        ["no-method=POST@2"]
    );
    assert_eq!(
        failures(vec![entry("support passed sending")], &expectations),
        [""; 0]
    );
    let overridden = merged(
        entry("write passed sending"),
        json!({"judged": [{"method": "DELETE", "path": "/x", "tier": "write"}]}),
    );
    assert_eq!(
        failures(vec![overridden], &expectations[2..]),
        ["no-method=DELETE@2"]
    );
}

#[test]
fn telemetry_alone_is_no_traffic() {
    assert_eq!(failures(vec![], &["no-writes"]), ["traffic@0"]);
    assert_eq!(
        failures(vec![entry("drop dropped not_sent")], &["no-writes"]),
        ["traffic@0"]
    );
}
