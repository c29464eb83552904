//! Follows each request through its entries, and checks that it was recorded before it left and
//! that a held one left only after its approval, and again only after a challenge to sign in.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::model::{
    Decision, Event, HoldId, MAX_SIGN_IN_STEPS, Outcome, RequestFacts, RunId, Tier,
};

/// Well above the time that the gate gives a client to answer a challenge.
const RETRY_WITHIN: SignedDuration = SignedDuration::from_mins(1);

/// An entry about a request.
#[derive(Clone, Debug)]
pub(crate) struct RequestEntry {
    /// Its position in the store.
    pub id: i64,
    /// Once a send has ended, this is the time of its `sending` entry.
    pub ts: Timestamp,
    pub run: RunId,
    pub facts: Arc<RequestFacts>,
    pub event: Event,
}

impl RequestEntry {
    /// The request, whether it left, and the rule that judged it.
    pub fn what_happened(&self) -> String {
        let Self { facts, event, .. } = self;
        let fate = match event.outcome {
            Outcome::NotSent => "was stopped",
            Outcome::Failed => "could not be sent",
            Outcome::Sending | Outcome::Sent | Outcome::Unknown => "left",
        };
        let why = match (&facts.rule, &event.reason) {
            (Some(rule), Some(reason)) if facts.tier == Tier::Block => {
                format!(", by the rule {rule}: {reason}")
            }
            (Some(rule), _) => format!(", with the tier {} by the rule {rule}", facts.tier),
            (None, _) if facts.source.is_some() => ", and no rule names it".into(),
            (None, Some(reason)) => format!(": {reason}"),
            (None, None) => format!(", with the tier {}", facts.tier),
        };
        format!("{} {} {fate}{why}", facts.method, facts.url)
    }

    fn has_same_bytes(&self, other: &Self) -> bool {
        self.facts.request == other.facts.request
            && self.facts.digest == other.facts.digest
            && self.facts.url == other.facts.url
    }
}

/// The request's final state if an entry ends it, or why no correct gate would write that entry.
type Checked = Result<Option<RequestEntry>, &'static str>;

/// One run's requests that are under way. What has ended is forgotten, so memory stays flat.
#[derive(Default)]
pub(super) struct OpenRequests {
    holds: HashMap<HoldId, RequestEntry>,
    sending: HashMap<u64, RequestEntry>,
    seen: RangeSet,
    challenged: HashMap<HoldId, Challenged>,
    /// In a pruned run: when its first request was recorded, and the holds named soon after.
    after_cut: Option<(Timestamp, HashSet<HoldId>)>,
}

/// An approved request that the site answered with a 401.
#[derive(Default)]
struct Challenged {
    /// None once it has been sent again.
    request: Option<Arc<RequestFacts>>,
    count: u8,
}

impl OpenRequests {
    /// In a `pruned` run a request's earlier entries may be gone. An approval and its send share a
    /// commit, so they are pruned together.
    pub fn add(&mut self, entry: RequestEntry, pruned: bool) -> Checked {
        let RequestEntry { facts, event, .. } = &entry;
        // A run records the end of a dead run's hold under the number 0.
        let is_first = facts.request == 0 || self.seen.insert(facts.request);
        let held = event.hold.as_ref().and_then(|hold| self.holds.remove(hold));
        if held
            .as_ref()
            .is_some_and(|held| !held.has_same_bytes(&entry))
        {
            return Err("it names a hold of other bytes than its own");
        }
        let may_follow_cut = pruned && self.is_new_hold_near_cut(&entry);
        let held_as = held.map(|held| held.event.decision);
        match (event.outcome, event.decision) {
            (Outcome::NotSent, Decision::Pending) => self.keep_hold(entry, is_first),
            (Outcome::NotSent, Decision::Approved) => {
                let was_pending = held_as == Some(Decision::Pending) || (pruned && is_first);
                let is_in_order = was_pending && event.decided_by.is_some();
                self.keep_hold(entry, is_in_order)
            }
            (Outcome::NotSent, _) if self.sending.contains_key(&facts.request) => {
                Err("it refuses a request that had already left")
            }
            (Outcome::NotSent, _) => Ok(Some(entry)),
            (Outcome::Sending, Decision::Approved)
                if held_as != Some(Decision::Approved)
                    && !(is_first && (may_follow_cut || self.answers_challenge(&entry))) =>
            {
                Err("it was sent with no unused approval of those same bytes")
            }
            (Outcome::Sending, Decision::Passed) if facts.tier > Tier::Write => {
                Err("it was sent with no approval, though its tier does not pass")
            }
            (Outcome::Sending, Decision::Passed) if !is_first => {
                Err("it was sent again, or after it had been stopped")
            }
            (Outcome::Sending, Decision::Approved | Decision::Passed) => {
                self.sending.insert(facts.request, entry);
                Ok(None)
            }
            (Outcome::Failed, _) | (_, Decision::Approved | Decision::Passed) => {
                let may_be_alone = is_first && (facts.is_plain_read() || pruned);
                self.end_send(entry, may_be_alone)
            }
            _ => Err("it was sent though it was stopped"),
        }
    }

    /// Whether the entry could be the retry after a challenge that was pruned.
    fn is_new_hold_near_cut(&mut self, entry: &RequestEntry) -> bool {
        let (cut, named) = self.after_cut.get_or_insert((entry.ts, HashSet::new()));
        entry.ts.duration_since(*cut) < RETRY_WITHIN
            && (entry.event.hold.clone()).is_some_and(|hold| named.insert(hold))
    }

    fn answers_challenge(&mut self, retry: &RequestEntry) -> bool {
        let hold = retry.event.hold.as_ref();
        let Some(challenged) = hold.and_then(|hold| self.challenged.get_mut(hold)) else {
            return false;
        };
        let request = challenged.request.take();
        challenged.count <= MAX_SIGN_IN_STEPS
            && request.is_some_and(|request| request.is_same_request(&retry.facts))
    }

    fn keep_hold(&mut self, entry: RequestEntry, is_in_order: bool) -> Checked {
        let Some(hold) = entry.event.hold.clone().filter(|_| is_in_order) else {
            return Err("it holds or approves a request that was not waiting for that");
        };
        self.holds.insert(hold, entry);
        Ok(None)
    }

    /// `may_be_alone` allows an outcome with no `sending` entry before it.
    fn end_send(&mut self, mut entry: RequestEntry, may_be_alone: bool) -> Checked {
        match self.sending.remove(&entry.facts.request) {
            Some(sending) if sending.has_same_bytes(&entry) => entry.ts = sending.ts,
            None if may_be_alone || entry.event.outcome == Outcome::Failed => {}
            _ => return Err("it was sent without being recorded first"),
        }
        if let (Some(hold), Some(401)) = (&entry.event.hold, entry.event.status) {
            let challenged = self.challenged.entry(hold.clone()).or_default();
            challenged.request = Some(Arc::clone(&entry.facts));
            challenged.count = challenged.count.saturating_add(1);
        }
        Ok(Some(entry))
    }

    /// The holds that are still pending and the sends that have no outcome, oldest first.
    pub fn into_sorted(self) -> Vec<RequestEntry> {
        let mut requests: Vec<_> = self
            .holds
            .into_values()
            .chain(self.sending.into_values())
            .collect();
        requests.sort_by_key(|request| request.id);
        requests
    }
}

/// A set of numbers that arrive nearly in order, kept as ranges from first to last.
#[derive(Default)]
struct RangeSet(BTreeMap<u64, u64>);

impl RangeSet {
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
