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

#[derive(Clone)]
pub(super) struct Approver {
    pub name: String,
    token_hash: String,
}

impl Approver {
    pub async fn is_revoked(&self, shared: &Shared) -> Result<bool> {
        Ok(name_of(shared, self.token_hash.clone()).await?.is_none())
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
    request
        .extensions_mut()
        .insert(Approver { name, token_hash });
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
