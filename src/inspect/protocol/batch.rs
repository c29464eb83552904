//! JSON batches of HTTP requests, as OData, Azure and WordPress take them.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::parts::{self, within};
use crate::inspect::limits::Budget;
use crate::inspect::{http_operation, overrides};
use crate::model::{Body, Field, Inspection, Operation, Origin, Request, Uninspectable};

const METHOD_KEYS: [&str; 2] = ["method", "httpMethod"];
const URL_KEYS: [&str; 4] = ["url", "path", "relativeUrl", "relative_url"];
const BODY_KEYS: [&str; 2] = ["body", "content"];

/// The name of the request that carries a batch. It is judged too, on the fields outside the list.
pub(super) const ENVELOPE: &str = "batch";

pub(super) fn is_endpoint(operation: &Operation) -> bool {
    let is_batch = |path: &str| {
        path.split('/').any(|segment| {
            ["batch", "$batch", "%24batch"]
                .iter()
                .any(|word| segment.eq_ignore_ascii_case(word))
        })
    };
    matches!(operation.body, Body::Fields(_) | Body::Unreadable(_))
        && (is_batch(&operation.path) || operation.values("rest_route").any(is_batch))
}

/// Whether some server would find a list of requests in it, under any spelling.
pub(super) fn holds_requests(operation: &Operation) -> bool {
    let is_url = |field: &Field| {
        let key = field.key.to_uppercase().to_lowercase();
        (key.strip_prefix("requests."))
            .is_some_and(|key| URL_KEYS.iter().any(|url| url.eq_ignore_ascii_case(key)))
    };
    let is_mixed = |declared: &HeaderValue| {
        (declared.as_bytes().to_ascii_lowercase()).starts_with(b"multipart/mixed")
    };
    is_endpoint(operation)
        && (operation
            .query
            .iter()
            .chain(operation.body_fields())
            .any(is_url)
            || operation.headers.get_all(CONTENT_TYPE).iter().any(is_mixed))
}

pub(super) fn operations(
    envelope: &Operation,
    _: Request,
    budget: &mut Budget,
) -> Result<Option<Vec<Operation>>, Uninspectable> {
    if !is_endpoint(envelope) {
        return Ok(None);
    }
    let (items, others) = parts::items(envelope.body_fields(), "requests");
    if items.is_empty()
        || !items
            .iter()
            .any(|item| item.iter().any(|field| URL_KEYS.contains(&&*field.name)))
    {
        return Ok(None);
    }
    if others.iter().any(|field| is_miscased(field, &["requests"])) {
        return Err(malformed("is listed under another spelling of `requests`"));
    }
    let mut operations = vec![
        envelope
            .with_fields(others, budget)?
            .named(ENVELOPE.into(), budget)?,
    ];
    for item in items {
        operations.extend(of_item(envelope, &item, budget)?);
    }
    Ok(Some(operations))
}

fn of_item(envelope: &Operation, item: &[Field], budget: &mut Budget) -> Inspection {
    if (item.iter()).any(|field| is_miscased(field, &BODY_KEYS) || is_miscased(field, &["headers"]))
    {
        return Err(malformed(
            "names its body or headers in another letter case",
        ));
    }
    let method = only(item, &METHOD_KEYS)?.unwrap_or("POST");
    let url = only(item, &URL_KEYS)?.ok_or_else(|| malformed("has no URL"))?;
    let mut headers = HeaderMap::new();
    for header in item.iter().filter_map(|field| within(field, "headers")) {
        let parsed = HeaderName::try_from(&header.key)
            .ok()
            .zip(HeaderValue::try_from(&header.value).ok());
        let (name, value) = parsed.ok_or_else(|| malformed("has a bad header"))?;
        headers
            .try_append(name, value)
            .map_err(|_| malformed("has too many headers"))?;
    }
    let fields: Vec<_> = item
        .iter()
        .filter_map(|field| BODY_KEYS.iter().find_map(|key| within(field, key)))
        .collect();
    // A body that is one string is a form, or is encoded in some way that only the site knows.
    let text = item
        .iter()
        .find(|field| BODY_KEYS.contains(&&*field.name) && !field.shadow && field.value != "null");
    if text.is_some_and(|text| text.value.contains('=') && !text.value.ends_with('=')) {
        headers
            .entry(CONTENT_TYPE)
            .or_insert(HeaderValue::from_static(
                "application/x-www-form-urlencoded",
            ));
    }
    let body = Bytes::from(text.map(|text| text.value.clone()).unwrap_or_default());
    let mut operations = Vec::new();
    for mut operation in inner(
        envelope,
        Inner {
            method,
            url,
            headers,
            body,
        },
        budget,
    )? {
        if !fields.is_empty() {
            if text.is_some() {
                return Err(malformed("has two bodies"));
            }
            overrides::apply_methods(&mut operation, &fields);
            operation.body = Body::Fields(fields.clone().into());
        }
        operations.extend(super::of_batched(operation, budget)?);
    }
    Ok(operations)
}

