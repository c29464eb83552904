//! Searching the ledger.

use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Json;
use axum::extract::{Query, State};
use serde_json::{Value, json};

use super::{Answer, Problem, Shared};
use crate::audit::formats::Line;
use crate::model::Entry;
use crate::store::{Search, Store};

const DEFAULT_LIMIT: u32 = 100;
const LARGEST_LIMIT: u32 = 1000;
/// After this long a scan answers with what it has found, and says where to go on.
const SCAN_TIME: Duration = Duration::from_millis(200);

pub(super) async fn search(
    State(shared): State<Shared>,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Answer<Value> {
    let mut search = Search::default();
    let mut limit = DEFAULT_LIMIT;
    for (name, value) in &parameters {
        apply_parameter(&mut search, &mut limit, name, value.trim())
            .map_err(|error| Problem::bad_request(format!("The parameter `{name}`: {error}.")))?;
    }
    let find = move |store: &Store| page(store, &search, limit);
    Ok(Json(shared.store.call(find).await?))
}

fn page(store: &Store, search: &Search, limit: u32) -> Result<Value> {
    let settled = store.settled()?;
    let mut page = store.page(search, limit, SCAN_TIME)?;
    for (_, entry) in &mut page.entries {
        store.add_failure(entry)?;
    }
    let mut answer = json!({
        "entries": to_json(page.entries)?,
        "next": page.rest.as_ref().map(|rest| rest.before),
        "searched_to": page.rest.map(|rest| rest.time),
    });
    if search.latest {
        answer["settled"] = settled.into();
    }
    Ok(answer)
}

pub(super) fn newest(store: &Store, mut search: Search, limit: u32) -> Result<Vec<Value>> {
    search.newest_first = true;
    to_json(store.entries(&search, limit)?)
}

fn to_json(entries: Vec<(i64, Entry)>) -> Result<Vec<Value>> {
    let lines = entries.into_iter().map(|(id, entry)| Line { id, entry });
    lines.map(|line| Ok(line.json()?)).collect()
}

fn apply_parameter(search: &mut Search, limit: &mut u32, name: &str, value: &str) -> Result<()> {
    match name {
        _ if value.is_empty() => {}
        "limit" => {
            *limit = value.parse()?;
            ensure!(*limit <= LARGEST_LIMIT, "at most {LARGEST_LIMIT}");
        }
        _ => search.set(name, value)?,
    }
    Ok(())
}
