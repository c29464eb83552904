//! `http://writegate.internal/`: where a client learns about its own task and adds its own claims.
//! Nothing here approves, resumes or lets anything leave.

mod attempt;
mod client;
mod labelled_test;
mod news;
mod notes;
mod queries;
mod status;
mod steps;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, ORIGIN, REFERER, UPGRADE_INSECURE_REQUESTS};
use http::{HeaderMap, HeaderValue, StatusCode, Uri};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tower_service::Service;

pub(crate) use client::{GateClient, segment};
pub(crate) use news::warning;
pub(crate) use notes::LARGEST_IMAGE;

use crate::audit::verify::Criteria;
use crate::gate::Gate;
use crate::model::{PublicKey, TaskId};
use crate::store::Pool;
use crate::system::body::{self, Body};

pub(crate) const HOST: &str = "writegate.internal";

/// The task that is asking, and what its routes may use.
#[derive(Clone)]
struct Caller {
    task: TaskId,
    gate: Arc<Gate>,
    store: Pool,
    key: PublicKey,
    expected: Arc<Criteria>,
}

pub(crate) struct Internal {
    routes: Router,
    gate: Arc<Gate>,
    store: Pool,
    key: PublicKey,
    expected: Arc<Criteria>,
}

impl Internal {
    pub fn new(gate: Arc<Gate>, store: Pool, key: PublicKey, expected: Criteria) -> Self {
        let routes = Router::new()
            .route("/", get(status::task))
            .route("/holds/{id}", get(status::hold))
            .route("/holds/{id}/screenshot", post(notes::screenshot_for_hold))
            .route("/screenshot", post(notes::screenshot))
            .route("/screenshot-requests", get(status::screenshot_requests))
            .route("/stopped", get(queries::stopped))
            .route("/classify", post(queries::classify))
            .route("/report", get(queries::report))
            .route("/test", get(labelled_test::failures))
            .route("/plan", post(steps::submit))
            .route("/steps/{id}", post(steps::announce))
            .route("/steps/{id}/result", post(steps::report))
            .route("/notes", post(notes::note))
            .route("/help", post(notes::help))
            .fallback(async || {
                Problem::not_found("There is no such route; GET / describes the task.")
            })
            .method_not_allowed_fallback(async || {
                let detail = "Read with GET, and add with POST.";
                Problem(StatusCode::METHOD_NOT_ALLOWED, detail.into())
            })
            .layer(DefaultBodyLimit::max(LARGEST_IMAGE));
        Self {
            routes,
            gate,
            store,
            key,
            expected: Arc::new(expected),
        }
    }

    pub async fn serve(&self, task: &TaskId, request: Request) -> http::Response<Body> {
        let (mut head, body) = self.route(task, request).await.into_response().into_parts();
        let no_store = HeaderValue::from_static("no-store");
        head.headers.insert(CACHE_CONTROL, no_store);
        http::Response::from_parts(head, body::boxed(body.collect().await.unwrap_or_default()))
    }

    async fn route(&self, task: &TaskId, mut request: Request) -> Result<Response, Problem> {
        if is_from_a_page(request.headers()) {
            let detail = format!("{HOST} is for the client itself, and refuses web pages.");
            return Err(Problem(StatusCode::FORBIDDEN, detail));
        }
        request.extensions_mut().insert(Caller {
            task: task.clone(),
            gate: Arc::clone(&self.gate),
            store: self.store.clone(),
            key: self.key,
            expected: Arc::clone(&self.expected),
        });
        let Ok(response) = self.routes.clone().call(request).await;
        if response.status() == StatusCode::PAYLOAD_TOO_LARGE {
            let limit = LARGEST_IMAGE >> 20;
            let detail = format!("The body is larger than the limit of {limit} MiB.");
            return Err(Problem(response.status(), detail));
        }
        Ok(response)
    }
}

/// A browser marks every navigation, every POST and every request whose answer a script may read.
fn is_from_a_page(headers: &HeaderMap) -> bool {
    [ORIGIN, REFERER, UPGRADE_INSECURE_REQUESTS]
        .iter()
        .any(|name| headers.contains_key(name))
        || headers.contains_key("sec-fetch-site")
}

fn parameter(uri: &Uri, wanted: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    let (_, value) = pairs.find(|(name, _)| name == wanted)?;
    Some(value.into_owned())
}

/// An error response: its status, and the `detail` of its `application/problem+json` body.
struct Problem(StatusCode, String);

type Answer = Result<Json<Value>, Problem>;

impl Problem {
    fn bad_request(detail: String) -> Self {
        Self(StatusCode::BAD_REQUEST, detail)
    }

    fn not_found(detail: &str) -> Self {
        Self(StatusCode::NOT_FOUND, detail.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(status, detail) = self;
        let title = status.canonical_reason();
        let body = json!({ "title": title, "status": status.as_u16(), "detail": detail });
        let headers = [(CONTENT_TYPE, "application/problem+json")];
        (status, headers, Json(body)).into_response()
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let detail = format!("The store cannot be used: {error}.");
        Self(StatusCode::SERVICE_UNAVAILABLE, detail)
    }
}
