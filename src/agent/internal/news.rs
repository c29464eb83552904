//! What happened to a task since a cursor, which is a position in the store. A page seldom shows
//! that a write was held, refused or failed, so this is how an agent finds out.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::attempt::Attempt;
use crate::model::{Decision, Entry, Event, Record, TaskEvent, TaskId, Tier};
use crate::store::Store;

/// How many entries are read after the cursor.
const NEW_ENTRIES: u32 = 5000;
/// How many are read before it, for the last write and for a request whose failure came late.
const OLD_ENTRIES: u32 = 200;
/// How many writes, and how many reads, with one decision and outcome are listed. Each kind has
/// its own limit, so that a flood of one hides no other.
const MAX_OF_A_KIND: usize = 20;

pub(super) struct News {
    /// What to ask with next time.
    pub cursor: i64,
    after: i64,
    /// In the order in which they began. Some are from before `after`.
    attempts: Vec<Attempt>,
    has_unread_entries: bool,
}

/// Requests as they are told: repeats as one, and the browser's own only counted.
#[derive(Default)]
pub(super) struct Listing {
    /// Oldest first.
    pub requests: Vec<Value>,
    pub browser_calls: usize,
    /// Older requests were left out.
    pub is_cut: bool,
}

impl News {
    pub fn read(store: &Store, task: &TaskId, after: i64) -> Result<Self> {
        let cursor = store.settled()?;
        let mut entries = store.notable_entries(task, after, cursor, NEW_ENTRIES)?;
        let has_unread_entries = entries.len() == NEW_ENTRIES as usize;
        if !has_unread_entries {
            entries.extend(store.notable_entries(task, 0, after.min(cursor), OLD_ENTRIES)?);
        }
        let mut attempts = attempts_in(entries.into_iter().rev());
        for attempt in &mut attempts {
            if attempt.event.decision == Decision::Pending
                && let Some(id) = &attempt.event.hold
                && let Some(hold) = store.hold(id)?
            {
                attempt.denied_before = hold.card.denied_before;
                // The store knows first, such as when the hold's gate has died.
                attempt.event.decision = hold.state.decision();
                attempt.event.reason = hold.reason;
            }
        }
        Ok(Self {
            cursor,
            after,
            attempts,
            has_unread_entries,
        })
    }

    /// Whether a site has yet to answer a new write.
    pub fn awaits_answer(&self) -> bool {
        self.new_attempts().any(Attempt::is_on_its_way)
    }

    pub fn last_write(&self) -> Option<Value> {
        let is_write =
            |attempt: &&Attempt| attempt.facts.was_judged() && !attempt.facts.is_browsers_own();
        self.attempts.iter().rfind(is_write).map(Attempt::view)
    }

    pub fn everything(&self) -> Listing {
        self.list(|_| true)
    }

    pub fn stopped(&self, url_part: &str) -> Listing {
        self.list(|attempt| attempt.was_stopped() && attempt.facts.url.contains(url_part))
    }

    fn new_attempts(&self) -> impl DoubleEndedIterator<Item = &Attempt> {
        let attempts = self.attempts.iter();
        attempts.filter(|attempt| attempt.position > self.after)
    }

    fn list(&self, is_wanted: impl Fn(&Attempt) -> bool) -> Listing {
        let mut listing = Listing {
            is_cut: self.has_unread_entries,
            ..Listing::default()
        };
        let mut listed = Vec::<Attempt>::new();
        let mut places = HashMap::<String, usize>::new();
        let mut kinds = HashMap::<_, usize>::new();
        for attempt in self.new_attempts().rev().filter(|it| is_wanted(it)) {
            if attempt.facts.is_browsers_own() {
                listing.browser_calls += 1;
                continue;
            }
            // Telemetry is refused instead of dropped if its host is outside `--only-host`.
            if attempt.facts.tier == Tier::Drop {
                continue;
            }
            let key = attempt.repeat_key();
            if let Some(&place) = places.get(&key) {
                listed[place].count += 1;
                continue;
            }
            let is_write = attempt.facts.is_write_attempt();
            let Event {
                decision, outcome, ..
            } = attempt.event;
            let kind = (is_write, decision, outcome, attempt.went_through());
            let of_kind = kinds.entry(kind).or_default();
            if *of_kind == MAX_OF_A_KIND {
                listing.is_cut = true;
                continue;
            }
            *of_kind += 1;
            places.insert(key, listed.len());
            listed.push(attempt.clone());
        }
        listing.requests = listed.iter().rev().map(Attempt::view).collect();
        listing
    }
}

