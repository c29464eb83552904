//! What the fallback blocked, and the rules that people teach for it.

use std::collections::{HashMap, HashSet};

use axum::Json;
use axum::extract::{Path, State};
use http::StatusCode;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::input::Input;
use super::{Answer, Problem, Shared};
use crate::ledger::{Entry, Facts, Record};
use crate::policy::endpoint::Endpoint;
use crate::policy::taught_file;
use crate::policy::teach::{self, Lesson, Taught, TeachError};
use crate::state::StateDir;
use crate::store::Store;

const MOST_ENDPOINTS: usize = 200;

#[derive(Serialize)]
pub(super) struct Blocked {
    #[serde(flatten)]
    endpoint: Endpoint,
    count: usize,
    last_seen: Timestamp,
    /// The URL of the latest request, redacted.
    example: String,
}

pub(super) async fn blocked(State(shared): State<Shared>) -> Answer<Vec<Blocked>> {
    let taught = on_file(&shared, teach::list).await?;
    let taught = taught.into_iter().map(|rule| rule.endpoint).collect();
    let list = move |store: &Store| Ok(group(&store.blocked_by_fallback()?, &taught));
    Ok(Json(shared.store.call(list).await?))
}

pub(super) async fn list(State(shared): State<Shared>) -> Answer<Vec<Taught>> {
    Ok(Json(on_file(&shared, teach::list).await?))
}

pub(super) async fn add(
    State(shared): State<Shared>,
    Input(lesson): Input<Lesson>,
) -> Answer<Value> {
    let rule = on_file(&shared, move |state| teach::add(state, lesson)).await?;
    let file = taught_file(&shared.state).display().to_string();
    Ok(Json(json!({ "rule": rule, "file": file })))
}

pub(super) async fn remove(State(shared): State<Shared>, Path(id): Path<String>) -> Answer<Taught> {
    let removed = on_file(&shared, move |state| teach::remove(state, &id));
    Ok(Json(removed.await?))
}

async fn on_file<T: Send + 'static>(
    shared: &Shared,
    work: impl FnOnce(&StateDir) -> Result<T, TeachError> + Send + 'static,
) -> Result<T, Problem> {
    let state = shared.state.clone();
    let done = tokio::task::spawn_blocking(move || work(&state)).await;
    done.map_err(anyhow::Error::from)?.map_err(|error| {
        let status = match error {
            TeachError::BadLesson(_) => StatusCode::BAD_REQUEST,
            TeachError::Unknown(_) => StatusCode::NOT_FOUND,
            TeachError::BadFile(_) => StatusCode::CONFLICT,
            TeachError::Io(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Problem::new(status, error)
    })
}

/// The entries and the groups are both newest first.
fn group(entries: &[Entry], taught: &HashSet<Endpoint>) -> Vec<Blocked> {
    let (mut groups, mut places) = (Vec::<Blocked>::new(), HashMap::<_, usize>::new());
    for entry in entries {
        let Record::Request { facts, .. } = &entry.record else {
            continue;
        };
        for endpoint in unmatched(facts) {
            if let Some(&place) = places.get(&endpoint) {
                groups[place].count += 1;
            } else if groups.len() < MOST_ENDPOINTS && !taught.contains(&endpoint) {
                places.insert(endpoint.clone(), groups.len());
                groups.push(Blocked {
                    endpoint,
                    count: 1,
                    last_seen: entry.ts,
                    example: facts.url.clone(),
                });
            }
        }
    }
    groups
}

fn unmatched(facts: &Facts) -> Vec<Endpoint> {
    // Not a URL parser, which would tidy the path in ways that the rules do not.
    let (_, rest) = facts.url.split_once("://").unwrap_or_default();
    let rest = rest.split('?').next().unwrap_or_default();
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    if facts.operations.is_empty() {
        return Vec::from_iter(Endpoint::of(host, &facts.method, path, None));
    }
    let ruleless = facts.operations.iter().filter(|op| op.rule.is_none());
    ruleless
        .filter_map(|op| Endpoint::of(host, &op.method, &op.path, op.name.as_deref()))
        .collect()
}
