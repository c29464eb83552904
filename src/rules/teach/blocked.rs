//! Groups the ledger's blocked requests into lessons, and says which of them a rule covers. Pure.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use super::{Conditions, Lesson};
use crate::model::{Body, Entry, Field, Operation, Record, RequestFacts};
use crate::policy::Policy;
use crate::rules::draft::blocked::unmatched;
use crate::rules::endpoint::Endpoint;

/// One operation that no rule matched, rebuilt from its ledger entry.
pub(crate) struct BlockedOperation<'a> {
    pub entry: &'a Entry,
    pub facts: &'a RequestFacts,
    pub lesson: Lesson,
    operation: Operation,
    is_script: bool,
}

#[derive(Serialize)]
pub(crate) struct BlockedRow {
    #[serde(flatten)]
    pub lesson: Lesson,
    count: usize,
    last_seen: Timestamp,
    /// The URL of the latest request, redacted.
    example: String,
    /// No taught rule would pass any of these requests.
    pub only_scripts: bool,
}

/// What one row stands for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Grouping {
    Endpoint,
    /// An endpoint with the values that choose the action. Finding those takes far longer.
    Action,
}

impl<'a> BlockedOperation<'a> {
    /// Leaves out those that no rule can name exactly.
    pub fn all_in(entry: &'a Entry, grouping: Grouping) -> Vec<Self> {
        let Record::Request { facts, .. } = &entry.record else {
            return Vec::new();
        };
        let mut judged = facts.operations.iter().filter(|op| op.rule.is_none());
        let mut blocked = Vec::new();
        for operation in unmatched(facts).unwrap_or_default() {
            let operation = with_form_names(operation);
            let is_script = judged.next().is_some_and(|judged| judged.script);
            let host = operation.origin.authority();
            let name = operation.name.as_deref();
            let Some(endpoint) = Endpoint::of(&host, &operation.method, &operation.path, name)
            else {
                continue;
            };
            // The ledger does not say which field has the script, which no rule should quote.
            let conditions = match grouping {
                Grouping::Action if !is_script => Conditions::of_action(&operation),
                _ => Conditions::default(),
            };
            let lesson = Lesson {
                endpoint,
                conditions,
            };
            blocked.push(Self {
                entry,
                facts,
                lesson,
                operation,
                is_script,
            });
        }
        blocked
    }

    /// The script itself is not in the ledger, so a passing rule only seems to match it.
    pub fn is_covered_by(&self, policy: &Policy) -> bool {
        let verdict = policy.judge(&Ok(vec![self.operation.clone()]));
        verdict.rule.is_some() && (verdict.tier.stops() || !self.is_script)
    }
}

/// The ledger does not say whether a body was a form. Reading each name that is not spelled like a
/// path into JSON as a form's lets a button's label, and a key such as `action[]`, be pinned.
fn with_form_names(mut operation: Operation) -> Operation {
    if let Body::Fields(fields) = &mut operation.body {
        let as_form = |field: &Field| {
            let mut indexes = field.name.split('[').skip(1);
            let has_position = indexes.any(|index| index.starts_with(char::is_numeric));
            Field {
                in_form: !has_position && !field.name.contains('.'),
                ..field.clone()
            }
        };
        *fields = fields.iter().map(as_form).collect();
    }
    operation
}

/// One row for each lesson, in the order of its first operation.
pub(crate) fn rows(operations: Vec<BlockedOperation<'_>>) -> Vec<BlockedRow> {
    let mut rows = Vec::<BlockedRow>::new();
    let mut positions = HashMap::new();
    for blocked in operations {
        // TOML values cannot be hashed.
        let key = serde_json::json!(blocked.lesson).to_string();
        let position = *positions.entry(key).or_insert(rows.len());
        match rows.get_mut(position) {
            Some(row) => {
                row.count += 1;
                row.only_scripts &= blocked.is_script;
            }
            None => rows.push(BlockedRow {
                lesson: blocked.lesson,
                count: 1,
                last_seen: blocked.entry.ts,
                example: blocked.facts.url.clone(),
                only_scripts: blocked.is_script,
            }),
        }
    }
    rows
}
