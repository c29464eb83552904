//! What the fallback blocked, and the rules that people teach for it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::{Extension, Json};
use http::StatusCode;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::input::Input;
use super::{Answer, Approver, Problem, Shared};
use crate::gate::teaching::{self, Saved, Teacher, TeachingError};
use crate::model::{Entry, Record, RequestFacts};
use crate::rules::endpoint::Endpoint;
use crate::rules::taught_file;
use crate::rules::teach::{Edit, IN_STORE, NewRule, Taught, TeachError};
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
    /// No taught rule would pass any of these requests.
    #[serde(skip)]
    has_only_scripts: bool,
}

pub(super) async fn blocked(State(shared): State<Shared>) -> Answer<Vec<Blocked>> {
    let taught = taught_rules(&shared).await?.into_iter();
    let whole_endpoints = taught.filter(|rule| !rule.pinned);
    let taught = whole_endpoints.map(|rule| rule.endpoint).collect();
    let list = move |store: &Store| Ok(group(&store.blocked_by_fallback()?, &taught));
    Ok(Json(shared.store.call(list).await?))
}

pub(super) async fn list(State(shared): State<Shared>) -> Answer<Vec<Taught>> {
    Ok(Json(taught_rules(&shared).await?))
}

pub(super) async fn add(
    Extension(by): Extension<Approver>,
    Input(new_rule): Input<NewRule>,
) -> Answer<Value> {
    let edit = Edit::set_tier(new_rule)?;
    if let Edit::SetTier(endpoint, tier) = &edit
        && !tier.stops()
    {
        let Json(rows) = blocked(State(by.shared.clone())).await?;
        if (rows.iter()).any(|row| row.endpoint == *endpoint && row.has_only_scripts) {
            let fault = "its requests carry a script, which may do anything, so they cannot be taught to pass";
            return Err(TeachError::BadRule(fault.into()).into());
        }
    }
    let saved = apply(&by, edit).await?;
    let id = saved.rules.last().map(|rule| &rule.id);
    let file = match saved.in_store {
        true => IN_STORE.to_owned(),
        false => taught_file(&by.shared.state).display().to_string(),
    };
    Ok(Json(json!({ "rule": id, "file": file })))
}

pub(super) async fn remove(
    Extension(by): Extension<Approver>,
    Path(id): Path<String>,
) -> Answer<Taught> {
    let removed = apply(&by, Edit::Remove(id.clone())).await?.rules.pop();
    Ok(Json(removed.ok_or(TeachError::Unknown(id))?))
}

async fn taught_rules(shared: &Shared) -> Result<Vec<Taught>, Problem> {
    let state = Arc::clone(&shared.state);
    let list = move |store: &Store| Ok(teaching::taught_rules(store, &state));
    Ok(shared.store.call(list).await??)
}

/// One call, so that a client that disconnects cannot separate the entry from the change.
async fn apply(by: &Approver, edit: Edit) -> Result<Saved, Problem> {
    let state = Arc::clone(&by.shared.state);
    let name = by.name.clone();
    let apply = move |store: &Store| {
        let teacher = Teacher {
            store,
            state: &state,
            by: Some(name),
        };
        Ok(teacher.apply(&edit))
    };
    Ok(by.shared.store.call(apply).await??)
}

impl From<TeachingError> for Problem {
    fn from(error: TeachingError) -> Self {
        match error {
            TeachingError::NotDecided(refused) => refused.into(),
            TeachingError::Rule(error) => error.into(),
            TeachingError::Store(error) => error.into(),
        }
    }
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
        for (endpoint, is_script) in unmatched(facts) {
            if let Some(&position) = positions.get(&endpoint) {
                groups[position].count += 1;
                groups[position].has_only_scripts &= is_script;
            } else if groups.len() < MOST_ENDPOINTS && !taught.contains(&endpoint) {
                positions.insert(endpoint.clone(), groups.len());
                groups.push(Blocked {
                    endpoint,
                    count: 1,
                    last_seen: entry.ts,
                    example: facts.url.clone(),
                    has_only_scripts: is_script,
                });
            }
        }
    }
    groups
}

/// The endpoint of each operation that no rule matched, and whether it holds a script.
fn unmatched(facts: &RequestFacts) -> Vec<(Endpoint, bool)> {
    // Not a URL parser, which would tidy the path in ways that the rules do not.
    let (_, rest) = facts.url.split_once("://").unwrap_or_default();
    let rest = rest.split('?').next().unwrap_or_default();
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    if facts.operations.is_empty() {
        return Vec::from_iter(Endpoint::of(host, &facts.method, path, None).zip(Some(false)));
    }
    let without_rule = facts.operations.iter().filter(|op| op.rule.is_none());
    without_rule
        .filter_map(|op| {
            Endpoint::of(host, &op.method, &op.path, op.name.as_deref()).zip(Some(op.script))
        })
        .collect()
}
