//! Finds what a request holds besides fields: XML's calls, SQL statements and scripts.
//!
//! This step only adds facts. Every operation keeps its URL, its fields and any name that it had,
//! so a rule that asks about none of these facts matches as if the step were not there.

mod code;
mod opaque;
mod script;
mod sql;
mod xml;

use std::sync::Arc;

use super::limits::Budget;
use super::protocol;
use crate::model::{Body, Inspection, Operation, Request};
use opaque::WholeBody;

pub(super) fn of_request(operations: Vec<Operation>, request: Request) -> Inspection {
    // An object in S3 may be any file.
    if operations.iter().all(protocol::is_upload) {
        return Ok(operations);
    }
    let whole = match &operations[..] {
        [only] => opaque::of_request(only, request),
        _ => WholeBody::default(),
    };
    read(operations, &whole)
}

pub(super) fn of_message(operations: Vec<Operation>, data: &[u8], is_text: bool) -> Inspection {
    let whole = match operations.first().map(|first| &first.body) {
        Some(Body::Unreadable(_)) => opaque::of_message(data, is_text),
        _ => WholeBody::default(),
    };
    read(operations, &whole)
}

fn read(operations: Vec<Operation>, whole: &WholeBody) -> Inspection {
    if whole.opaque.is_none() && !operations.iter().any(code::may_hold_code) {
        return Ok(operations);
    }
    let budget = &mut Budget::default();
    let mut sql = sql::Reader::default();
    let mut found = Vec::with_capacity(operations.len());
    for mut operation in operations {
        if matches!(operation.body, Body::Unreadable(_)) {
            operation.opaque = whole.opaque.clone();
        }
        let codes = code::find(&operation, whole.text.as_deref(), &mut sql);
        let mut calls = Vec::new();
        if operation.name.is_none() {
            for name in &whole.calls {
                calls.push(operation.named(name.clone(), budget)?);
            }
        }
        if calls.is_empty() {
            calls.push(operation);
        }
        if codes.is_empty() {
            found.extend(calls);
            continue;
        }
        for call in calls {
            for code in &codes {
                budget.count_operation(&call, 0)?;
                let kind = code.kind.as_str();
                let sql_name = || kind.starts_with("sql:").then(|| kind.to_owned());
                found.push(Operation {
                    name: call.name.clone().or_else(sql_name),
                    code: Some(Arc::clone(code)),
                    ..call.clone()
                });
            }
        }
    }
    Ok(found)
}
