//! Says what became of a pass's requests, and which of them the rules now cover.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::rules_file::Written;
use crate::model::{FALLBACK, Hold, Record, RequestFacts, RunId, Tier};
use crate::rules::offer::Offer;
use crate::rules::teach::Taught;
use crate::runner::shell_word;
use crate::store::{Search, Store};

const PAGE: u32 = 1000;
const MOST_LISTED: usize = 40;

/// What one run's ledger shows.
#[derive(Default)]
pub(super) struct Traffic {
    /// The hosts that were judged, as rules name them.
    pub hosts: HashSet<String>,
    /// How many requests each tier's rules decided with no question.
    decided: BTreeMap<Tier, usize>,
    questions: Vec<Hold>,
}

impl Traffic {
    /// The run's entries all come after the position `after`.
    pub fn of_run(store: &Store, run: &RunId, after: i64) -> Result<Self> {
        let mut traffic = Self::default();
        let mut counted = HashSet::new();
        let mut asked = HashSet::new();
        let mut search = Search {
            after: Some(after),
            ..Search::default()
        };
        loop {
            let entries = store.entries(&search, PAGE)?;
            let Some((last, _)) = entries.last() else {
                return Ok(traffic);
            };
            search.after = Some(*last);
            for (_, entry) in entries.iter().filter(|(_, entry)| entry.run == *run) {
                let Record::Request { facts, event } = &entry.record else {
                    continue;
                };
                if counted.insert(facts.request) {
                    traffic.count(facts);
                }
                if let Some(hold) = &event.hold
                    && facts.source.as_deref() == Some(FALLBACK)
                    && asked.insert(hold.clone())
                {
                    traffic.questions.extend(store.hold(hold)?);
                }
            }
        }
    }

    fn count(&mut self, facts: &RequestFacts) {
        if facts.source.is_some() {
            let host = facts.url.split('/').nth(2);
            self.hosts.extend(host.map(str::to_owned));
        }
        if facts.rule.is_some() {
            *self.decided.entry(facts.tier).or_default() += 1;
        }
    }

    /// The questions that left no rule, each with the reason.
    fn uncovered(&self, taught: &[Taught]) -> BTreeSet<String> {
        let mut lines = BTreeSet::new();
        for hold in &self.questions {
            let proposal = hold.card.proposal.as_ref();
            let why = match proposal.map(|proposal| (&proposal.rule, &proposal.reason)) {
                Some((Some(rule), _)) if taught.iter().any(|it| rule.contains(&it.id)) => continue,
                Some((None, reason)) => reason.clone(),
                _ => format!("It was {}, and no rule was saved.", hold.state),
            };
            let facts = &hold.card.facts;
            let url = facts.url.split('?').next().unwrap_or_default();
            lines.insert(format!("  {} {url}  {why}", facts.method));
        }
        lines
    }
}

pub(super) fn report(
    written: &Written,
    taught: &[Taught],
    traffic: &Traffic,
    offers: &[Offer],
) -> Vec<String> {
    let results = &written.results;
    let cases = written.cases.display();
    let mut lines = vec![
        format!(
            "Wrote {}: {} added",
            written.rules.display(),
            counted(written.added, "rule")
        ),
        format!(
            "Wrote {cases}: {} passed, {} failed",
            results.passed, results.failed
        ),
    ];
    for failure in &results.failures {
        lines.push(format!(
            "  {cases}:{}: {} {}: expected {}, got {}",
            failure.line, failure.method, failure.url, failure.expect, failure.tier
        ));
    }
    let mut section = |heading: &str, rows: Vec<String>| {
        if rows.is_empty() {
            return;
        }
        let more = rows.len().saturating_sub(MOST_LISTED);
        lines.extend([String::new(), heading.to_owned()]);
        lines.extend(rows.into_iter().take(MOST_LISTED));
        lines.extend((more > 0).then(|| format!("  and {more} more")));
    };
    section(
        "Covered by what you taught:",
        taught.iter().map(rule_row).collect(),
    );
    let decided = traffic.decided.iter();
    let decided =
        decided.map(|(tier, count)| format!("  {tier:<12}  {}", counted(*count, "request")));
    section("Decided by a rule, with no question:", decided.collect());
    section("Not covered:", Vec::from_iter(traffic.uncovered(taught)));
    let offers = offers.iter().map(|offer| format!("  {offer}"));
    section("Built-in packs:", offers.collect());
    let rules = shell_word(&written.rules);
    let commands = vec![
        format!("  writegate serve --rules {rules}"),
        format!(
            "  writegate rules test --rules {rules} {}",
            shell_word(&written.cases)
        ),
    ];
    section("Read the rules, commit both files, and use them:", commands);
    lines
}

fn rule_row(rule: &Taught) -> String {
    format!("  {:<12}  {}", rule.tier, rule.endpoint_text())
}

fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    }
}
