//! Searching the ledger.

use anyhow::{Context, Result, bail, ensure};
use axum::Json;
use axum::extract::{Query, State};
use serde_json::{Value, json};

use super::{Answer, Problem, Shared};
use crate::audit::formats::Line;
use crate::model::{Origin, canonical_host};
use crate::store::{Search, Store};

const DEFAULT_LIMIT: u32 = 100;
const LARGEST_LIMIT: u32 = 1000;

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
    let find = move |store: &Store| newest(store, search, limit);
    Ok(Json(json!({ "entries": shared.store.call(find).await? })))
}

pub(super) fn newest(store: &Store, mut search: Search, limit: u32) -> Result<Vec<Value>> {
    search.newest_first = true;
    let entries = store.entries(&search, limit)?.into_iter();
    entries
        .map(|(id, entry)| Ok(Line { id, entry }.json()?))
        .collect()
}

fn apply_parameter(search: &mut Search, limit: &mut u32, name: &str, value: &str) -> Result<()> {
    match name {
        _ if value.is_empty() => {}
        "task" => search.task = Some(value.into()),
        "tier" => search.tier = Some(serde_json::from_value(value.to_lowercase().into())?),
        "decision" => search.decision = Some(value.to_lowercase().parse()?),
        "host" => search.host = Some(host(value)?),
        "before" => search.before = Some(value.parse()?),
        "after" => search.after = Some(value.parse()?),
        "limit" => {
            *limit = value.parse()?;
            ensure!(*limit <= LARGEST_LIMIT, "at most {LARGEST_LIMIT}");
        }
        _ => bail!("use task, tier, host, decision, before, after or limit"),
    }
    Ok(())
}

/// The host as the ledger stores it, without a port.
fn host(typed: &str) -> Result<String> {
    canonical_host(typed)
        .or_else(|_| Origin::parse(true, typed).map(|origin| origin.host.to_string()))
        .context("write a host alone, such as example.com")
}
