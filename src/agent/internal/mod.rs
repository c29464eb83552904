//! `http://writegate.internal/`: where a client learns about its own task and adds its own claims.
//! Nothing here approves, resumes or lets anything leave.

mod claims;
mod client;
mod last_write;
mod questions;
mod status;
mod steps;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, ORIGIN, REFERER, UPGRADE_INSECURE_REQUESTS};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::BodyExt;
use tower_service::Service;

pub(crate) use claims::LARGEST_IMAGE;
pub(crate) use client::{GateClient, segment};

use crate::gate::Gate;
use crate::model::{PublicKey, TaskId};
use crate::store::Pool;
use crate::system::body::{self, Body};

pub(crate) const HOST: &str = "writegate.internal";

#[derive(Clone)]
struct Shared {
    gate: Arc<Gate>,
    store: Pool,
    key: PublicKey,
}

#[derive(Clone)]
pub(crate) struct Internal(Router);

impl Internal {
    pub fn new(gate: Arc<Gate>, store: Pool, key: PublicKey) -> Self {
        let routes = Router::new()
            .route("/", get(status::task))
            .route("/holds/{id}", get(status::hold))
            .route("/holds/{id}/screenshot", post(claims::screenshot_for_hold))
            .route("/screenshot", post(claims::screenshot))
            .route("/stopped", get(questions::stopped))
            .route("/classify", post(questions::classify))
            .route("/report", get(questions::report))
            .route("/plan", post(steps::submit))
            .route("/steps/{id}", post(steps::announce))
            .route("/steps/{id}/result", post(steps::report))
            .route("/notes", post(claims::note))
            .route("/help", post(claims::help))
            .fallback(async || {
                Problem(
                    StatusCode::NOT_FOUND,
                    "There is no such route; GET / describes the task.".into(),
                )
            })
            .method_not_allowed_fallback(async || {
                Problem(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "Read with GET, and add with POST.".into(),
                )
            })
            .layer(DefaultBodyLimit::max(claims::LARGEST_IMAGE));
        Self(routes.with_state(Shared { gate, store, key }))
    }

    pub async fn serve(&self, task: &TaskId, mut request: Request) -> http::Response<Body> {
        let mut response = if is_from_a_page(request.headers()) {
            Problem(
                StatusCode::FORBIDDEN,
                format!("{HOST} is for the client itself, and refuses web pages."),
            )
            .into_response()
        } else {
            request.extensions_mut().insert(task.clone());
            let Ok(response) = self.0.clone().call(request).await;
            match response.status() {
                status @ StatusCode::PAYLOAD_TOO_LARGE => {
                    let limit = claims::LARGEST_IMAGE >> 20;
                    Problem(
                        status,
                        format!("The body is larger than the limit of {limit} MiB."),
                    )
                    .into_response()
                }
                _ => response,
            }
        };
        response
            .headers_mut()
            .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        let (head, body) = response.into_parts();
        http::Response::from_parts(head, body::boxed(body.collect().await.unwrap_or_default()))
    }
}

/// A browser marks every navigation, every POST and every request whose answer a script may read.
fn is_from_a_page(headers: &HeaderMap) -> bool {
    [ORIGIN, REFERER, UPGRADE_INSECURE_REQUESTS]
        .iter()
        .any(|name| headers.contains_key(name))
        || headers.contains_key("sec-fetch-site")
}

struct Problem(StatusCode, String);

type Answer = Result<Json<serde_json::Value>, Problem>;

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let problem = serde_json::json!({ "title": self.0.canonical_reason(), "status": self.0.as_u16(), "detail": self.1 });
        (
            self.0,
            [(CONTENT_TYPE, "application/problem+json")],
            Json(problem),
        )
            .into_response()
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("The store cannot be used: {error}."),
        )
    }
}
