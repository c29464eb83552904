//! What became of a task's latest write, since a page seldom shows that one was refused or failed.

use anyhow::Result;
use serde::Serialize;

use crate::model::{Decision, HoldId, Outcome, Record, TaskEvent, TaskId, Tier};
use crate::store::{Search, Store};

/// How many entries each search reads.
const WINDOW: u32 = 200;

#[derive(Serialize)]
pub(super) struct LastWrite {
    method: String,
    url: String,
    decision: Decision,
    outcome: Outcome,
    hold: Option<HoldId>,
    status: Option<u16>,
    reason: Option<String>,
    /// Why the site's answer counts as a failure.
    failure: Option<String>,
}

impl LastWrite {
    pub fn of(store: &Store, task: &TaskId) -> Result<Option<Self>> {
        let mut search = Search {
            task: Some(task.clone()),
            everything: true,
            ..Search::default()
        };
        let mut writes = Vec::new();
        for tier in [Tier::Write, Tier::Irreversible, Tier::Block] {
            let of_tier = Search {
                tier: Some(tier),
                newest_first: true,
                ..search.clone()
            };
            for (id, entry) in store.entries(&of_tier, WINDOW)? {
                if let Record::Request { facts, event } = entry.record
                    && facts.was_judged()
                {
                    writes.push((id, entry.run, facts, event));
                    break;
                }
            }
        }
        let Some((id, run, facts, event)) = writes.into_iter().max_by_key(|(id, ..)| *id) else {
            return Ok(None);
        };
        search.after = Some(id);
        let later = store.entries(&search, WINDOW)?;
        let failure = later.into_iter().find_map(|(_, entry)| match entry.record {
            Record::Progress {
                progress: TaskEvent::Failure { request, reason },
                ..
            } if entry.run == run && request == facts.request => Some(reason),
            _ => None,
        });
        Ok(Some(Self {
            method: facts.method.clone(),
            url: facts.url.clone(),
            decision: event.decision,
            outcome: event.outcome,
            hold: event.hold,
            status: event.status,
            reason: event.reason,
            failure,
        }))
    }

    pub fn advice(&self) -> Option<&'static str> {
        Some(match (self.decision, self.outcome) {
            _ if self.failure.is_some() => {
                "The last write was sent, and the site's answer says that it failed. See last_write, and tell your user."
            }
            (Decision::Paused, _) => {
                "The last write was refused while the task waited for a person, and was not sent. Nothing is waiting now."
            }
            (Decision::Pending | Decision::Approved, Outcome::NotSent)
            | (_, Outcome::Sending | Outcome::Sent) => return None,
            (_, Outcome::NotSent) => {
                "The last write was stopped, and was not sent. See last_write. Do not retry it, and do not try another way."
            }
            (_, Outcome::Failed) => "The last write could not be sent. See last_write.",
            (_, Outcome::Unknown) => {
                "The last write was sent, but no answer came. Do not send it again. Ask a person to check the site."
            }
        })
    }
}
