//! Proves from the ledger alone what left and what did not, in one pass over its entries.

mod approvals;
mod chain;
mod expect;
mod findings;
pub(crate) mod origin_log;
pub(crate) mod render;
#[cfg(test)]
mod tests;
mod verifier;

use anyhow::Result;

pub(crate) use approvals::RequestEntry;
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
    /// Narrows the expectations, but not the lists.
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

    fn covers_host(&self, facts: &RequestFacts) -> bool {
        let origin = || {
            let (scheme, rest) = facts.url.split_once("://")?;
            Origin::parse(scheme == "https", rest.split(['/', '?']).next()?).ok()
        };
        self.hosts.is_empty()
            || origin().is_some_and(|origin| self.hosts.iter().any(|host| host.matches(&origin)))
    }
}
