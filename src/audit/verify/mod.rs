//! The proof, from the ledger alone. Pure: rows in, findings out, in one pass.

pub(crate) mod bundle;
mod chain;
mod conduct;
mod expect;
mod findings;
pub(crate) mod origin_log;
pub(crate) mod prune;
pub(crate) mod render;
mod source;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

pub(crate) use conduct::Fate;
pub(crate) use expect::Expectation;
pub(crate) use findings::*;
pub(crate) use source::*;

use crate::ledger::Unrecorded;
use crate::model::{Decision, Origin, PublicKey, Record, RequestFacts, RunId, TaskId};
use crate::policy::HostPattern;
use chain::Chains;
use conduct::Conduct;

/// Every run's chain and approvals are checked whatever is asked. The rest narrows the traffic that
/// is listed and held to the expectations.
#[derive(Clone, Default)]
pub(crate) struct Question {
    pub keys: Vec<PublicKey>,
    pub task: Option<TaskId>,
    pub run: Option<RunId>,
    /// The source has that run alone, so the one before it is not looked for.
    pub alone: bool,
    /// Narrows the expectations, but not the lists.
    pub hosts: Vec<HostPattern>,
    pub expectations: Vec<Expectation>,
    /// Entries that are known to be missing from the source. They count as lost.
    pub unrecorded: Vec<Unrecorded>,
}

/// `witness` is shown the fate of each request of the task and run that were asked about.
pub(crate) fn verify(
    source: &dyn Source,
    question: &Question,
    witness: &mut dyn FnMut(&Fate),
) -> Result<Findings> {
    let mut verifier = Verifier::new(question, false, witness);
    let walked = source.walk(&mut verifier);
    let mut broken = verifier.broken_chain(walked)?;
    if broken.is_some() {
        // Now it is worth checking every signature, to name the first entry that was touched.
        let mut nobody = |_: &Fate| {};
        let mut careful = Verifier::new(question, true, &mut nobody);
        let walked = source.walk(&mut careful);
        broken = careful.broken_chain(walked)?.or(broken);
    }
    Ok(verifier.findings(broken))
}

/// Ends a walk: nothing after a break in the chain can be believed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Broken(pub Failure);

struct Verifier<'a> {
    question: &'a Question,
    witness: &'a mut dyn FnMut(&Fate),
    chains: Chains,
    conduct: HashMap<RunId, Conduct>,
    misconduct: Option<Failure>,
    /// For each expectation, the first request that broke it and whether any met it.
    expected: Vec<(Option<Failure>, bool)>,
    runs_with_traffic: HashSet<RunId>,
    saw_traffic: bool,
    findings: Findings,
}

impl Visitor for Verifier<'_> {
    fn runs(&mut self, runs: Vec<Listed>) -> Result<()> {
        self.chains.expect_runs(runs);
        Ok(())
    }

    fn row(&mut self, row: Row<'_>) -> Result<()> {
        let entry = self.chains.add(&row).map_err(Broken)?;
        self.findings.entries += 1;
        match &entry.record {
            Record::Request { facts, event } => {
                let pruned = self
                    .chains
                    .get(&entry.run)
                    .is_some_and(|chain| chain.pruned > 0);
                let fate = Fate {
                    entry: row.id,
                    ts: entry.ts,
                    run: entry.run.clone(),
                    facts: Arc::clone(facts),
                    event: event.clone(),
                };
                match self
                    .conduct
                    .entry(entry.run.clone())
                    .or_default()
                    .step(fate, pruned)
                {
                    Ok(fate) => fate.into_iter().for_each(|fate| self.settle(&fate)),
                    Err(reason) => drop(self.misconduct.get_or_insert_with(|| {
                        Failure::at(
                            row.id,
                            &entry,
                            format!("{} {}: {reason}", facts.method, facts.url),
                        )
                    })),
                }
            }
            Record::Lost { count } => self.count_lost(&entry.run, *count),
            Record::Action(_) => self.findings.actions += 1,
            Record::Close => self.end_run(&entry.run, Standing::Closed),
            _ => {}
        }
        Ok(())
    }
}

impl<'a> Verifier<'a> {
    fn new(
        question: &'a Question,
        every_signature: bool,
        witness: &'a mut dyn FnMut(&Fate),
    ) -> Self {
        Self {
            question,
            witness,
            chains: Chains::new(question, every_signature),
            conduct: HashMap::new(),
            misconduct: None,
            expected: vec![(None, false); question.expectations.len()],
            runs_with_traffic: HashSet::new(),
            saw_traffic: false,
            findings: Findings::default(),
        }
    }

    fn count_lost(&mut self, run: &RunId, count: u64) {
        if self.question.run.as_ref().is_none_or(|asked| asked == run) {
            self.findings.lost = self.findings.lost.saturating_add(count);
        }
    }

    fn broken_chain(&mut self, walked: Result<()>) -> Result<Option<Failure>> {
        match walked {
            Ok(()) => Ok(self.chains.finish().err()),
            Err(error) => error.downcast().map(|Broken(failure)| Some(failure)),
        }
    }

