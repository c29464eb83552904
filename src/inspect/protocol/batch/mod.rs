//! Batches of HTTP requests: what their two formats share.

pub(super) mod json;
pub(super) mod multipart;

use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::inspect::body::{self, ParsedBody};
use crate::inspect::error::unreadable_call;
use crate::inspect::fields::is_among;
use crate::inspect::limits::Budget;
use crate::inspect::operation;
use crate::model::{Body, Field, Inspection, Operation, Origin, Request, Uninspectable};

/// The name of the request that carries a batch. It is judged too, on the fields outside the list.
const ENVELOPE: &str = "batch";
const URL_KEYS: [&str; 4] = ["url", "path", "relativeUrl", "relative_url"];

fn is_endpoint(operation: &Operation) -> bool {
    let is_batch_word = |segment: &str| is_among(segment, &["batch", "$batch", "%24batch"]);
    let is_batch = |path: &str| path.split('/').any(is_batch_word);
    matches!(operation.body, Body::Fields(_) | Body::Unreadable(_))
        && (is_batch(&operation.path) || operation.values("rest_route").any(is_batch))
}

/// Refuses a request that was not unpacked, if some server would find a list of requests in it.
pub(super) fn refuse_if_batch(operation: &Operation) -> Result<(), Uninspectable> {
    let is_url = |field: &Field| {
        let key = fold_case(&field.key);
        key.strip_prefix("requests.")
            .is_some_and(|key| is_among(key, &URL_KEYS))
    };
    let is_mixed = |declared: &HeaderValue| {
        let declared = declared.as_bytes().to_ascii_lowercase();
        declared.starts_with(b"multipart/mixed")
    };
    let types = operation.headers.get_all(CONTENT_TYPE);
    if is_endpoint(operation)
        && (operation.query_and_body().any(is_url) || types.iter().any(is_mixed))
    {
        let otherwise = "it lies in another batch, or is not spelled as its format has it";
        let why = operation.unread_reason().unwrap_or(otherwise);
        return Err(unreadable_call("a batch", why));
    }
    Ok(())
}

/// Goes through upper case, since Go and .NET also take `ſ` for `s`.
fn fold_case(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

/// One request of a batch.
struct Item<'a> {
    method: &'a str,
    url: &'a str,
    headers: HeaderMap,
    body: Bytes,
    /// The body's fields, if the batch gives them as JSON of its own in place of `body`.
    fields: Arc<[Field]>,
}

impl Item<'_> {
    /// An item that names another site is judged for both, since the batch's site may ignore that.
    fn read(&self, envelope: &Operation, budget: &mut Budget) -> Inspection {
        let (folder, _) = envelope.path.rsplit_once('/').unwrap_or_default();
        let (named_origin, target) = resolve(self.url, folder)?;
        let other_origin = named_origin.filter(|origin| *origin != envelope.origin);
        let mut operations = Vec::new();
        for origin in [&envelope.origin].into_iter().chain(&other_origin) {
            let request = Request {
                method: &self.method.to_ascii_uppercase(),
                origin,
                target: target.split('#').next().unwrap_or_default(),
                headers: &self.headers,
                body: &self.body,
            };
            let body = if self.fields.is_empty() {
                body::read(request, budget)?
            } else {
                ParsedBody {
                    body: Body::Fields(Arc::clone(&self.fields)),
                    fields: Arc::clone(&self.fields),
                }
            };
            let mut operation = operation::of_request(request, body, budget)?;
            // Some sites take even a path with a leading slash to be below the batch's own.
            if self.url.starts_with('/') && !folder.is_empty() {
                let below_batch = format!("{folder}{}", operation.path);
                operation.other_paths.push(below_batch);
            }
            budget.count_operation(&operation, 0)?;
            operations.push(operation);
        }
        Ok(operations)
    }
}

/// The origin that an item's URL names, if any, and its target.
fn resolve(url: &str, folder: &str) -> Result<(Option<Origin>, String), Uninspectable> {
    match url.split_once("://") {
        Some((scheme, rest)) if !scheme.contains(['/', '?']) => {
            let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            let origin = Origin::parse(scheme.eq_ignore_ascii_case("https"), authority)
                .map_err(|_| malformed("has a bad host"))?;
            let target = target.strip_prefix('/').unwrap_or(target);
            Ok((Some(origin), format!("/{target}")))
        }
        _ if url.starts_with('/') => Ok((None, url.to_owned())),
        _ => Ok((None, format!("{folder}/{url}"))),
    }
}

fn add_header(headers: &mut HeaderMap, name: &str, value: &[u8]) -> Result<(), Uninspectable> {
    let name = HeaderName::try_from(name).map_err(|_| malformed("has a bad header"))?;
    let value = HeaderValue::from_bytes(value).map_err(|_| malformed("has a bad header"))?;
    let added = headers.try_append(name, value);
    added
        .map(drop)
        .map_err(|_| malformed("has too many headers"))
}

fn malformed(what: &str) -> Uninspectable {
    Uninspectable(format!("a request in the batch {what}"))
}
