//! tRPC: `/trpc/a,b?batch=1` is two operations, at `/trpc/a` and `/trpc/b`.

use std::borrow::Cow;
use std::collections::HashMap;

use super::parts::within;
use crate::inspect::limits::Budget;
use crate::model::{Body, Field, Operation, Uninspectable};

pub(super) fn operations(
    request: &Operation,
    budget: &mut Budget,
) -> Result<Option<Vec<Operation>>, Uninspectable> {
    let Some((base, procedures)) = request.path.trim_end_matches('/').rsplit_once('/') else {
        return Ok(None);
    };
    let is_batch = super::parts::values(&request.query, "batch").any(|value| value == "1");
    let names_trpc = Cow::from(percent_encoding::percent_decode_str(base))
        .windows(4)
        .any(|word| word.eq_ignore_ascii_case(b"trpc"));
    if procedures.is_empty() || !(names_trpc || is_batch && procedures.contains(['.', ','])) {
        return Ok(None);
    }
    let kind = if matches!(request.method.as_str(), "GET" | "HEAD" | "OPTIONS") {
        "query"
    } else {
        "mutation"
    };
    let procedures = procedures.replace("%2c", ",").replace("%2C", ",");
    let procedures: Vec<_> = procedures.split(',').collect();
    let (mut inputs, shared) = inputs(
        request.body_fields(),
        if is_batch { procedures.len() } else { 0 },
    );
    let mut operations = Vec::new();
    for (position, procedure) in procedures.into_iter().enumerate() {
        let name = percent_encoding::percent_decode_str(procedure).decode_utf8_lossy();
        let mut operation = request.named(format!("trpc:{kind}:{name}"), budget)?;
        if let Body::Fields(_) = request.body {
            let mut fields = inputs.remove(&position).unwrap_or_default();
            fields.extend_from_slice(&shared);
            operation.body = Body::Fields(fields.into());
        }
        operation.other_paths.push(std::mem::replace(
            &mut operation.path,
            format!("{base}/{procedure}"),
        ));
        operations.push(operation);
    }
    Ok(Some(operations))
}

/// Each call's own fields, and those that belong to no call and so count for all.
fn inputs(fields: &[Field], calls: usize) -> (HashMap<usize, Vec<Field>>, Vec<Field>) {
    let (mut inputs, mut shared) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for field in fields {
        let first = field.name.split(['.', '[']).next().unwrap_or_default();
        match first
            .parse()
            .ok()
            .filter(|position| *position < calls)
            .zip(within(field, first))
        {
            Some((position, field)) => inputs.entry(position).or_default().push(field),
            None => shared.push(field.clone()),
        }
    }
    (inputs, shared)
}
