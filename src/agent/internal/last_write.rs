//! What became of a task's latest write, since a page seldom shows that one was refused or failed.

use anyhow::Result;
use serde::Serialize;

use crate::model::{Decision, HoldId, Outcome, Progress, Record, TaskId, Tier};
use crate::store::{Search, Store};

/// How many entries are looked through, for each thing that is looked for.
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
        let search = Search {
            task: Some(task.clone()),
            everything: true,
            ..Search::default()
        };
        let mut writes = Vec::new();
        for tier in [Tier::Write, Tier::Irreversible, Tier::Block].map(Some) {
            let newest = store.entries(
                &Search {
                    tier,
                    newest_first: true,
                    ..search.clone()
                },
                WINDOW,
            )?;
            writes.extend(
                newest
                    .into_iter()
                    .find_map(|(id, entry)| match entry.record {
                        Record::Request { facts, event } if facts.was_judged() => {
                            Some((id, entry.run, facts, event))
                        }
                        _ => None,
                    }),
            );
        }
        let Some((id, run, facts, event)) = writes.into_iter().max_by_key(|(id, ..)| *id) else {
            return Ok(None);
        };
        let later = store.entries(
            &Search {
                after: Some(id),
                ..search
            },
            WINDOW,
        )?;
        let failure = later.into_iter().find_map(|(_, entry)| match entry.record {
            Record::Progress {
                progress: Progress::Failure { request, reason },
                ..
            } if (&entry.run, request) == (&run, facts.request) => Some(reason),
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
