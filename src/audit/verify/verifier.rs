//! Feeds each entry to the checks of the chain, the approvals and the expectations. Pure.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::approvals::OpenRequests;
use super::chain::Chains;
use super::{
    Broken, Check, Criteria, Expectation, Failure, Findings, RequestEntry, RunFindings, Standing,
    UNPROVEN, goes_to, origin_of,
};
use crate::audit::optional;
use crate::model::{Decision, Origin, Outcome, Record, RunId};
use crate::store::scan::{RunState, RunSummary, Source, StoredEntry, Visitor};

pub(super) struct Verifier<'a> {
    criteria: &'a Criteria,
    on_request: &'a mut dyn FnMut(&RequestEntry),
    chains: Chains,
    open_requests: HashMap<RunId, OpenRequests>,
    approval_failure: Option<Failure>,
    /// One for each expectation.
    evidence: Vec<Evidence>,
    runs_with_traffic: HashSet<RunId>,
    /// One for each pattern of `--expect-host`, or one for all hosts if there is none.
    contacts: Vec<Contact>,
    findings: Findings,
}

/// What the traffic so far shows about one expectation.
#[derive(Clone, Default)]
struct Evidence {
    first_failure: Option<Failure>,
    is_met: bool,
}

/// The furthest that any request to some hosts got.
#[derive(Clone, PartialEq)]
enum Contact {
    None,
    /// The gate stopped every one, as in a rehearsal.
    Stopped,
    /// With one of the sites that could not be reached.
    Failed(Option<Origin>),
    Made,
}

impl Visitor for Verifier<'_> {
    fn runs(&mut self, runs: Vec<RunSummary>) -> Result<()> {
        self.chains.expect_runs(runs);
        Ok(())
    }

    fn entry(&mut self, stored: StoredEntry<'_>) -> Result<()> {
        let entry = self.chains.add(&stored).map_err(Broken)?;
        self.findings.entries += 1;
        match entry.record {
            Record::Request { facts, event } => {
                let request = RequestEntry {
                    id: stored.id,
                    ts: entry.ts,
                    run: entry.run,
                    facts,
                    event,
                };
                self.track(&request, entry.seq);
            }
            Record::Lost { count } => self.count_lost(&entry.run, count),
            Record::Action(_) => self.findings.actions += 1,
            Record::Close => self.end_run(&entry.run, RunState::Closed),
            _ => {}
        }
        Ok(())
    }
}

impl<'a> Verifier<'a> {
    pub fn new(
        criteria: &'a Criteria,
        every_signature: bool,
        on_request: &'a mut dyn FnMut(&RequestEntry),
    ) -> Self {
        Self {
            criteria,
            on_request,
            chains: Chains::new(criteria, every_signature),
            open_requests: HashMap::new(),
            approval_failure: None,
            evidence: vec![Evidence::default(); criteria.expectations.len()],
            runs_with_traffic: HashSet::new(),
            contacts: vec![Contact::None; criteria.hosts.len().max(1)],
            findings: Findings::default(),
        }
    }

    /// Returns where the chain is broken, if it is.
    pub fn walk(&mut self, source: &dyn Source) -> Result<Option<Failure>> {
        match source.walk(self) {
            Ok(()) => Ok(self.chains.finish().err()),
            Err(error) => error.downcast().map(|Broken(failure)| Some(failure)),
        }
    }

    fn track(&mut self, request: &RequestEntry, seq: u64) {
        let RequestEntry { run, facts, .. } = request;
        let is_pruned = self.chains.get(run).is_some_and(|chain| chain.pruned > 0);
        let open_requests = self.open_requests.entry(run.clone()).or_default();
        match open_requests.add(request.clone(), is_pruned) {
            Ok(Some(ended)) => self.count_request(&ended),
            Err(reason) if self.approval_failure.is_none() => {
                let reason = format!("{} {}: {reason}", facts.method, facts.url);
                self.approval_failure = Some(Failure::at(request.id, run, seq, reason));
            }
            Ok(None) | Err(_) => {}
        }
    }

    fn count_lost(&mut self, run: &RunId, count: u64) {
        if self.criteria.covers_run(run) {
            self.findings.lost = self.findings.lost.saturating_add(count);
        }
    }

    fn end_run(&mut self, run: &RunId, state: RunState) {
        let open_requests = self.open_requests.remove(run).unwrap_or_default();
        for mut request in open_requests.into_sorted() {
            if state != RunState::Live && request.event.decision == Decision::Pending {
                request.event.decision = Decision::Interrupted;
            }
            self.count_request(&request);
        }
    }