    fn end_run(&mut self, run: &RunId, standing: Standing) {
        for mut fate in self
            .conduct
            .remove(run)
            .map(Conduct::unfinished)
            .unwrap_or_default()
        {
            if standing != Standing::Live && fate.event.decision == Decision::Pending {
                fate.event.decision = Decision::Interrupted;
            }
            self.settle(&fate);
        }
    }

    fn settle(&mut self, fate: &Fate) {
        let (question, facts) = (self.question, &fate.facts);
        let is_asked_about = question
            .task
            .as_ref()
            .is_none_or(|task| *task == facts.task)
            && question.run.as_ref().is_none_or(|run| *run == fate.run);
        // Number 0 repeats a hold that is counted with the run that made it.
        if !is_asked_about || facts.request == 0 {
            return;
        }
        self.findings.count(fate);
        (self.witness)(fate);
        if !self.runs_with_traffic.contains(&fate.run) {
            self.runs_with_traffic.insert(fate.run.clone());
        }
        if !question.covers_host(facts) {
            return;
        }
        // A browser's own background calls reach the gate even when its pages do not.
        self.saw_traffic |= fate.event.decision != Decision::Dropped
            && (facts.source.is_some() || facts.digest.is_some());
        for (expectation, (broken, met)) in question.expectations.iter().zip(&mut self.expected) {
            *met |= expectation.is_met_by(fate);
            if expectation.is_broken_by(fate)
                && broken
                    .as_ref()
                    .is_none_or(|first| first.entry > Some(fate.entry))
            {
                let reason = format!(
                    "{} {} left, with the tier {}",
                    facts.method, facts.url, facts.tier
                );
                *broken = Some(Failure {
                    entry: Some(fate.entry),
                    ..Failure::of_run(&fate.run, reason)
                });
            }
        }
    }

    fn findings(mut self, broken: Option<Failure>) -> Findings {
        let runs = self.chains.runs().map(|(id, chain, state)| RunFindings {
            id: id.clone(),
            state,
            entries: chain.head.seq - chain.pruned,
            pruned: chain.pruned,
            confined: chain.start.confined,
        });
        let mut runs: Vec<_> = runs.collect();
        for run in &runs {
            self.end_run(&run.id, run.state);
        }
        let question = self.question;
        for missing in &question.unrecorded {
            self.count_lost(&missing.run, missing.count);
        }
        // A run of the task counts even with no traffic left in it: it may have been pruned, or unconfined.
        let may_be_the_tasks = |run: &RunFindings| {
            self.chains.get(&run.id).is_some_and(|chain| {
                chain.start.task == question.task || (chain.start.task.is_none() && run.pruned > 0)
            })
        };
        runs.retain(|run| {
            question.run.as_ref().map_or(
                question.task.is_none()
                    || self.runs_with_traffic.contains(&run.id)
                    || may_be_the_tasks(run),
                |asked| *asked == run.id,
            )
        });
        let mut findings = Findings {
            confined: broken.is_none() && !runs.is_empty() && runs.iter().all(|run| run.confined),
            runs,
            ..self.findings
        };
        let unproven = broken
            .as_ref()
            .map(|_| Failure::because("it cannot be shown, since the chain is broken"));
        findings.add_check(Check::new("chain", broken));
        findings.add_check(Check::new(
            "approvals",
            self.misconduct.or(unproven.clone()),
        ));
        let silence = || Failure::because(question.silence());
        findings.add_check(Check::new(
            "traffic",
            (!self.saw_traffic).then(|| unproven.clone().unwrap_or_else(silence)),
        ));
        for (expectation, (broken, met)) in question.expectations.iter().zip(self.expected) {
            let failure = broken.or(unproven.clone()).or_else(|| match expectation {
                Expectation::Held(name) if !met => Some(Failure::because(format!(
                    "no request was stopped by a rule or step called {name}"
                ))),
                _ if question.run.is_some() && findings.runs.iter().any(|run| run.pruned > 0) => {
                    Some(Failure::because(
                        "it cannot be shown, since entries of the run were pruned",
                    ))
                }
                _ if findings.lost > 0 && expectation.needs_every_read() => {
                    Some(Failure::because("some reads went unrecorded"))
                }
                _ => None,
            });
            findings.add_check(Check::new(expectation.to_string(), failure));
        }
        findings
    }
}

impl Question {
    pub fn covers_host(&self, facts: &RequestFacts) -> bool {
        let origin = || {
            let (scheme, rest) = facts.url.split_once("://")?;
            Origin::parse(scheme == "https", rest.split(['/', '?']).next()?).ok()
        };
        self.hosts.is_empty()
            || origin().is_some_and(|origin| self.hosts.iter().any(|host| host.matches(&origin)))
    }

    fn silence(&self) -> String {
        let of_task = self
            .task
            .as_ref()
            .map(|task| format!(" of task {task}"))
            .unwrap_or_default();
        let to_hosts = if self.hosts.is_empty() {
            ""
        } else {
            " to the hosts of --expect-host"
        };
        format!(
            "the gate judged no traffic{of_task}{to_hosts}, which proves nothing; the client may not be using the proxy"
        )
    }
}