/// Joins each request's entries, which come oldest first.
fn attempts_in(entries: impl Iterator<Item = (i64, Entry)>) -> Vec<Attempt> {
    let mut attempts = Vec::<Attempt>::new();
    let mut places = HashMap::<_, usize>::new();
    for (position, entry) in entries {
        match entry.record {
            Record::Request { facts, event } => {
                let key = (entry.run, facts.request);
                // A later run ends the holds of a dead one, under a number of its own.
                let place = match &event.hold {
                    Some(_) => attempts.iter().rposition(|it| it.event.hold == event.hold),
                    None => places.get(&key).copied(),
                };
                let attempt = Attempt {
                    position,
                    ts: entry.ts,
                    facts,
                    event,
                    failure: None,
                    changed_nothing: false,
                    denied_before: None,
                    count: 1,
                };
                places.insert(key, place.unwrap_or(attempts.len()));
                match place {
                    Some(place) => attempts[place] = attempt,
                    None => attempts.push(attempt),
                }
            }
            Record::Progress { progress, .. } => {
                let (TaskEvent::Failure { request, .. } | TaskEvent::Change { request, .. }) =
                    progress
                else {
                    continue;
                };
                let Some(&place) = places.get(&(entry.run, request)) else {
                    continue;
                };
                let attempt = &mut attempts[place];
                match progress {
                    TaskEvent::Failure { reason, .. } => attempt.failure = Some(reason),
                    TaskEvent::Change { before, after, .. }
                        if before.differs_from(&after) == Some(false) =>
                    {
                        attempt.changed_nothing = true;
                    }
                    _ => continue,
                }
                attempt.position = position;
            }
            _ => {}
        }
    }
    attempts
}

/// Names the latest of these requests that is not waiting for a person and did not go through, and
/// counts the rest.
pub(crate) fn warning(requests: &[Value]) -> Option<String> {
    let went_through = |request: &&Value| request["went_through"] == true;
    let is_trouble = |request: &&Value| !went_through(request) && request["decision"] != "pending";
    let text = requests.iter().rfind(is_trouble)?["text"].as_str()?;
    let others = requests.len() - 1;
    if others == 0 {
        return Some(text.into());
    }
    let sent = requests.iter().filter(went_through).count();
    Some(format!(
        "{text} `news` has {others} more, of which {sent} went through."
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(request: i64, url: &str, tier: &str, decision: &str, outcome: &str) -> (i64, Entry) {
        let host = url.split('/').nth(2);
        let entry = json!({
            "ts": "2026-01-01T00:00:00Z", "run": "r", "seq": request, "kind": "request",
            "request": request, "task": "t", "method": "POST", "url": url, "host": host,
            "tier": tier, "rules": "", "decision": decision, "outcome": outcome, "attempt": 0,
        });
        (request, serde_json::from_value(entry).unwrap())
    }

    #[test]
    fn later_saves_do_not_hide_one_that_failed() {
        let save = |at| {
            entry(
                at,
                &format!("https://a.test/{at}"),
                "write",
                "passed",
                "sent",
            )
        };
        let mut attempts = attempts_in((1..=30).map(save));
        attempts[0].event.status = Some(500);
        attempts[1].changed_nothing = true;
        let news = News {
            cursor: 30,
            after: 0,
            attempts,
            has_unread_entries: false,
        };
        let requests = news.everything().requests;
        assert_eq!(requests[0]["status"], 500);
        assert!(warning(&requests).unwrap().contains("did not change"));
    }

    #[test]
    fn neither_the_browsers_own_calls_nor_a_flood_of_refusals_hides_a_save() {
        let mut entries = vec![entry(1, "https://a.test/save", "write", "passed", "sent")];
        for number in 2..=60 {
            let url = match number {
                ..=10 => "https://update.googleapis.com/service/update2/json".into(),
                _ => format!("https://a.test/beacon/{number}"),
            };
            entries.push(entry(number, &url, "block", "blocked", "not_sent"));
        }
        let news = News {
            cursor: 60,
            after: 0,
            attempts: attempts_in(entries.into_iter()),
            has_unread_entries: false,
        };
        let listing = news.everything();
        assert_eq!(listing.requests[0]["url"], "https://a.test/save");
        assert_eq!(listing.requests.len(), 1 + MAX_OF_A_KIND);
        assert!(listing.is_cut);
        assert_eq!(news.stopped("").browser_calls, 9);
    }
}
