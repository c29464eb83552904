//! Protects the console from other web pages: DNS rebinding, cross-site requests and framing.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::{HeaderValue, Method, StatusCode};

use super::Exposure;
use super::problem::Problem;
use crate::model::Origin;

const SECURITY_HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
         img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub(super) async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in SECURITY_HEADERS {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}

pub(super) async fn check_request(
    State(exposure): State<Exposure>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    check(&exposure, &request)?;
    Ok(next.run(request).await)
}

fn check(exposure: &Exposure, request: &Request) -> Result<(), Problem> {
    let header = |name| {
        let value = request.headers().get(name)?;
        Some(value.to_str().unwrap_or_default())
    };
    let forbidden = |why| Problem::new(StatusCode::FORBIDDEN, why);
    let public = exposure.public.as_ref();
    let addressed = header("host")
        .and_then(|host| Origin::parse(exposure.tls.is_some(), host).ok())
        .filter(|to| cannot_be_rebound(to) || public.is_some_and(|ours| ours.host == to.host))
        .ok_or_else(|| {
            forbidden("The console does not go by that host name. Name it with --console-url.")
        })?;

    let is_ours = |origin: &str| {
        let mut ours = public.into_iter().chain([&addressed]);
        ours.any(|ours| ours.to_string() == origin)
    };
    let from_elsewhere = !header("origin").is_none_or(is_ours)
        || !matches!(
            header("sec-fetch-site"),
            None | Some("same-origin" | "none")
        );
    // A link in a chat message may open the page, which by itself holds no data.
    let follows_link = request.method() == Method::GET
        && request.uri().path() == "/"
        && header("sec-fetch-dest") == Some("document");
    if from_elsewhere && !follows_link {
        return Err(forbidden("The console takes no requests from other sites."));
    }

    let media_type = header("content-type").and_then(|text| text.parse::<mime::Mime>().ok());
    let is_json = media_type.is_some_and(|media| media.essence_str() == "application/json");
    if request.method() == Method::POST && !is_json {
        return Err(Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "A POST needs `Content-Type: application/json`.",
        ));
    }
    Ok(())
}

/// DNS rebinding needs a name that an attacker's server resolves. Any port is allowed, for tunnels.
fn cannot_be_rebound(origin: &Origin) -> bool {
    &*origin.host == "localhost" || origin.bare_host().parse::<IpAddr>().is_ok()
}
