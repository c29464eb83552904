//! The site's pages and actions. Some are forms and some are fetches, because a gate
//! holds the two kinds differently.

use askama::Template;
use axum::extract::rejection::FormRejection;
use axum::extract::{Path, Request, State};
use axum::middleware::{self, Next};
use axum::response::{Html, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, COOKIE, SET_COOKIE};
use http::{HeaderValue, StatusCode};

use super::articles::{Article, Edit, Section, Status};
use super::request_log::{Received, RequestLog};
use super::{Data, LIST};

/// Every visitor is signed in at once. The cookie only shows that the gate passes cookies on.
const SESSION: &str = "demo_session=editor";
const SET_SESSION: &str =
    "demo_session=editor; Path=/; Max-Age=86400; Secure; HttpOnly; SameSite=Lax";

type Reply<T> = Result<T, (StatusCode, &'static str)>;
const NO_ARTICLE: (StatusCode, &str) = (StatusCode::NOT_FOUND, "There is no such article.");

#[derive(Template)]
#[template(path = "app/demo/site/list.html")]
struct ListPage {
    articles: Vec<Article>,
    writes: Vec<Received>,
}

#[derive(Template)]
#[template(path = "app/demo/site/editor.html")]
struct EditorPage {
    article: Article,
    sections: [Section; 3],
    writes: Vec<Received>,
}

pub(super) fn router(data: Data) -> Router {
    let asset = |kind, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    let script = |text| asset("text/javascript", text);
    Router::new()
        .route("/", get(async || Redirect::to(LIST)))
        .route(LIST, get(list))
        .route("/admin/articles.json", get(list_json))
        .route("/admin/articles/delete-all", post(delete_all))
        .route("/admin/articles/{id}", get(editor))
        .route("/admin/articles/{id}/draft", post(save_draft))
        .route("/admin/articles/{id}/section", post(set_section))
        .route("/admin/articles/{id}/publish", post(publish))
        .route("/admin/articles/{id}/delete", post(delete))
        .route("/site.css", asset("text/css", include_str!("site.css")))
        .route("/site.js", script(include_str!("site.js")))
        .route("/editor.js", script(include_str!("editor.js")))
        .layer(middleware::from_fn_with_state(data.clone(), receive))
        // Below the layer, so that reading the log does not add to it.
        .route("/received", get(received))
        .with_state(data)
}

async fn receive(State(data): State<Data>, request: Request, next: Next) -> Response {
    let signed_in = (request.headers().get_all(COOKIE).iter())
        .filter_map(|header| header.to_str().ok())
        .flat_map(|cookies| cookies.split(';'))
        .any(|cookie| cookie.trim() == SESSION);
    data.log.lock().push(Received {
        method: request.method().to_string(),
        path: request.uri().path().to_owned(),
        signed_in,
    });
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if !signed_in {
        headers.insert(SET_COOKIE, HeaderValue::from_static(SET_SESSION));
    }
    response
}

async fn received(State(data): State<Data>) -> Json<RequestLog> {
    Json(data.log.lock().clone())
}

async fn list(State(data): State<Data>) -> Reply<Html<String>> {
    let articles = data.articles.lock().values().cloned().collect();
    let writes = data.log.lock().writes();
    render(&ListPage { articles, writes })
}

async fn list_json(State(data): State<Data>) -> Json<Vec<Article>> {
    Json(data.articles.lock().values().cloned().collect())
}

async fn editor(State(data): State<Data>, Path(id): Path<u32>) -> Reply<Html<String>> {
    let article = data.articles.lock().get(&id).cloned().ok_or(NO_ARTICLE)?;
    let writes = data.log.lock().writes();
    render(&EditorPage {
        article,
        sections: Section::ALL,
        writes,
    })
}

async fn save_draft(
    State(data): State<Data>,
    Path(id): Path<u32>,
    Form(edit): Form<Edit>,
) -> Reply<Json<Article>> {
    let mut articles = data.articles.lock();
    let article = articles.get_mut(&id).ok_or(NO_ARTICLE)?;
    article.apply(edit);
    Ok(Json(article.clone()))
}

async fn set_section(
    State(data): State<Data>,
    Path(id): Path<u32>,
    Form(edit): Form<Edit>,
) -> Reply<Redirect> {
    let mut articles = data.articles.lock();
    articles.get_mut(&id).ok_or(NO_ARTICLE)?.apply(edit);
    Ok(Redirect::to(&format!("{LIST}/{id}")))
}

async fn publish(
    State(data): State<Data>,
    Path(id): Path<u32>,
    form: Result<Form<Edit>, FormRejection>,
) -> Reply<Redirect> {
    let mut articles = data.articles.lock();
    let article = articles.get_mut(&id).ok_or(NO_ARTICLE)?;
    // With no form, as from `curl -X POST`, the saved text is published.
    let edit = form.map(|Form(edit)| edit).unwrap_or_default();
    article.emailed |= edit.email_subscribers.is_some();
    article.apply(edit);
    article.status = Status::Published;
    Ok(Redirect::to(&format!("{LIST}/{id}")))
}

async fn delete(State(data): State<Data>, Path(id): Path<u32>) -> Reply<Json<Article>> {
    data.articles.lock().remove(&id).map(Json).ok_or(NO_ARTICLE)
}

async fn delete_all(State(data): State<Data>) -> Redirect {
    data.articles.lock().clear();
    Redirect::to(LIST)
}

fn render(page: &impl Template) -> Reply<Html<String>> {
    let failed = |_| {
        (
            StatusCode::INTERNAL_SERVER_ERROR,
            "The page cannot be shown.",
        )
    };
    page.render().map(Html).map_err(failed)
}
