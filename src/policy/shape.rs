//! What a rule asks of an operation's outline, in a few bits. Most rules that the index cannot file
//! fail on these, and are spared a visit.

use super::reading::Readings;
use super::rule::Rule;
use crate::model::Operation;

/// Every other method shares one more bit.
const METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    methods: u8,
    named: bool,
    with_fields: bool,
}

impl Shape {
    pub fn asked_by(rule: &Rule) -> Self {
        Self {
            methods: match rule.methods.is_empty() {
                true => u8::MAX,
                false => bits(&rule.methods),
            },
            named: rule.operations.is_some(),
            with_fields: rule.asks_for_fields(),
        }
    }

    pub fn of(operation: &Operation, readings: &Readings) -> Self {
        Self {
            methods: bits(&readings.methods),
            named: operation.name.is_some(),
            with_fields: operation.may_have_fields(),
        }
    }

    /// False only if the rule cannot match.
    pub fn may_satisfy(self, asked: Self) -> bool {
        self.methods & asked.methods != 0
            && (self.named || !asked.named)
            && (self.with_fields || !asked.with_fields)
    }
}

fn bits(methods: &[impl AsRef<str>]) -> u8 {
    let place = |method: &str| METHODS.iter().position(|known| *known == method);
    methods.iter().fold(0, |bits, method| {
        bits | 1 << place(method.as_ref()).unwrap_or(METHODS.len())
    })
}
