//! Makes sure that each permitted request gets an outcome in the ledger.

use std::sync::Arc;
use std::time::Instant;

use crate::ledger::Ledger;
use crate::model::{Event, Outcome, RequestFacts};

/// Records `event` when it is dropped.
pub(crate) struct Receipt {
    /// Its outcome is `unknown` until the sender sets it.
    pub event: Event,
    ledger: Ledger,
    facts: Arc<RequestFacts>,
    started: Instant,
}

impl Receipt {
    pub(super) fn new(ledger: &Ledger, facts: Arc<RequestFacts>, decision: Event) -> Self {
        Self {
            event: Event {
                outcome: Outcome::Unknown,
                ..decision.sending()
            },
            ledger: ledger.clone(),
            facts,
            started: Instant::now(),
        }
    }

    pub fn facts(&self) -> &Arc<RequestFacts> {
        &self.facts
    }

    /// Records a plain read whose response is slow, so that it is in the ledger within a second.
    pub fn record_sending(&self) {
        let event = self.event.clone().sending();
        self.ledger.append_lossy(event.into_record(&self.facts));
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.event.millis = Some(self.started.elapsed().as_millis() as u64);
        let record = self.event.clone().into_record(&self.facts);
        if self.facts.is_plain_read() {
            self.ledger.append_lossy(record);
        } else {
            self.ledger.append_retained(record);
        }
    }
}
