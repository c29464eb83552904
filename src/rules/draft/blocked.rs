//! Drafts rules for the ledger's requests that were blocked because no rule matched.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::Draft;
use crate::inspect::field_key;
use crate::model::{Body, Entry, Field, Operation, Record, RequestFacts, Served, printable};
use crate::rules::sample::Sample;

pub(crate) fn add_all(entries: Vec<Entry>, task: Option<&str>, draft: &mut Draft) -> Result<()> {
    let mut found = false;
    let served = served(&entries);
    let nothing = Served::default();
    for entry in entries {
        let Record::Request { facts, .. } = entry.record else {
            continue;
        };
        if task.is_some_and(|task| task != facts.task.to_string()) {
            continue;
        }
        found = true;
        let Some(operations) = unmatched(&facts) else {
            draft.left_out += 1;
            continue;
        };
        // The ledger has only part of each request, so the gate's verdict is the better one unless
        // the rules have changed since.
        let same_rules = facts.rules == *draft.current.policy.digest();
        for operation in operations {
            if same_rules || draft.named(&operation).is_none() {
                let served = served.get(&operation.origin.authority());
                draft.add(operation, served.unwrap_or(&nothing), false);
            }
        }
    }
    let of_task = task.map(|task| format!(" of task `{}`", printable(task)));
    ensure!(
        found,
        "the ledger has no request{} that was blocked for want of a rule; \
         use the site behind `writegate serve` first, or give --har FILE",
        of_task.unwrap_or_default()
    );
    Ok(())
}

/// The ledger has no pages, so the requests to each host stand in for its links.
fn served(entries: &[Entry]) -> HashMap<String, Served> {
    let mut served = HashMap::<_, Served>::new();
    for entry in entries {
        if let Record::Request { facts, .. } = &entry.record
            && let Ok(sample) = Sample::new("GET", &facts.url)
        {
            let site = served.entry(sample.origin.authority()).or_default();
            site.links.push(sample.target);
        }
    }
    served
}

/// The operations that no rule matched, as far as the ledger records them.
pub(in crate::rules) fn unmatched(facts: &RequestFacts) -> Option<Vec<Operation>> {
    let located = Sample::new("POST", &facts.url).ok()?.inspect().ok()?;
    let mut request = located.into_iter().next()?;
    request.method = facts.method.clone();
    request.name = None;
    if facts.operations.len() <= 1 && !facts.preview.is_empty() {
        let fields = facts.preview.iter().map(|shown| Field {
            name: shown.name.clone(),
            key: field_key(&shown.name),
            value: shown.value.clone(),
            shadow: false,
            in_form: false,
        });
        request.body = Body::Fields(fields.collect());
    }
    if facts.operations.is_empty() {
        return Some(vec![request]);
    }
    let ruleless = facts.operations.iter().filter(|op| op.rule.is_none());
    let operations = ruleless.map(|judged| Operation {
        method: judged.method.clone(),
        path: judged.path.clone(),
        name: judged.name.clone(),
        ..request.clone()
    });
    Some(operations.collect())
}
