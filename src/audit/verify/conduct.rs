//! Did the gates keep their promises? Follows each request from its first entry to its last.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use crate::model::{Decision, Event, HoldId, Outcome, RequestFacts, RunId, Tier};

/// A request's last word.
#[derive(Clone, Debug)]
pub(crate) struct Fate {
    /// The position of the entry that permitted it, or else of its last.
    pub entry: i64,
    pub ts: Timestamp,
    pub run: RunId,
    pub facts: Arc<RequestFacts>,
    pub event: Event,
}

/// One run's requests that are under way. What has ended is forgotten, so memory stays flat.
#[derive(Default)]
pub(super) struct Conduct {
    holds: HashMap<HoldId, Fate>,
    sending: HashMap<u64, Fate>,
    begun: Numbers,
}

impl Conduct {
    /// Returns the request's fate if this entry ends it. In a `pruned` run a request's earlier
    /// entries may be gone, but never an approval without its send, since one commit makes both.
    pub fn step(&mut self, now: Fate, pruned: bool) -> Result<Option<Fate>, &'static str> {
        let (facts, event) = (&now.facts, &now.event);
        let same = |earlier: &Fate| {
            earlier.facts.request == facts.request
                && earlier.facts.digest == facts.digest
                && earlier.facts.url == facts.url
        };
        // A run writes the end of a dead run's hold under the number 0.
        let is_first = facts.request == 0 || self.begun.insert(facts.request);
        let earlier_hold = event.hold.as_ref().and_then(|hold| self.holds.remove(hold));
        if earlier_hold.as_ref().is_some_and(|earlier| !same(earlier)) {
            return Err("it names a hold of other bytes than its own");
        }
        let held_as = earlier_hold.map(|earlier| earlier.event.decision);
        match (event.outcome, event.decision) {
            (Outcome::NotSent, Decision::Pending | Decision::Approved) => {
                let follows = match event.decision {
                    Decision::Pending => is_first,
                    _ => {
                        event.decided_by.is_some()
                            && (held_as == Some(Decision::Pending) || (pruned && is_first))
                    }
                };
                let hold = event
                    .hold
                    .clone()
                    .filter(|_| follows)
                    .ok_or("it holds or approves a request that was not waiting for that")?;
                self.holds.insert(hold, now);
                Ok(None)
            }
            (Outcome::NotSent, _) if self.sending.contains_key(&facts.request) => {
                Err("it refuses a request that had already left")
            }
            (Outcome::NotSent, _) => Ok(Some(now)),
            (Outcome::Sending, Decision::Approved) if held_as != Some(Decision::Approved) => {
                Err("it was sent with no unused approval of those same bytes")
            }
            (Outcome::Sending, Decision::Passed) if facts.tier > Tier::Write => {
                Err("it was sent with no approval, though its tier does not pass")
            }
            (Outcome::Sending, Decision::Passed) if !is_first => {
                Err("it was sent again, or after it had been stopped")
            }
            (Outcome::Sending, Decision::Approved | Decision::Passed) => {
                self.sending.insert(facts.request, now);
                Ok(None)
            }
            (outcome, decision)
                if outcome.may_have_left()
                    && !matches!(decision, Decision::Approved | Decision::Passed) =>
            {
                Err("it was sent though it was stopped")
            }
            (outcome, _) => match self.sending.remove(&facts.request) {
                Some(permit) if same(&permit) => Ok(Some(Fate {
                    entry: permit.entry,
                    ts: permit.ts,
                    ..now
                })),
                None if outcome == Outcome::Failed
                    || (is_first && (facts.is_plain_read() || pruned)) =>
                {
                    Ok(Some(now))
                }
                _ => Err("it was sent without being recorded first"),
            },
        }
    }

    /// The holds that are still pending and the sends that have no outcome, oldest first.
    pub fn unfinished(self) -> Vec<Fate> {
        let mut fates: Vec<_> = self
            .holds
            .into_values()
            .chain(self.sending.into_values())
            .collect();
        fates.sort_by_key(|fate| fate.entry);
        fates
    }
}

/// A set of numbers that arrive nearly in order, kept as ranges from first to last.
#[derive(Default)]
struct Numbers(BTreeMap<u64, u64>);

impl Numbers {
    /// Whether it is new.
    fn insert(&mut self, number: u64) -> bool {
        let first = match self.0.range(..=number).next_back() {
            Some((_, last)) if *last >= number => return false,
            Some((first, last)) if *last + 1 == number => *first,
            _ => number,
        };
        let last = number
            .checked_add(1)
            .and_then(|next| self.0.remove(&next))
            .unwrap_or(number);
        self.0.insert(first, last);
        true
    }
}
