//! What a verification found.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::Serialize;

use super::origin_log::LogFindings;
use super::{Bypass, Expectation, RequestEntry};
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
    /// Who connected to a site without the gate. None if the command's connections were not watched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direct: Option<BTreeSet<Bypass>>,
    pub runs: Vec<RunFindings>,
    pub entries: u64,
    /// Pauses, reveals, taught rules and the like, in the whole ledger.
    pub actions: u64,
    /// Keys that signed only actions and are not trusted, so that anyone could have added those.
    pub untrusted_keys: BTreeSet<String>,
    pub requests: u64,
    pub reads: u64,
    pub dropped: u64,
    /// The browser's own calls among `stopped` and `failed`.
    pub browser_calls: u64,
    /// The writes among `left` that went to hosts which `--expect-host` leaves out.
    pub left_unchecked: u64,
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
    /// The test that sent the request, as the client claims.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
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
    pub browser_calls: u64,
    #[serde(skip)]
    positions: HashMap<String, usize>,
}

/// Requests of one test that are alike but for their query.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    pub browsers_own: bool,
    pub broke_expectation: bool,
}

/// How the criteria regard one request.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    pub is_browsers_own: bool,
    /// `--expect-host` does not leave its host out.
    pub is_checked: bool,
    pub broke_expectation: bool,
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
            test: None,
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
        if let Some(test) = &self.test {
            write!(f, "in {test}: ")?;
        }
        f.write_str(&self.reason)
    }
}

impl Findings {
    pub fn add_check(&mut self, check: Check) {
        self.checks.push(check);
        self.ok = self.checks.iter().all(|check| check.ok);
    }

    /// Records what watching the command's connections found. Nobody can tell what went over a
    /// direct connection to a site, so one fails `no-write-attempts`.
    pub fn add_bypasses(&mut self, bypasses: BTreeSet<Bypass>) {
        if let Some(Bypass { site, program }) = bypasses.first() {
            let name = Expectation::NoWriteAttempts.to_string();
            let reason = format!("{program} connected directly to {site}, and may have written");
            let passed = self.checks.iter_mut().filter(|check| check.ok);
            for check in passed.filter(|check| check.name == name) {
                *check = Check::new(&name, Some(Failure::because(&reason)));
                self.ok = false;
            }
        }
        self.direct = Some(bypasses);
    }

    pub(super) fn was_bypassed(&self) -> bool {
        self.direct.as_ref().is_some_and(|it| !it.is_empty())
    }

    pub(super) fn chain_is_whole(&self) -> bool {
        self.checks
            .iter()
            .any(|check| check.name == "chain" && check.ok)
    }

    pub(super) fn count(&mut self, request: &RequestEntry, standing: Standing) {
        let facts = &request.facts;
        let outcome = request.event.outcome;
        self.requests += 1;
        let list = match (outcome, facts.tier) {
            (Outcome::NotSent, Tier::Drop) => return self.dropped += 1,
            (Outcome::NotSent, _) => &mut self.stopped,
            (Outcome::Failed, _) => &mut self.failed,
            _ if facts.is_plain_read() => return self.reads += 1,
            (_, Tier::Read) => &mut self.passed_as_reads,
            (_, Tier::Support) => &mut self.support,
            _ => {
                self.left_unchecked += u64::from(!standing.is_checked);
                &mut self.left
            }
        };
        list.add(request, standing);
        self.browser_calls += u64::from(standing.is_browsers_own);
        if matches!(outcome, Outcome::Sending | Outcome::Unknown) {
            self.unknown.add(request, standing);
        }
    }
}

impl List {
    fn add(
        &mut self,
        RequestEntry {
            id, facts, event, ..
        }: &RequestEntry,
        standing: Standing,
    ) {
        self.count += 1;
        self.browser_calls += u64::from(standing.is_browsers_own);
        let url = facts.url.split('?').next().unwrap_or_default();
        let kind = format!(
            "{} {url} {} {} {:?} {:?} {:?} {}",
            facts.method,
            facts.tier,
            event.decision,
            facts.rule,
            event.decided_by,
            facts.test,
            standing.is_browsers_own
        );
        // There is room for the requests that matter most, however many others came first.
        let room = match facts.tier {
            Tier::Irreversible => 3 * MOST_LINES,
            _ if standing.broke_expectation => 2 * MOST_LINES,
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
                test: facts.test.as_deref().map(Into::into),
                browsers_own: standing.is_browsers_own,
                broke_expectation: standing.broke_expectation,
            });
        }
    }
}
