//! What the fallback blocked, and the rules that people teach for it.

use std::collections::{HashMap, HashSet};

use axum::extract::{Path, State};
use axum::{Extension, Json};
use http::StatusCode;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::input::Input;
use super::{Answer, Approver, Problem, Shared};
use crate::ledger::with_actions;
use crate::model::{Action, ActionEvent, Entry, Record, RequestFacts, TaughtRule};
use crate::redact;
use crate::rules::endpoint::Endpoint;
use crate::rules::taught_file;
use crate::rules::teach::{self, Edit, NewRule, Taught, TeachError};
use crate::store::Store;
use crate::system::StateDir;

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
    let taught = with_taught_file(&shared, teach::list).await?;
    let taught = taught.into_iter().map(|rule| rule.endpoint).collect();
    let list = move |store: &Store| Ok(group(&store.blocked_by_fallback()?, &taught));
    Ok(Json(shared.store.call(list).await?))
}

pub(super) async fn list(State(shared): State<Shared>) -> Answer<Vec<Taught>> {
    Ok(Json(with_taught_file(&shared, teach::list).await?))
}

pub(super) async fn add(
    Extension(by): Extension<Approver>,
    Input(new_rule): Input<NewRule>,
) -> Answer<Value> {
    let edit = with_taught_file(&by.shared, move |state| teach::add(state, new_rule)).await?;
    let rule = save(&by, edit, |taught| ActionEvent::Teach { taught }).await?;
    let file = taught_file(&by.shared.state).display().to_string();
    Ok(Json(json!({ "rule": rule.id, "file": file })))
}

pub(super) async fn remove(
    Extension(by): Extension<Approver>,
    Path(id): Path<String>,
) -> Answer<Taught> {
    let edit = with_taught_file(&by.shared, move |state| teach::remove(state, &id)).await?;
    let removed = save(&by, edit, |taught| ActionEvent::Unteach { taught });
    Ok(Json(removed.await?))
}

/// A file cannot join a transaction, so the entry comes first: no rule is in force unrecorded.
async fn save(
    by: &Approver,
    edit: Edit,
    event: fn(TaughtRule) -> ActionEvent,
) -> Result<Taught, Problem> {
    let signer = by.shared.signer().await?;
    let name = by.name.clone();
    let taught = redacted(&edit.rule);
    // One call, so that a client that disconnects cannot separate the entry from the change.
    let record_and_save = move |store: &Store| {
        let record = |event| {
            with_actions(store, &signer, |actions| {
                actions.push(Action {
                    by: Some(name.clone()),
                    task: None,
                    event,
                });
                Ok(())
            })
        };
        record(event(taught.clone()))?;
        let saved = edit.save();
        if saved.is_err() {
            record(ActionEvent::NotSaved { taught })?;
        }
        Ok(saved)
    };
    Ok(by.shared.store.call(record_and_save).await??)
}

fn redacted(rule: &Taught) -> TaughtRule {
    let endpoint = &rule.endpoint;
    TaughtRule {
        id: rule.id.clone(),
        host: endpoint.host.clone(),
        method: endpoint.method.clone(),
        path: redact::target(&endpoint.path).into(),
        operation: endpoint
            .operation
            .as_deref()
            .map(|name| redact::text(name).into()),
        tier: rule.tier,
    }
}

async fn with_taught_file<T: Send + 'static>(
    shared: &Shared,
    work: impl FnOnce(&StateDir) -> Result<T, TeachError> + Send + 'static,
) -> Result<T, Problem> {
    let state = shared.state.clone();
    let done = tokio::task::spawn_blocking(move || work(&state)).await;
    Ok(done.map_err(anyhow::Error::from)??)
}

impl From<TeachError> for Problem {
    fn from(error: TeachError) -> Self {
        let status = match error {
            TeachError::BadRule(_) => StatusCode::BAD_REQUEST,
            TeachError::Unknown(_) => StatusCode::NOT_FOUND,
            TeachError::BadFile(_) => StatusCode::CONFLICT,
            TeachError::Io(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

/// The entries and the groups are both newest first.
fn group(entries: &[Entry], taught: &HashSet<Endpoint>) -> Vec<Blocked> {
    let mut groups = Vec::<Blocked>::new();
    let mut positions = HashMap::<_, usize>::new();
    for entry in entries {
        let Record::Request { facts, .. } = &entry.record else {
            continue;
        };
        for endpoint in unmatched(facts) {
            if let Some(&position) = positions.get(&endpoint) {
                groups[position].count += 1;
            } else if groups.len() < MOST_ENDPOINTS && !taught.contains(&endpoint) {
                positions.insert(endpoint.clone(), groups.len());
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

fn unmatched(facts: &RequestFacts) -> Vec<Endpoint> {
    // Not a URL parser, which would tidy the path in ways that the rules do not.
    let (_, rest) = facts.url.split_once("://").unwrap_or_default();
    let rest = rest.split('?').next().unwrap_or_default();
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    if facts.operations.is_empty() {
        return Vec::from_iter(Endpoint::of(host, &facts.method, path, None));
    }
    let without_rule = facts.operations.iter().filter(|op| op.rule.is_none());
    without_rule
        .filter_map(|op| Endpoint::of(host, &op.method, &op.path, op.name.as_deref()))
        .collect()
}
