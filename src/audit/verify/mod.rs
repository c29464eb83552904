//! Proves from the ledger alone what left and what did not, in one pass over its entries.

mod approvals;
mod chain;
mod direct;
mod expect;
mod findings;
pub(crate) mod origin_log;
pub(crate) mod render;
#[cfg(test)]
mod tests;
mod verifier;

use anyhow::Result;

pub(crate) use approvals::RequestEntry;
pub(crate) use direct::{Bypass, DirectConnection, Sites, Watched};
pub(crate) use expect::Expectation;
pub(crate) use findings::*;

use crate::ledger::Unrecorded;
use crate::model::{Origin, PublicKey, RequestFacts, RunId, TaskId, printable};
use crate::policy::HostPattern;
use crate::store::scan::Source;
use verifier::Verifier;

const UNPROVEN: &str = "it cannot be shown, since the chain is broken";

/// Every run's chain and approvals are always checked. The other fields narrow the traffic that is
/// listed and compared with the expectations.
#[derive(Clone, Default)]
pub(crate) struct Criteria {
    pub keys: Vec<PublicKey>,
    pub task: Option<TaskId>,
    pub run: Option<RunId>,
    /// The source holds only `run`, so its links to other runs are not checked.
    pub alone: bool,
    /// Narrows `traffic` and the expectations, but not `no-write-attempts` or the lists.
    pub hosts: Vec<HostPattern>,
    pub expectations: Vec<Expectation>,
    /// Entries that are known to be missing from the source. They count as lost.
    pub unrecorded: Vec<Unrecorded>,
}

/// Stops a walk, since nothing after a break in the chain can be trusted.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Broken(pub Failure);

/// Calls `on_request` with the final state of each request of the chosen task and run.
pub(crate) fn verify(
    source: &dyn Source,
    criteria: &Criteria,
    on_request: &mut dyn FnMut(&RequestEntry),
) -> Result<Findings> {
    let mut verifier = Verifier::new(criteria, false, on_request);
    let mut broken = verifier.walk(source)?;
    if broken.is_some() {
        // Checking every signature is slow, but it finds the first entry that was changed.
        broken = Verifier::new(criteria, true, &mut |_| {})
            .walk(source)?
            .or(broken);
    }
    Ok(verifier.into_findings(broken))
}

/// Why the chain or the approvals do not verify, as printable text. None if they do.
pub(super) fn integrity_failure(
    source: &dyn Source,
    keys: Vec<PublicKey>,
) -> Result<Option<String>> {
    let criteria = Criteria {
        keys,
        ..Criteria::default()
    };
    let mut checks = verify(source, &criteria, &mut |_| {})?.checks;
    checks.retain(|check| check.name != "traffic");
    let failure = checks.into_iter().find_map(|check| check.failure);
    Ok(failure.map(|failure| printable(&failure.to_string()).into_owned()))
}

impl Criteria {
    fn covers_run(&self, run: &RunId) -> bool {
        self.run.as_ref().is_none_or(|chosen| chosen == run)
    }

    /// The expectations that the request breaks.
    pub fn broken_by(&self, request: &RequestEntry) -> impl Iterator<Item = &Expectation> {
        self.expectations.iter().filter(move |expectation| {
            let applies = match expectation {
                // A write to any host counts, since that host may forward it to the site.
                Expectation::NoWriteAttempts => !self.is_browser_noise(request),
                _ => self.covers_host(&request.facts),
            };
            applies && expectation.is_broken_by(request)
        })
    }

    /// A call of the browser's own that never left.
    fn is_browser_noise(&self, RequestEntry { facts, event, .. }: &RequestEntry) -> bool {
        !event.outcome.may_have_left() && self.is_browser_call(facts)
    }

    /// No call to an expected host counts as the browser's own.
    fn is_browser_call(&self, facts: &RequestFacts) -> bool {
        facts.is_browsers_own() && !self.names_host(facts)
    }

    fn covers_host(&self, facts: &RequestFacts) -> bool {
        self.hosts.is_empty() || self.names_host(facts)
    }

    fn names_host(&self, facts: &RequestFacts) -> bool {
        self.hosts.iter().any(|pattern| goes_to(facts, pattern))
    }
}

fn goes_to(facts: &RequestFacts, pattern: &HostPattern) -> bool {
    origin_of(facts).is_some_and(|origin| pattern.matches(&origin))
}

fn origin_of(facts: &RequestFacts) -> Option<Origin> {
    let (scheme, rest) = facts.url.split_once("://")?;
    Origin::parse(scheme == "https", rest.split(['/', '?']).next()?).ok()
}
