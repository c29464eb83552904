//! Every error is `application/problem+json` (RFC 9457).

use axum::body::{Body, to_bytes};
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde_json::json;

use crate::store::NotDecided;

const LONGEST_DETAIL: usize = 128 << 10;

pub(super) struct Problem(StatusCode, String);

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self(status, detail.to_string())
    }

    pub fn bad_request(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        tracing::warn!("the console failed: {error:#}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

impl From<NotDecided> for Problem {
    fn from(refused: NotDecided) -> Self {
        match refused {
            NotDecided::Unknown(_) => Self::new(StatusCode::NOT_FOUND, refused),
            NotDecided::TooLate(_) => Self::new(StatusCode::CONFLICT, refused),
        }
    }
}

/// Plain text, like axum's own errors. `as_json` converts both.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

pub(super) async fn as_json(response: Response) -> Response {
    let status = response.status();
    if status.as_u16() < 400 {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let text = to_bytes(body, LONGEST_DETAIL).await.unwrap_or_default();
    let title = status.canonical_reason().unwrap_or_default();
    let detail = match text.is_empty() {
        true => title.into(),
        false => String::from_utf8_lossy(&text),
    };
    let problem = json!({ "title": title, "status": status.as_u16(), "detail": detail });
    let headers = &mut head.headers;
    headers.remove(CONTENT_LENGTH);
    let content_type = HeaderValue::from_static("application/problem+json");
    headers.insert(CONTENT_TYPE, content_type);
    if status == StatusCode::UNAUTHORIZED {
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    Response::from_parts(head, Body::from(problem.to_string()))
}
