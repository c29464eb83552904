//! Authenticates approvers by bearer token. A cookie would also be sent to other ports of the host.

use anyhow::Result;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::StatusCode;
use http::header::AUTHORIZATION;

use super::problem::Problem;
use super::{Shared, token};
use crate::model::hash_secret;

/// Who is asking, and what their routes may use.
#[derive(Clone)]
pub(super) struct Approver {
    pub name: String,
    pub shared: Shared,
    token_hash: String,
}

impl Approver {
    pub async fn is_revoked(&self) -> Result<bool> {
        let name = name_of(&self.shared, self.token_hash.clone()).await?;
        Ok(name.is_none())
    }
}

pub(super) async fn require_token(
    State(shared): State<Shared>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let refused = |why| Problem::new(StatusCode::UNAUTHORIZED, why);
    let header = request.headers().get(AUTHORIZATION);
    let token_hash = header
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| hash_secret(token.trim()))
        .ok_or_else(|| refused("Send an approver's token as `Authorization: Bearer TOKEN`."))?;
    let name = name_of(&shared, token_hash.clone())
        .await?
        .ok_or_else(|| refused("The token is unknown or has been revoked."))?;
    let approver = Approver {
        name,
        shared,
        token_hash,
    };
    request.extensions_mut().insert(approver);
    Ok(next.run(request).await)
}

/// Hashes are compared, so the time taken reveals nothing about a token.
async fn name_of(shared: &Shared, token_hash: String) -> Result<Option<String>> {
    let state = shared.state.clone();
    shared
        .store
        .call(move |store| match token::current(&state)? {
            Some(owners) if hash_secret(&owners) == token_hash => Ok(Some(token::OWNER.into())),
            _ => store.approver_with(&token_hash),
        })
        .await
}
