//! tRPC: `/trpc/a,b?batch=1` is two operations, at `/trpc/a` and `/trpc/b`.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use crate::inspect::fields::{self, within};
use crate::inspect::limits::Budget;
use crate::model::{Body, Field, Inspection, Operation};

pub(super) fn operations(request: &Operation, budget: &mut Budget) -> Inspection {
    let path = request.path.trim_end_matches('/');
    let (base, procedures) = path.rsplit_once('/').unwrap_or_default();
    let is_batch = fields::values(&request.query, "batch").any(|value| value == "1");
    let names_trpc = Cow::from(percent_decode_str(base))
        .windows(4)
        .any(|word| word.eq_ignore_ascii_case(b"trpc"));
    if procedures.is_empty() || !(names_trpc || is_batch && procedures.contains(['.', ','])) {
        return Ok(Vec::new());
    }
    let kind = match request.method.as_str() {
        "GET" | "HEAD" | "OPTIONS" => "query",
        _ => "mutation",
    };
    let procedures = procedures.replace("%2c", ",").replace("%2C", ",");
    let procedures: Vec<_> = procedures.split(',').collect();
    // A batch keys each call's input by its position. Any other field counts for every call.
    let in_input = |field: &Field| {
        let first = field.name.split(['.', '[']).next()?;
        let position = first
            .parse()
            .ok()
            .filter(|at| is_batch && *at < procedures.len())?;
        Some((position, within(field, first)?))
    };
    let (mut inputs, shared) = fields::group(request.body_fields(), &in_input);
    let mut operations = Vec::new();
    for (position, procedure) in procedures.into_iter().enumerate() {
        let name = percent_decode_str(procedure).decode_utf8_lossy();
        let mut operation = request.named(format!("trpc:{kind}:{name}"), budget)?;
        if let Body::Fields(_) = request.body {
            let mut fields = inputs.remove(&position).unwrap_or_default();
            fields.extend_from_slice(&shared);
            operation.body = Body::Fields(fields.into());
        }
        operation.path = format!("{base}/{procedure}");
        operation.other_paths.push(request.path.clone());
        operations.push(operation);
    }
    Ok(operations)
}
