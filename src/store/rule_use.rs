//! How often each rule has decided a request lately.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::Store;
use super::entries::parse;
use crate::model::{FALLBACK, Record};

/// The rule is inside each entry, with no index, so only this many are read.
const LATEST_ENTRIES: u32 = 20_000;

#[derive(Default, Serialize)]
pub(crate) struct RuleUse {
    /// How many requests were counted, and the time of the oldest.
    requests: usize,
    since: Option<Timestamp>,
    /// Those that no rule named.
    unnamed: usize,
    #[serde(skip)]
    pub by_rule: HashMap<Arc<str>, Firings>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Firings {
    fired: usize,
    last_fired: Option<Timestamp>,
}

impl Store {
    /// A batch counts once for each rule that decided one of its operations.
    pub fn rule_use(&self) -> Result<RuleUse> {
        let mut counts = RuleUse::default();
        let mut seen = HashSet::new();
        self.rows(sql!("latest_requests"), params![LATEST_ENTRIES], |row| {
            let entry = parse(row)?;
            if let Record::Request { facts, .. } = &entry.record
                && facts.was_judged()
                && seen.insert((entry.run.clone(), facts.request))
            {
                counts.requests += 1;
                counts.since = Some(entry.ts);
                counts.unnamed += usize::from(facts.source.as_deref() == Some(FALLBACK));
                let of_operations = facts.operations.iter().flat_map(|op| &op.rule);
                for rule in of_operations.chain(&facts.rule).collect::<HashSet<_>>() {
                    let firings = counts.by_rule.entry(Arc::clone(rule)).or_default();
                    firings.fired += 1;
                    firings.last_fired.get_or_insert(entry.ts);
                }
            }
            Ok(())
        })?;
        Ok(counts)
    }
}
