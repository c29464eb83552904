//! The columns that an entry is searched by, which copy parts of its body.

use std::sync::Arc;

use crate::model::{Outcome, Record, TaskEvent, TaskId};

#[derive(Clone, Default)]
pub(crate) struct Labels {
    pub request: Option<u64>,
    pub task: Option<TaskId>,
    pub host: Option<Arc<str>>,
    pub tier: Option<&'static str>,
    pub decision: Option<&'static str>,
    pub outcome: Option<&'static str>,
}

impl Labels {
    pub fn of(record: &Record) -> Self {
        let mut labels = Self::default();
        match record {
            Record::Request { facts, event } => {
                // A read that was answered at once has one entry, so it needs no number to join on.
                let is_only_entry = facts.is_plain_read()
                    && event.outcome != Outcome::Sending
                    && !event.follows_sending();
                labels.request = (!is_only_entry).then_some(facts.request);
                labels.task = Some(facts.task.clone());
                labels.host = Some(Arc::clone(&facts.host));
                labels.tier = Some(facts.tier.as_str());
                labels.decision = Some(event.decision.as_str());
                labels.outcome = Some(event.outcome.as_str());
            }
            Record::Progress { task, progress } => {
                labels.task = Some(task.clone());
                if let TaskEvent::Failure { request, .. } = progress {
                    labels.request = Some(*request);
                }
            }
            Record::Action(action) => labels.task = action.task.clone(),
            Record::Lost { .. } => labels.outcome = Some("lost"),
            Record::Start(_) | Record::Witness { .. } | Record::Close => {}
        }
        labels
    }
}
