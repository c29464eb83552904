//! The rules in force, and how they would judge a request.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::input::Input;
use super::{Answer, Problem, Shared};
use crate::gate::teaching::{self, TeachingError};
use crate::model::Tier;
use crate::policy::rule::Rule;
use crate::rules::explain::Report;
use crate::rules::sample::pasted;
use crate::store::{Firings, RuleUse, Store};

#[derive(Serialize)]
struct RuleRow<'a> {
    id: &'a str,
    tier: Tier,
    source: &'a str,
    impact: Option<&'a str>,
    #[serde(flatten)]
    firings: Firings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExplainBody {
    request: String,
}

/// A gate's rule files are not in the store, so a console with no gate knows only the taught rules.
pub(super) async fn list(State(shared): State<Shared>) -> Answer<Value> {
    let pool = shared.store.clone();
    let list = move |store: &Store| Ok(rules_in_force(&shared, store));
    Ok(Json(pool.call(list).await??))
}

fn rules_in_force(shared: &Shared, store: &Store) -> Result<Value, TeachingError> {
    let policies = match &shared.gate {
        Some(gate) => vec![gate.judge.latest_policy()],
        None => teaching::taught_policies(store, &shared.state)?,
    };
    let counted = store.rule_use()?;
    let rules = policies.iter().flat_map(|policy| policy.rules());
    let rules: Vec<_> = rules.map(|rule| RuleRow::new(rule, &counted)).collect();
    let gate = shared.gate.as_ref().zip(policies.first());
    let gate = gate.map(|(gate, policy)| {
        json!({ "run": gate.run(), "digest": policy.digest(), "warnings": policy.warnings() })
    });
    Ok(json!({ "gate": gate, "rules": rules, "counted": counted }))
}

impl<'a> RuleRow<'a> {
    fn new(rule: &'a Rule, counted: &RuleUse) -> Self {
        let firings = counted.by_rule.get(&rule.info.id);
        Self {
            id: &rule.info.id,
            tier: rule.tier,
            source: &rule.info.source,
            impact: rule.info.impact.as_deref(),
            firings: firings.copied().unwrap_or_default(),
        }
    }
}

/// The text is only parsed: nothing is opened, sent, logged or stored.
pub(super) async fn explain(
    State(shared): State<Shared>,
    Input(body): Input<ExplainBody>,
) -> Answer<Value> {
    let Some(gate) = &shared.gate else {
        let why = "This console has no gate, so it does not know a gate's rules. \
                   Use a gate's own console, or `writegate rules explain`.";
        return Err(Problem::new(StatusCode::CONFLICT, why));
    };
    let sample = pasted::from_text(&body.request)
        .map_err(|error| Problem::bad_request(format!("That is not a request: {error:#}.")))?;
    let gate = Arc::clone(gate);
    let explain = move || {
        let judge = &gate.judge;
        let inspection = sample.inspect();
        let policy = judge.latest_policy();
        let verdict = judge.verdict_by(&policy, &inspection);
        let mut report = json!(Report::new(&policy, &inspection, &verdict));
        report["read_only"] = judge.is_read_only().into();
        let mut operations = inspection.iter().flatten();
        report["outside_only_host"] = operations.any(|it| !gate.serves(&it.origin)).into();
        report
    };
    let report = tokio::task::spawn_blocking(explain).await;
    Ok(Json(report.map_err(anyhow::Error::from)?))
}