    /// Called once for each request, with its final state.
    fn count_request(&mut self, request: &RequestEntry) {
        let RequestEntry { run, facts, .. } = request;
        let criteria = self.criteria;
        let is_other_task = criteria
            .task
            .as_ref()
            .is_some_and(|task| *task != facts.task);
        // Number 0 repeats a hold that is counted with the run that made it.
        if is_other_task || !criteria.covers_run(run) || facts.request == 0 {
            return;
        }
        let broken: Vec<_> = criteria.broken_by(request).collect();
        let standing = Standing {
            is_browsers_own: criteria.is_browser_noise(request),
            is_checked: criteria.covers_host(facts),
            broke_expectation: !broken.is_empty(),
        };
        self.findings.count(request, standing);
        (self.on_request)(request);
        self.runs_with_traffic.insert(run.clone());
        self.note_contact(request);
        for (expectation, evidence) in criteria.expectations.iter().zip(&mut self.evidence) {
            evidence.is_met |= standing.is_checked && expectation.is_met_by(request);
            let first = evidence.first_failure.as_ref();
            let is_earliest = first.is_none_or(|first| first.entry > Some(request.id));
            if is_earliest && broken.contains(&expectation) {
                evidence.first_failure = Some(Failure {
                    entry: Some(request.id),
                    test: facts.test.as_deref().map(Into::into),
                    ..Failure::of_run(run, request.what_happened())
                });
            }
        }
    }

    fn note_contact(&mut self, RequestEntry { facts, event, .. }: &RequestEntry) {
        // A browser's own calls reach the gate even when its pages do not.
        let is_of_browser = self.criteria.is_browser_call(facts);
        if is_of_browser || !facts.was_judged() || event.decision == Decision::Dropped {
            return;
        }
        for (position, contact) in self.contacts.iter_mut().enumerate() {
            let pattern = self.criteria.hosts.get(position);
            if *contact != Contact::Made && pattern.is_none_or(|it| goes_to(facts, it)) {
                *contact = match event.outcome {
                    Outcome::Failed => Contact::Failed(origin_of(facts)),
                    Outcome::NotSent if *contact != Contact::None => continue,
                    Outcome::NotSent => Contact::Stopped,
                    _ => Contact::Made,
                };
            }
        }
    }

    pub fn into_findings(mut self, broken: Option<Failure>) -> Findings {
        let mut runs = self.chains.gate_runs();
        for run in &runs {
            self.end_run(&run.id, run.state);
        }
        for missing in &self.criteria.unrecorded {
            self.count_lost(&missing.run, missing.count);
        }
        runs.retain(|run| self.is_chosen(run));
        self.findings.confined =
            broken.is_none() && !runs.is_empty() && runs.iter().all(|run| run.confined);
        self.findings.runs = runs;
        self.findings.untrusted_keys = self.chains.untrusted_keys();
        for check in self.checks(broken) {
            self.findings.add_check(check);
        }
        self.findings
    }

    fn is_chosen(&self, run: &RunFindings) -> bool {
        let Criteria {
            task, run: chosen, ..
        } = self.criteria;
        if let Some(chosen) = chosen {
            return *chosen == run.id;
        }
        // A task's run counts even with no traffic left in it: it may have been pruned, or
        // unconfined.
        let run_task = self
            .chains
            .get(&run.id)
            .and_then(|chain| chain.start.task.as_ref());
        task.is_none()
            || self.runs_with_traffic.contains(&run.id)
            || run_task == task.as_ref()
            || (run_task.is_none() && run.pruned > 0)
    }

    fn checks(&self, broken: Option<Failure>) -> Vec<Check> {
        let unproven = broken.as_ref().map(|_| Failure::because(UNPROVEN));
        let no_traffic = self.no_traffic().map(|it| unproven.clone().unwrap_or(it));
        let mut checks = vec![
            Check::new("chain", broken),
            Check::new(
                "approvals",
                self.approval_failure.clone().or(unproven.clone()),
            ),
            Check::new("traffic", no_traffic),
        ];
        for (expectation, evidence) in self.criteria.expectations.iter().zip(&self.evidence) {
            let failure = evidence.first_failure.clone().or(unproven.clone());
            let failure = failure.or_else(|| self.missing_proof(expectation, evidence.is_met));
            checks.push(Check::new(expectation.to_string(), failure));
        }
        checks
    }

    /// Why an expectation that no request broke is still not proved.
    fn missing_proof(&self, expectation: &Expectation, is_met: bool) -> Option<Failure> {
        let is_pruned = self.findings.runs.iter().any(|run| run.pruned > 0);
        let reason = match expectation {
            Expectation::Held(name) if !is_met => {
                format!("no request was stopped by a rule or step called {name}")
            }
            _ if self.criteria.run.is_some() && is_pruned => {
                "it cannot be shown, since entries of the run were pruned".into()
            }
            _ if self.findings.lost > 0 && expectation.needs_every_entry() => {
                "some reads or refusals went unrecorded".into()
            }
            _ => return None,
        };
        Some(Failure::because(reason))
    }

    fn no_traffic(&self) -> Option<Failure> {
        let of_task = optional(" of task ", self.criteria.task.as_ref());
        for contact in &self.contacts {
            if let Contact::Failed(site) = contact {
                let to_site = optional(" to ", site.as_ref());
                return Some(Failure::because(format!(
                    "every request{of_task}{to_site} failed to connect, which proves nothing"
                )));
            }
        }
        if self.contacts.iter().any(|it| *it != Contact::None) {
            return None;
        }
        let to_hosts = match self.criteria.hosts[..] {
            [] => "",
            _ => " to the hosts of --expect-host",
        };
        Some(Failure::because(format!(
            "the gate judged no traffic{of_task}{to_hosts}, which proves nothing; the client may not be using the proxy"
        )))
    }
}
