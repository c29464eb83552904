//! JSON batches of HTTP requests, as OData, Azure and WordPress take them.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};

use super::{ENVELOPE, Item, URL_KEYS, add_header, fold_case, is_endpoint, malformed};
use crate::inspect::fields::{self, is_among, within};
use crate::inspect::limits::Budget;
use crate::inspect::protocol::Contents;
use crate::model::{Field, Operation, Request, Uninspectable};

const METHOD_KEYS: [&str; 2] = ["method", "httpMethod"];
const BODY_KEYS: [&str; 2] = ["body", "content"];

pub(in crate::inspect::protocol) fn unpack(
    envelope: &Operation,
    _: Request,
    budget: &mut Budget,
) -> Result<Option<Contents>, Uninspectable> {
    if !is_endpoint(envelope) {
        return Ok(None);
    }
    let (items, others) = fields::items(envelope.body_fields(), "requests");
    let is_url = |field: &Field| URL_KEYS.contains(&&*field.name);
    if !items.iter().flatten().any(is_url) {
        return Ok(None);
    }
    if others.iter().any(|field| is_miscased(field, &["requests"])) {
        return Err(malformed("is listed under another spelling of `requests`"));
    }
    let without_list = envelope.with_fields(others, budget)?;
    let mut contents = Contents {
        operations: vec![without_list.named(ENVELOPE.into(), budget)?],
        requests: Vec::new(),
    };
    for item in items {
        contents
            .requests
            .extend(parse(&item)?.read(envelope, budget)?);
    }
    Ok(Some(contents))
}

fn parse(item: &[Field]) -> Result<Item<'_>, Uninspectable> {
    if (item.iter()).any(|field| is_miscased(field, &BODY_KEYS) || is_miscased(field, &["headers"]))
    {
        return Err(malformed(
            "names its body or headers in another letter case",
        ));
    }
    let method = single_value(item, &METHOD_KEYS)?.unwrap_or("POST");
    let url = single_value(item, &URL_KEYS)?.ok_or_else(|| malformed("has no URL"))?;
    let mut headers = HeaderMap::new();
    for header in item.iter().filter_map(|field| within(field, "headers")) {
        add_header(&mut headers, &header.key, header.value.as_bytes())?;
    }
    let in_body = |field| BODY_KEYS.iter().find_map(|key| within(field, key));
    let fields: Vec<_> = item.iter().filter_map(in_body).collect();
    // A body that is one string is a form, or is encoded in some way that only the site knows.
    let is_text = |field: &&Field| {
        BODY_KEYS.contains(&&*field.name) && !field.shadow && field.value != "null"
    };
    let text = item.iter().find(is_text).map(|field| field.value.clone());
    if text.is_some() && !fields.is_empty() {
        return Err(malformed("has two bodies"));
    }
    let text = text.unwrap_or_default();
    if text.contains('=') && !text.ends_with('=') {
        let form = HeaderValue::from_static("application/x-www-form-urlencoded");
        headers.entry(CONTENT_TYPE).or_insert(form);
    }
    Ok(Item {
        method,
        url,
        headers,
        body: text.into(),
        fields: fields.into(),
    })
}

/// Go and .NET take `Body` for `body`, so the fields under it must not go unread.
fn is_miscased(field: &Field, keys: &[&str]) -> bool {
    let first = field.key.split('.').next().unwrap_or_default();
    let folded = fold_case(first);
    folded != first && keys.contains(&&*folded)
}

/// Servers differ over a key given twice or in another letter case, so neither is accepted.
fn single_value<'a>(item: &'a [Field], keys: &[&str]) -> Result<Option<&'a str>, Uninspectable> {
    let mut found = item.iter().filter(|field| is_among(&field.key, keys));
    let Some(field) = found.next() else {
        return Ok(None);
    };
    if found.next().is_some() || field.shadow || !keys.contains(&&*field.name) {
        let what = format!("does not give its {} plainly and once", keys[0]);
        return Err(malformed(&what));
    }
    Ok(Some(&field.value))
}
