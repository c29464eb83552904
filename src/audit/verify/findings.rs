//! What a verification found.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::Serialize;

use super::RequestEntry;
use super::origin_log::LogFindings;
use crate::model::{Decision, Outcome, RunId, Tier};
use crate::store::scan::RunState;

/// The most lines in one list. Further requests are only counted, which bounds memory.
const MOST_LINES: usize = 200;

#[derive(Debug, Default, Serialize)]
pub(crate) struct Findings {
    pub ok: bool,
    pub checks: Vec<Check>,
    /// Whether every chosen run confined its command, so that the gate was its only way out.
    pub confined: bool,
    pub runs: Vec<RunFindings>,
    pub entries: u64,
    /// Pauses, reveals, taught rules and the like, in the whole ledger.
    pub actions: u64,
    /// Keys that signed only actions and are not trusted, so that anyone could have added those.
    pub untrusted_keys: BTreeSet<String>,
    pub requests: u64,
    pub reads: u64,
    pub dropped: u64,
    /// Reads and refusals that went unrecorded.
    pub lost: u64,
    /// Writes, and irreversible requests that were approved.
    pub left: List,
    pub support: List,
    /// POSTs and the like that the rules call reads.
    pub passed_as_reads: List,
    pub stopped: List,
    /// They may have reached the site. Each is also in one of the lists of what left.
    pub unknown: List,
    /// Permitted, but no connection was made.
    pub failed: List,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin_log: Option<LogFindings>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Check {
    pub name: String,
    pub ok: bool,
    /// The first thing that failed it.
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Failure {
    /// Its `id` in `log`.
    pub entry: Option<i64>,
    pub run: Option<RunId>,
    pub seq: Option<u64>,
    pub reason: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct RunFindings {
    pub id: RunId,
    pub state: RunState,
    pub entries: u64,
    pub pruned: u64,
    pub confined: bool,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct List {
    pub count: u64,
    pub requests: Vec<Line>,
    #[serde(skip)]
    positions: HashMap<String, usize>,
}

/// Requests that are alike but for their query.
#[derive(Debug, Serialize)]
pub(crate) struct Line {
    pub count: u64,
    pub first_entry: i64,
    pub method: String,
    pub url: String,
    pub tier: Tier,
    pub rule: Option<String>,
    pub decision: Decision,
    pub decided_by: Option<String>,
}

impl Check {
    pub fn new(name: impl Into<String>, failure: Option<Failure>) -> Self {
        Self {
            name: name.into(),
            ok: failure.is_none(),
            failure,
        }
    }
}

impl Failure {
    pub fn because(reason: impl Into<String>) -> Self {
        Self {
            entry: None,
            run: None,
            seq: None,
            reason: reason.into(),
        }
    }

    pub(super) fn of_run(run: &RunId, reason: impl Into<String>) -> Self {
        Self {
            run: Some(run.clone()),
            ..Self::because(reason)
        }
    }

    pub(super) fn at(id: i64, run: &RunId, seq: u64, reason: String) -> Self {
        Self {
            entry: Some(id),
            seq: Some(seq),
            ..Self::of_run(run, reason)
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.entry, &self.run, self.seq) {
            (Some(entry), Some(run), Some(seq)) => {
                write!(f, "entry {entry} (number {seq} of run {run}): ")?
            }
            (Some(entry), ..) => write!(f, "entry {entry}: ")?,
            (None, Some(run), _) => write!(f, "run {run}: ")?,
            (None, None, _) => {}
        }
        f.write_str(&self.reason)
    }
}

impl Findings {
    pub fn add_check(&mut self, check: Check) {
        self.checks.push(check);
        self.ok = self.checks.iter().all(|check| check.ok);
    }

    pub(super) fn chain_is_whole(&self) -> bool {
        self.checks
            .iter()
            .any(|check| check.name == "chain" && check.ok)
    }

    pub(super) fn count(&mut self, request: &RequestEntry) {
        let facts = &request.facts;
        let outcome = request.event.outcome;
        self.requests += 1;
        let list = match (outcome, facts.tier) {
            _ if request.event.decision == Decision::Dropped => return self.dropped += 1,
            (Outcome::NotSent, _) => &mut self.stopped,
            (Outcome::Failed, _) => &mut self.failed,
            _ if facts.is_plain_read() => return self.reads += 1,
            (_, Tier::Read) => &mut self.passed_as_reads,
            (_, Tier::Support) => &mut self.support,
            _ => &mut self.left,
        };
        list.add(request);
        if matches!(outcome, Outcome::Sending | Outcome::Unknown) {
            self.unknown.add(request);
        }
    }
}

impl List {
    fn add(
        &mut self,
        RequestEntry {
            id, facts, event, ..
        }: &RequestEntry,
    ) {
        self.count += 1;
        let url = facts.url.split('?').next().unwrap_or_default();
        let kind = format!(
            "{} {url} {} {} {:?} {:?}",
            facts.method, facts.tier, event.decision, facts.rule, event.decided_by
        );
        // There is room for irreversible requests however many others came first.
        let room = match facts.tier {
            Tier::Irreversible => 2 * MOST_LINES,
            _ => MOST_LINES,
        };
        if let Some(&position) = self.positions.get(&kind) {
            self.requests[position].count += 1;
        } else if self.requests.len() < room {
            self.positions.insert(kind, self.requests.len());
            self.requests.push(Line {
                count: 1,
                first_entry: *id,
                method: facts.method.clone(),
                url: url.into(),
                tier: facts.tier,
                rule: facts.rule.as_deref().map(Into::into),
                decision: event.decision,
                decided_by: event.decided_by.clone(),
            });
        }
    }
}
