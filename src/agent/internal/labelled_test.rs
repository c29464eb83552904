//! Tells a test which of its requests broke the run's expectations, so that it can fail itself.

use std::collections::BTreeSet;

use axum::{Extension, Json};
use http::HeaderMap;
use serde_json::json;

use super::{Answer, Caller, Problem};
use crate::audit::verify::RequestEntry;
use crate::model::{Record, Tier, headers, printable};
use crate::redact;
use crate::store::{Search, Store};

/// How many of the task's newest entries are read in each tier. The verdict reads them all.
const WINDOW: u32 = 1000;

pub(super) async fn failures(Extension(caller): Extension<Caller>, request: HeaderMap) -> Answer {
    let test = redact::test_name(&request).ok_or_else(|| {
        let header = headers::TEST_LABEL;
        Problem::bad_request(format!("Name the test in the header {header}."))
    })?;
    caller.gate.flush().await.ok();
    let store = caller.store.clone();
    let failures = store.call(move |store| find(store, &caller, &test)).await?;
    Ok(Json(json!({ "failures": failures })))
}

fn find(store: &Store, caller: &Caller, test: &str) -> anyhow::Result<BTreeSet<String>> {
    let mut failures = BTreeSet::new();
    for tier in [Tier::Write, Tier::Irreversible, Tier::Block] {
        let search = Search {
            task: Some(caller.task.clone()),
            tier: Some(tier),
            newest_first: true,
            ..Search::default()
        };
        for (id, entry) in store.entries(&search, WINDOW)? {
            let Record::Request { facts, event } = entry.record else {
                continue;
            };
            if entry.run != *caller.gate.run() || facts.test.as_deref() != Some(test) {
                continue;
            }
            let request = RequestEntry {
                id,
                ts: entry.ts,
                run: entry.run,
                facts,
                event,
            };
            if let Some(expectation) = caller.expected.broken_by(&request).next() {
                let failure = format!("{expectation}: {}", request.what_happened());
                failures.insert(printable(&failure).into_owned());
            }
        }
    }
    Ok(failures)
}
