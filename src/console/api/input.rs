//! Request bodies.

use axum::extract::{FromRequest, Request};
use bytes::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Problem;

const LONGEST_REMARK: usize = 2000;

/// JSON, where no body at all stands for `{}`.
pub(super) struct Input<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Input<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let body = Bytes::from_request(request, state)
            .await
            .map_err(|refused| Problem::new(refused.status(), refused.body_text()))?;
        serde_json::from_slice(if body.is_empty() { b"{}" } else { &body })
            .map(Self)
            .map_err(|error| {
                Problem::bad_request(format!("The body does not fit this route: {error}."))
            })
    }
}

/// An approver's text for the client. Blank is the same as none.
#[derive(Default, Deserialize)]
#[serde(try_from = "Option<String>")]
pub(super) struct Remark(pub Option<String>);

impl TryFrom<Option<String>> for Remark {
    type Error = String;

    fn try_from(text: Option<String>) -> Result<Self, String> {
        let text = text.as_deref().unwrap_or_default().trim();
        if text.chars().count() > LONGEST_REMARK {
            return Err(format!("the text is over {LONGEST_REMARK} characters"));
        }
        Ok(Self((!text.is_empty()).then(|| text.to_owned())))
    }
}
