//! Readiness and metrics. They need no token, since a monitor that held one could approve.

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use serde_json::{Value, json};

use super::{Answer, Problem, Shared};
use crate::console::health::HealthStatus;
use crate::system::metrics::COUNTS;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn alive() -> Json<Value> {
    Json(json!({ "status": "ok" }))
}

pub(super) async fn ready(State(shared): State<Shared>) -> Answer<Value> {
    match shared.health.status().await.why_not_ready() {
        Some(why) => Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, why)),
        None => Ok(alive().await),
    }
}

pub(super) async fn metrics(State(shared): State<Shared>) -> Result<impl IntoResponse, Problem> {
    let registry = registry(shared.health.status().await, Timestamp::now());
    let mut text = String::new();
    encode(&mut text, &registry).map_err(anyhow::Error::from)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}

fn registry(status: HealthStatus, now: Timestamp) -> Registry {
    let mut registry = Registry::with_prefix("writegate");
    let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
    registry.register("build", "The running version", version);
    let flag = |is_set: bool| ConstGauge::new(i64::from(is_set));
    let is_ready = status.why_not_ready().is_none();
    let store_up = status.queue.is_some();
    registry.register("ready", "Whether /readyz answers 200", flag(is_ready));
    registry.register("store_up", "Whether the store answers", flag(store_up));
    if let Some(up) = status.ledger_up {
        registry.register("ledger_up", "Whether the ledger can be written", flag(up));
        COUNTS.register_traffic(&mut registry);
    }
    COUNTS.register_retention(&mut registry);
    if let Some(queue) = status.queue {
        let scope = status.ledger_up.map_or("store", |_| "gate");
        let scoped = registry.sub_registry_with_label(("scope".into(), scope.into()));
        let pending = ConstGauge::new(queue.pending as i64);
        scoped.register("holds_pending", "Holds that wait for a person", pending);
        let waited = now.duration_since(queue.oldest.unwrap_or(now)).as_secs();
        let help = "How long the oldest pending hold has waited";
        scoped.register("oldest_hold_seconds", help, ConstGauge::new(waited.max(0)));
    }
    registry
}
