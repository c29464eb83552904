//! Reads the `[gate]` table and `fallback`. Where files disagree, the stricter wins.

use std::time::Duration;

use super::error::Problem;
use super::node::{Node, Table};
use crate::model::{GateSettings, OnTimeout, Tier, WhilePending};
use crate::policy::Settings;

pub(super) const KEYS: &[&str] = &[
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
pub(super) struct SettingsBuilder {
    timeout: Option<Duration>,
    aborts: bool,
    max_failures: Option<u32>,
    refuses_writes: Option<bool>,
    hold_writes: bool,
}

impl SettingsBuilder {
    pub fn add(&mut self, table: Table) -> Result<(), Problem> {
        let max_failures = table.read("max_failures", max_failures)?;
        self.max_failures = self.max_failures.into_iter().chain(max_failures).min();
        let timeout = table.read("timeout", timeout)?;
        self.timeout = self.timeout.into_iter().chain(timeout).min();
        let hint = "a timeout never lets a request through: use `hold` or `abort`";
        let aborts = table.choice("on_timeout", &[("hold", false), ("abort", true)]);
        self.aborts |= aborts.map_err(|problem| problem.with_hint(hint))? == Some(true);
        let while_pending = [("refuse_writes", true), ("allow_writes", false)];
        let refuses_writes = table.choice("while_pending", &while_pending)?;
        self.refuses_writes = self.refuses_writes.max(refuses_writes);
        self.hold_writes |= table.read("hold_writes", Node::flag)?.unwrap_or(false);
        // Files in the short form often have these two keys, though each has only one valid value.
        for (key, only) in [("mode", "block"), ("require", "explicit_confirm")] {
            let hint =
                format!("the gate always stops for a person: write `{only}`, or leave `{key}` out");
            (table.choice(key, &[(only, ())])).map_err(|problem| problem.with_hint(&hint))?;
        }
        Ok(())
    }

    pub fn build(&self) -> Settings {
        let gate = GateSettings {
            timeout: self.timeout.unwrap_or(DEFAULT_TIMEOUT),
            on_timeout: match self.aborts {
                true => OnTimeout::Abort,
                false => OnTimeout::Hold,
            },
            while_pending: match self.refuses_writes {
                Some(false) => WhilePending::AllowWrites,
                _ => WhilePending::RefuseWrites,
            },
        };
        Settings {
            gate,
            hold_writes: self.hold_writes,
            max_failures: self.max_failures.unwrap_or(DEFAULT_FAILURES),
        }
    }
}

fn max_failures(node: &Node) -> Result<u32, Problem> {
    let hint = "write a whole number from 1";
    match node.text()?.parse() {
        Ok(count @ 1..) => Ok(count),
        _ => Err(node.problem("`max_failures` is not a count", hint)),
    }
}

pub(super) fn fallback(node: &Node) -> Result<Tier, Problem> {
    let hint = "what no rule names is never let through: use `block` or `hold`";
    (node.choice(&[("block", Tier::Block), ("hold", Tier::Irreversible)]))
        .map_err(|problem| problem.with_hint(hint))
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
