//! An entry that lacks only its place in the chain. It is made on the request's own thread, which
//! spares the one thread that commits, and frees the request's memory while it is still warm.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;

use crate::model::{Outcome, Record, RunId, TaskId};

/// Most entries fit.
const USUAL_BYTES: usize = 512;

pub(crate) struct PreparedEntry {
    pub ts: Timestamp,
    pub labels: Labels,
    record: String,
}

/// The copies of an entry's parts that it is searched by.
#[derive(Clone, Default)]
pub(crate) struct Labels {
    pub request: Option<u64>,
    pub task: Option<TaskId>,
    pub host: Option<Arc<str>>,
    pub tier: Option<&'static str>,
    pub decision: Option<&'static str>,
    pub outcome: Option<&'static str>,
}

impl PreparedEntry {
    pub fn of(record: &Record, ts: Timestamp) -> Result<Self> {
        let mut json = Vec::with_capacity(USUAL_BYTES);
        serde_json::to_writer(&mut json, record)?;
        Ok(Self {
            ts,
            labels: Labels::of(record),
            record: String::from_utf8(json)?,
        })
    }

    /// The JSON of an `Entry`. A run's id is hex digits.
    pub fn body(&self, run: &RunId, seq: u64) -> Result<String> {
        let (ts, fields) = (self.ts, self.record.trim_start_matches('{'));
        let mut body = String::with_capacity(fields.len() + 100);
        write!(body, r#"{{"ts":"{ts}","run":"{run}","seq":{seq},{fields}"#)?;
        Ok(body)
    }
}

impl Labels {
    pub fn of(record: &Record) -> Self {
        match record {
            Record::Request { facts, event } => {
                // A read that was answered at once has one entry, and nothing to be joined with.
                let alone = facts.is_plain_read()
                    && event.outcome != Outcome::Sending
                    && !event.follows_sending();
                Self {
                    request: (!alone).then_some(facts.request),
                    task: Some(facts.task.clone()),
                    host: Some(Arc::clone(&facts.host)),
                    tier: Some(facts.tier.as_str()),
                    decision: Some(event.decision.as_str()),
                    outcome: Some(event.outcome.as_str()),
                }
            }
            Record::Progress { task, .. } => Self {
                task: Some(task.clone()),
                ..Self::default()
            },
            Record::Action(action) => Self {
                task: action.task.clone(),
                ..Self::default()
            },
            Record::Lost { .. } => Self {
                outcome: Some("lost"),
                ..Self::default()
            },
            Record::Start(_) | Record::Witness { .. } | Record::Close => Self::default(),
        }
    }
}
