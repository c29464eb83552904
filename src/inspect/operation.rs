//! Makes one operation of an HTTP request, and derives others from it.

use std::sync::Arc;

use http::header::CONTENT_TYPE;
use mime::Mime;

use super::body::{ParsedBody, form};
use super::fields::{self, Fields};
use super::limits::Budget;
use super::overrides;
use crate::model::{Body, Field, MESSAGE_METHOD, Operation, Request, Uninspectable};

/// A whole request as one operation, before any protocol is considered.
pub(super) fn of_request(
    request: Request,
    parsed: ParsedBody,
    budget: &mut Budget,
) -> Result<Operation, Uninspectable> {
    if request.method.eq_ignore_ascii_case(MESSAGE_METHOD) {
        let why = format!("the method {MESSAGE_METHOD} is kept for WebSocket messages");
        return Err(Uninspectable(why));
    }
    let mut operation = of_head(request, budget)?;
    // An override counts even in a body that turns out to be unreadable further on.
    overrides::apply_methods(&mut operation, &parsed.fields);
    match parsed.body {
        Body::Unreadable(why) => operation.give_up_on_body(&why, &parsed.fields),
        body => operation.body = body,
    }
    Ok(operation)
}

/// A request's URL and headers as an operation with no body.
pub(super) fn of_head(request: Request, budget: &mut Budget) -> Result<Operation, Uninspectable> {
    let mut operation = without_fields(request);
    let mut fields = Fields::new(budget);
    form::read(
        split_target(request.target).1.as_bytes(),
        false,
        &mut fields,
    )?;
    for target in overrides::targets(request.headers) {
        let (path, query) = split_target(&target);
        operation.other_paths.push(path.to_owned());
        form::read(query.as_bytes(), true, &mut fields)?;
    }
    operation.query = fields.finish();
    Ok(operation)
}

pub(super) fn without_fields(request: Request) -> Operation {
    Operation {
        method: request.method.to_owned(),
        other_methods: Vec::new(),
        origin: request.origin.clone(),
        path: split_target(request.target).0.to_owned(),
        other_paths: Vec::new(),
        query: Arc::default(),
        headers: Arc::new(request.headers.clone()),
        body: Body::Empty,
        patch: None,
        name: None,
        code: None,
        opaque: None,
    }
}

fn split_target(target: &str) -> (&str, &str) {
    target.split_once('?').unwrap_or((target, ""))
}

impl Operation {
    pub(super) fn body_fields(&self) -> &[Field] {
        self.body.fields()
    }

    pub(super) fn query_and_body(&self) -> impl Iterator<Item = &Field> {
        self.query.iter().chain(self.body_fields())
    }

    pub(super) fn body_values<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        fields::values(self.body_fields(), key)
    }

    /// Every value of a key in the query and in the body.
    pub(super) fn values<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        fields::values(&self.query, key).chain(self.body_values(key))
    }

    pub(super) fn content_type(&self) -> Option<Mime> {
        self.headers.get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()
    }

    /// Why the body's fields are unknown, if they are.
    pub(super) fn unread_reason(&self) -> Option<&str> {
        match &self.body {
            Body::Empty | Body::Fields(_) => None,
            Body::File => Some("its body is a file"),
            Body::Unreadable(why) => Some(why),
        }
    }

    /// A copy with a name, counted against the request's limits.
    pub(super) fn named(&self, name: String, budget: &mut Budget) -> Result<Self, Uninspectable> {
        budget.count_operation(self, name.len())?;
        let mut operation = self.clone();
        operation.name = Some(name);
        Ok(operation)
    }

    /// A copy with another body, counted against the request's limits.
    pub(super) fn with_fields(
        &self,
        fields: Vec<Field>,
        budget: &mut Budget,
    ) -> Result<Self, Uninspectable> {
        let mut operation = self.clone();
        operation.body = if fields.is_empty() {
            Body::Empty
        } else {
            Body::Fields(fields.into())
        };
        budget.count_operation(&operation, 0)?;
        Ok(operation)
    }

    /// A copy whose body is the fields that were salvaged from its unreadable body.
    pub(super) fn with_salvaged_body(&self) -> Self {
        let (salvaged, query): (Vec<_>, Vec<_>) =
            self.query.iter().cloned().partition(|field| field.shadow);
        Self {
            query: query.into(),
            body: Body::Fields(salvaged.into()),
            ..self.clone()
        }
    }
}
