//! What the fallback blocked, and the rules that people teach for it.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::Input;
use super::{Answer, Approver, Problem, Shared};
use crate::gate::teaching::{self, Saved, Teacher, TeachingError};
use crate::model::RunId;
use crate::policy::Policy;
use crate::rules::taught_file;
use crate::rules::teach::blocked::{self, BlockedOperation, BlockedRow, Grouping};
use crate::rules::teach::{Edit, IN_STORE, NewRule, SeenTier, Taught, TeachError, trial_policy};
use crate::store::Store;

const MOST_ENDPOINTS: usize = 200;

#[derive(Deserialize)]
pub(super) struct BlockedQuery {
    /// A row for each action at an endpoint, and no limit on the rows.
    #[serde(default)]
    by_action: bool,
}

#[derive(Deserialize)]
pub(super) struct RemoveQuery {
    was: Option<SeenTier>,
}

pub(super) async fn blocked(
    State(shared): State<Shared>,
    Query(query): Query<BlockedQuery>,
) -> Answer<Vec<BlockedRow>> {
    if query.by_action {
        return Ok(Json(blocked_rows(&shared, Grouping::Action, None).await?));
    }
    let mut rows = blocked_rows(&shared, Grouping::Endpoint, None).await?;
    rows.truncate(MOST_ENDPOINTS);
    Ok(Json(rows))
}

/// The rows that a rule would cover if it were taught. Nothing is saved.
pub(super) async fn preview(
    State(shared): State<Shared>,
    Input(new_rule): Input<NewRule>,
) -> Answer<Vec<BlockedRow>> {
    let policy = trial_policy(&new_rule.lesson()?, new_rule.tier)?;
    let rows = blocked_rows(&shared, Grouping::Action, Some(policy));
    Ok(Json(rows.await?))
}

/// With `covered_by`, only the requests that it has a rule for are counted.
async fn blocked_rows(
    shared: &Shared,
    grouping: Grouping,
    covered_by: Option<Policy>,
) -> Result<Vec<BlockedRow>, Problem> {
    let own = shared.clone();
    let list = move |store: &Store| {
        let entries = store.blocked_by_fallback()?;
        let operations = entries
            .iter()
            .flat_map(|entry| BlockedOperation::all_in(entry, grouping))
            .filter(|it| (covered_by.as_ref()).is_none_or(|policy| it.is_covered_by(policy)));
        Ok(still_blocked(&own, store, operations).map(blocked::rows))
    };
    Ok(shared.store.call(list).await??)
}

/// The operations that no rule has come to cover since.
fn still_blocked<'a>(
    shared: &Shared,
    store: &Store,
    operations: impl Iterator<Item = BlockedOperation<'a>>,
) -> Result<Vec<BlockedOperation<'a>>, TeachingError> {
    let taught = teaching::taught_rules(store, &shared.state)?;
    let taught_policies = teaching::taught_policies(store, &shared.state)?;
    let own_policy = shared.gate.as_ref().map(|gate| gate.judge.latest_policy());
    let own_run = shared.gate.as_ref().map(|gate| gate.run());
    let live_runs = store.live_runs()?.into_iter().map(|run| run.id);
    let other_gates: Vec<RunId> = live_runs.filter(|run| Some(run) != own_run).collect();

    let is_covered = |operation: &BlockedOperation<'_>| {
        if let Some(policy) = &own_policy {
            // The ledger has only part of a request, so a verdict by these very rules stands.
            if operation.facts.rules == *policy.digest() {
                return false;
            }
            // Another gate shares the taught rules, but may have rule files of its own.
            if !other_gates.contains(&operation.entry.run) && operation.is_covered_by(policy) {
                return true;
            }
        }
        taught.iter().any(|rule| rule.is_for(&operation.lesson))
            || (taught_policies.iter()).any(|policy| operation.is_covered_by(policy))
    };
    Ok(operations.filter(|it| !is_covered(it)).collect())
}

pub(super) async fn list(State(shared): State<Shared>) -> Answer<Vec<Taught>> {
    let state = Arc::clone(&shared.state);
    let list = move |store: &Store| Ok(teaching::taught_rules(store, &state));
    Ok(Json(shared.store.call(list).await??))
}

pub(super) async fn add(
    Extension(by): Extension<Approver>,
    Input(new_rule): Input<NewRule>,
) -> Answer<Value> {
    let lesson = new_rule.lesson()?;
    if !new_rule.tier.stops() {
        let rows = blocked_rows(&by.shared, Grouping::Endpoint, None).await?;
        if (rows.iter()).any(|row| row.lesson.endpoint == lesson.endpoint && row.only_scripts) {
            let fault = "its requests carry a script, which may do anything, so they cannot be taught to pass";
            return Err(TeachError::BadRule(fault.into()).into());
        }
    }
    let edit = Edit::SetTier(Box::new(lesson), new_rule.tier, new_rule.was);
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
    Query(query): Query<RemoveQuery>,
) -> Answer<Taught> {
    let edit = Edit::Remove(id.clone(), query.was);
    let removed = apply(&by, edit).await?.rules.pop();
    Ok(Json(removed.ok_or(TeachError::Unknown(id))?))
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
            TeachError::BadFile(_) | TeachError::Changed(_) => StatusCode::CONFLICT,
            TeachError::Io(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}
