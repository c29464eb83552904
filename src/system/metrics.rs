//! What this process has counted, for Prometheus. Every label comes from a fixed list, so nothing
//! from traffic is in it.

use std::sync::LazyLock;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use crate::model::{Decision, Outcome, Record};

pub(crate) static COUNTS: LazyLock<Counts> = LazyLock::new(Counts::default);

#[derive(Default)]
pub(crate) struct Counts {
    requests: Family<RequestLabels, Counter>,
    holds: Counter,
    pub entries_lost: Counter,
    pub entries_pruned: Counter,
    pub prune_failures: Counter,
}

type RequestLabels = [(&'static str, &'static str); 3];

impl Counts {
    /// A request has several entries, and is counted at its last.
    pub fn saw(&self, record: &Record) {
        let Record::Request { facts, event } = record else {
            return;
        };
        match (event.decision, event.outcome) {
            (_, Outcome::Sending) | (Decision::Approved, Outcome::NotSent) => {}
            (Decision::Pending, _) => {
                self.holds.inc();
            }
            (decision, outcome) => {
                let labels = [
                    ("tier", facts.tier.as_str()),
                    ("decision", decision.as_str()),
                    ("outcome", outcome.as_str()),
                ];
                self.requests.get_or_create(&labels).inc();
            }
        }
    }

    pub fn register_traffic(&self, registry: &mut Registry) {
        let help = "Requests and WebSocket messages that have ended";
        registry.register("requests", help, self.requests.clone());
        registry.register("holds", "Requests that were held", self.holds.clone());
        let help = "Reads and refusals left unrecorded while the store was out of reach";
        registry.register("entries_lost", help, self.entries_lost.clone());
    }

    pub fn register_retention(&self, registry: &mut Registry) {
        let help = "Entries that --retain removed";
        registry.register("entries_pruned", help, self.entries_pruned.clone());
        let help = "Times that --retain could not prune";
        registry.register("prune_failures", help, self.prune_failures.clone());
    }
}
