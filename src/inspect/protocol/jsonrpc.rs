//! JSON-RPC, and MCP on top of it.

use crate::inspect::limits::Budget;
use crate::model::{Inspection, MESSAGE_METHOD, Operation};

pub(super) const DESCRIPTION: &str = "a JSON-RPC call";
const CALL_TOOL: &str = "tools/call";

pub(super) fn is_key(key: &str) -> bool {
    key.eq_ignore_ascii_case("jsonrpc")
}

pub(super) fn operations(call: &Operation, budget: &mut Budget) -> Inspection {
    let has = |name: &str| {
        let fields = call.body_fields().iter();
        let mut members = fields.filter_map(|field| field.key.split('.').next());
        members.any(|member| member.eq_ignore_ascii_case(name))
    };
    let is_meteor = || call.method == MESSAGE_METHOD && call.body_values("msg").eq(["method"]);
    // Version 1.0 has no `jsonrpc` member.
    if !(has("jsonrpc") || has("method") && has("params") && has("id") && !is_meteor()) {
        return Ok(Vec::new());
    }
    let mut operations = Vec::new();
    for method in call.body_values("method") {
        let before = operations.len();
        if method == CALL_TOOL {
            for tool in call.body_values("params.name") {
                operations.push(call.named(format!("rpc:{CALL_TOOL}:{tool}"), budget)?);
            }
        }
        if operations.len() == before {
            operations.push(call.named(format!("rpc:{method}"), budget)?);
        }
    }
    if operations.is_empty() && (has("result") || has("error")) {
        operations.push(call.named("rpc-reply".into(), budget)?);
    }
    Ok(operations)
}
