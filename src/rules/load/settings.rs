//! The `[gate]` table and `fallback`. Where files disagree, the stricter wins.

use std::time::Duration;

use super::error::Problem;
use super::node::{Node, Table};
use crate::model::{GateSettings, OnTimeout, Tier, WhilePending};

const KEYS: &[&str] = &[
    "timeout",
    "on_timeout",
    "while_pending",
    "hold_writes",
    "max_failures",
    "mode",
    "require",
];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const DEFAULT_FAILURES: u32 = 3;
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Default)]
pub(super) struct Settings {
    timeout: Option<Duration>,
    aborts: bool,
    max_failures: Option<u32>,
    refuses_writes: Option<bool>,
    pub hold_writes: bool,
}

impl Settings {
    pub fn add(&mut self, gate: &Node) -> Result<(), Problem> {
        self.add_table(gate.table(KEYS)?)
    }

    pub fn max_failures(&self) -> u32 {
        self.max_failures.unwrap_or(DEFAULT_FAILURES)
    }

    pub fn add_table(&mut self, table: Table) -> Result<(), Problem> {
        let count = |node: &Node| {
            node.text()?
                .parse()
                .ok()
                .filter(|count| *count > 0)
                .ok_or_else(|| {
                    node.problem(
                        "`max_failures` is not a count",
                        "write a whole number from 1",
                    )
                })
        };
        self.max_failures = self
            .max_failures
            .into_iter()
            .chain(table.read("max_failures", count)?)
            .min();
        let timeout = table.read("timeout", timeout)?;
        self.timeout = self.timeout.into_iter().chain(timeout).min();
        let on_timeout = |node: &Node| {
            let hint = "a timeout never lets a request through: use `hold` or `abort`";
            (node.choice(&[("hold", false), ("abort", true)])).map_err(|p| with_hint(p, hint))
        };
        self.aborts |= table.read("on_timeout", on_timeout)?.unwrap_or(false);
        let while_pending = [("refuse_writes", true), ("allow_writes", false)];
        let refuses_writes = table.read("while_pending", |node| node.choice(&while_pending))?;
        self.refuses_writes = self.refuses_writes.max(refuses_writes);
        self.hold_writes |= table.read("hold_writes", Node::flag)?.unwrap_or(false);
        // The short table spells out these two, which the gate has no other way of doing.
        for (key, only) in [("mode", "block"), ("require", "explicit_confirm")] {
            let hint =
                format!("the gate always stops for a person: write `{only}`, or leave `{key}` out");
            table.read(key, |node| {
                node.choice(&[(only, ())]).map_err(|p| with_hint(p, &hint))
            })?;
        }
        Ok(())
    }

    pub fn gate(&self) -> GateSettings {
        GateSettings {
            timeout: self.timeout.unwrap_or(DEFAULT_TIMEOUT),
            on_timeout: match self.aborts {
                true => OnTimeout::Abort,
                false => OnTimeout::Hold,
            },
            while_pending: match self.refuses_writes {
                Some(false) => WhilePending::AllowWrites,
                _ => WhilePending::RefuseWrites,
            },
        }
    }
}

pub(super) fn fallback(node: &Node) -> Result<Tier, Problem> {
    let hint = "what no rule names is never let through: use `block` or `hold`";
    (node.choice(&[("block", Tier::Block), ("hold", Tier::Irreversible)]))
        .map_err(|problem| with_hint(problem, hint))
}

fn timeout(node: &Node) -> Result<Duration, Problem> {
    let text = node.text()?;
    // humantime takes `15M` for fifteen months.
    (humantime::parse_duration(&text.trim().to_lowercase()).ok())
        .filter(|time| !time.is_zero() && *time <= MAX_TIMEOUT)
        .ok_or_else(|| {
            let hint =
                "write a time with its unit, such as \"90s\", \"15m\" or \"2h\", up to a year";
            node.problem(format!("`timeout` cannot be `{text}`"), hint)
        })
}

fn with_hint(problem: Problem, hint: &str) -> Problem {
    Problem::new(problem.line, problem.cause, hint)
}
