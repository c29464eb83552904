//! The JSON routes, as `openapi.json` describes them.

mod entries;
mod events;
mod health;
mod holds;
mod input;
mod rules;
mod tasks;
mod teach;

use axum::handler::Handler;
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Extension, Json, Router, middleware};
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::Shared;
use super::access::{self, Approver};
use super::problem::Problem;
use crate::model::TaskChange;

const OPENAPI: &str = include_str!("openapi.json");

type Answer<T> = Result<Json<T>, Problem>;

struct Route {
    #[cfg(test)]
    method: MethodFilter,
    path: &'static str,
    handler: MethodRouter<Shared>,
}

fn route<T: 'static>(
    method: MethodFilter,
    path: &'static str,
    handler: impl Handler<T, Shared>,
) -> Route {
    Route {
        #[cfg(test)]
        method,
        path,
        handler: on(method, handler),
    }
}

const GET: MethodFilter = MethodFilter::GET;
const POST: MethodFilter = MethodFilter::POST;
const DELETE: MethodFilter = MethodFilter::DELETE;

fn public_routes() -> Vec<Route> {
    let openapi = async || ([(CONTENT_TYPE, "application/json")], OPENAPI);
    vec![
        route(GET, "/healthz", health::alive),
        route(GET, "/readyz", health::ready),
        route(GET, "/metrics", health::metrics),
        route(GET, "/api/openapi.json", openapi),
    ]
}

fn approver_routes() -> Vec<Route> {
    let one = |change| move |by, id, body| tasks::change(change, by, id, body);
    let all = |change| move |by, body| tasks::change_all(change, by, body);
    vec![
        route(GET, "/api/me", me),
        route(GET, "/api/holds", holds::pending),
        route(GET, "/api/holds/{id}", holds::one),
        route(POST, "/api/holds/{id}/approve", holds::approve),
        route(POST, "/api/holds/{id}/deny", holds::deny),
        route(POST, "/api/holds/{id}/ask-screenshot", holds::ask),
        route(POST, "/api/holds/{id}/cancel-task", holds::cancel_task),
        route(POST, "/api/holds/{id}/reveal", holds::reveal),
        route(POST, "/api/redact", holds::redact),
        route(GET, "/api/notes/{id}/image", tasks::note_image),
        route(GET, "/api/entries", entries::search),
        route(GET, "/api/tasks", tasks::list),
        route(GET, "/api/tasks/{id}", tasks::one),
        route(POST, "/api/tasks/{id}/pause", one(TaskChange::Pause)),
        route(POST, "/api/tasks/{id}/resume", one(TaskChange::Resume)),
        route(POST, "/api/tasks/{id}/cancel", one(TaskChange::Cancel)),
        route(POST, "/api/tasks/{id}/reopen", one(TaskChange::Reopen)),
        route(POST, "/api/pause", all(TaskChange::Pause)),
        route(POST, "/api/resume", all(TaskChange::Resume)),
        route(GET, "/api/gates", tasks::gates),
        route(GET, "/api/blocked", teach::blocked),
        route(GET, "/api/taught", teach::list),
        route(POST, "/api/taught", teach::add),
        route(DELETE, "/api/taught/{id}", teach::remove),
        route(POST, "/api/blocked/covered", teach::preview),
        route(GET, "/api/rules", rules::list),
        route(POST, "/api/rules/explain", rules::explain),
        route(GET, "/api/events", events::stream),
    ]
}

pub(super) fn router(shared: Shared) -> Router {
    let add = |router: Router<Shared>, route: Route| router.route(route.path, route.handler);
    let token = middleware::from_fn_with_state(shared.clone(), access::require_token);
    let guarded = approver_routes().into_iter().fold(Router::new(), add);
    public_routes()
        .into_iter()
        .fold(guarded.route_layer(token), add)
        .with_state(shared)
}

async fn me(Extension(approver): Extension<Approver>) -> Json<Value> {
    Json(json!({ "name": approver.name }))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_description_and_the_router_list_the_same_routes() {
        let document: Value = serde_json::from_str(OPENAPI).unwrap();
        let mut described = BTreeSet::new();
        for (path, operations) in document["paths"].as_object().unwrap() {
            for (method, operation) in operations.as_object().unwrap() {
                let is_open = operation["security"] == json!([]);
                described.insert((path.as_str(), method.as_str(), is_open));
            }
        }
        let mut routed = BTreeSet::new();
        for (routes, is_open) in [(public_routes(), true), (approver_routes(), false)] {
            for route in routes {
                let names = [(GET, "get"), (POST, "post"), (DELETE, "delete")];
                let (_, method) = names.iter().find(|name| name.0 == route.method).unwrap();
                routed.insert((route.path, *method, is_open));
            }
        }
        assert_eq!(described, routed);
    }
}
