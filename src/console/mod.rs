//! What the admin address serves.

use axum::routing::get;
use axum::{Json, Router};

pub(crate) fn routes() -> Router {
    Router::new().route(
        "/healthz",
        get(async || Json(serde_json::json!({ "status": "ok" }))),
    )
}