/// Go and .NET take `Body` for `body`, so what stands under it must not go unread.
fn is_miscased(field: &Field, keys: &[&str]) -> bool {
    let first = field.key.split('.').next().unwrap_or_default();
    // Through upper case, since they also take `ſ` for `s`.
    let folded = first.to_uppercase().to_lowercase();
    folded != first && keys.contains(&&*folded)
}

/// Servers differ over a key given twice or in another letter case, so neither is accepted.
fn only<'a>(item: &'a [Field], keys: &[&str]) -> Result<Option<&'a str>, Uninspectable> {
    let mut found = item
        .iter()
        .filter(|field| keys.iter().any(|key| field.key.eq_ignore_ascii_case(key)));
    match (found.next(), found.next()) {
        (None, _) => Ok(None),
        (Some(field), None) if keys.contains(&&*field.name) && !field.shadow => {
            Ok(Some(&field.value))
        }
        _ => Err(malformed(&format!(
            "does not give its {} plainly and once",
            keys[0]
        ))),
    }
}

pub(super) struct Inner<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// One request of a batch. If it names another site it is judged for both, since the batch's own
/// site may well ignore that.
pub(super) fn inner(envelope: &Operation, inner: Inner, budget: &mut Budget) -> Inspection {
    let folder = &envelope.path[..envelope.path.rfind('/').unwrap_or(0)];
    let (named, target) = match inner
        .url
        .split_once("://")
        .filter(|(scheme, _)| !scheme.contains(['/', '?']))
    {
        Some((scheme, rest)) => {
            let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            let origin = Origin::parse(scheme.eq_ignore_ascii_case("https"), authority)
                .map_err(|_| malformed("has a bad host"))?;
            (
                Some(origin),
                format!("/{}", target.strip_prefix('/').unwrap_or(target)),
            )
        }
        None if inner.url.starts_with('/') => (None, inner.url.to_owned()),
        None => (None, format!("{folder}/{}", inner.url)),
    };
    let (method, target) = (
        inner.method.to_ascii_uppercase(),
        target.split('#').next().unwrap_or_default(),
    );
    let mut operations = Vec::new();
    for origin in [&envelope.origin]
        .into_iter()
        .chain(named.as_ref().filter(|named| **named != envelope.origin))
    {
        let mut operation = http_operation(
            Request {
                method: &method,
                origin,
                target,
                headers: &inner.headers,
                body: &inner.body,
            },
            budget,
        )?;
        // Some sites take even a path with a leading slash to be below the batch's own.
        if inner.url.starts_with('/') && !folder.is_empty() {
            operation
                .other_paths
                .push(format!("{folder}{}", operation.path));
        }
        budget.spend_on_operation(&operation, 0)?;
        operations.push(operation);
    }
    Ok(operations)
}

pub(super) fn malformed(what: &str) -> Uninspectable {
    Uninspectable(format!("a request in the batch {what}"))
}
