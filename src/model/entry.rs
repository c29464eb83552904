//! The ledger's entries, as they are stored. Everything in them is already redacted.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Action, HoldId, Progress, PublicKey, RedactedField, RunId, TaskId, Tier, words};

/// A plain read with no answer after this long is recorded without waiting for one.
pub(crate) const SLOW_READ: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub ts: Timestamp,
    pub run: RunId,
    pub seq: u64,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Record {
    Start(Start),
    /// Something happened to a request. Entries are never changed, so a request can have several.
    Request {
        #[serde(flatten)]
        facts: Arc<RequestFacts>,
        #[serde(flatten)]
        event: Event,
    },
    Progress {
        task: TaskId,
        #[serde(flatten)]
        progress: Progress,
    },
    Action(Action),
    /// A gate names the newest run of actions, which no later run names yet.
    Witness {
        of: Previous,
    },
    /// The store was out of reach for so long that this many reads and refusals went unrecorded.
    Lost {
        count: u64,
    },
    Close,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Start {
    pub version: String,
    pub listen: String,
    pub admin: String,
    pub read_only: bool,
    /// The task of all its traffic, unless each client names its own.
    pub task: Option<TaskId>,
    /// Its command had no way out but the gate.
    pub confined: bool,
    /// It is no gate's run: it records what a person did, and closes in the same commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub actions_only: bool,
    /// The key that signs its commits.
    pub key: PublicKey,
    /// The run that started before it in the same store, so that none can go missing unseen.
    pub previous: Option<Previous>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Previous {
    pub run: RunId,
    /// Of its first entry.
    #[serde(with = "hex")]
    pub hash: [u8; 32],
}

/// What a request is. The same in each of its entries.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RequestFacts {
    /// Counts the requests of a run, and so joins a request's entries.
    pub request: u64,
    pub task: TaskId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Arc<str>>,
    pub method: String,
    pub url: String,
    pub host: Arc<str>,
    pub tier: Tier,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Arc<str>>,
    /// The hash of the rule set that judged it.
    pub rules: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub navigation: bool,
    /// Keyed, over the method, URL, headers and body. Plain reads have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_digest: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preview: Vec<RedactedField>,
    /// Only where they say more than the method and URL do. A card has `operations` of its own.
    #[serde(rename = "judged", default, skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<OperationFacts>,
    /// On a read that the gate itself made: the request of the write that it is a snapshot for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_of: Option<u64>,
}

/// The `source` of a verdict that no rule gave.
pub(crate) const FALLBACK: &str = "fallback";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OperationFacts {
    pub method: String,
    pub path: String,
    pub name: Option<String>,
    pub tier: Tier,
    pub rule: Option<Arc<str>>,
}

/// What happened to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Event {
    pub decision: Decision,
    pub outcome: Outcome,
    /// How many times the gate has tried to send it. Only a plain read is ever tried twice.
    pub attempt: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<HoldId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The site's status code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Where the site redirected to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// From the permit to the head of the site's answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub millis: Option<u64>,
}

words! {
    Decision {
        Passed = "passed",
        Blocked = "blocked",
        Dropped = "dropped",
        Paused = "paused",
        Pending = "pending",
        Approved = "approved",
        Denied = "denied",
        Aborted = "aborted",
        Cancelled = "cancelled",
        Interrupted = "interrupted",
    }
}

words! {
    Outcome {
        NotSent = "not_sent",
        /// Permitted to leave. With no later entry, nobody knows whether it arrived.
        Sending = "sending",
        /// The site answered, with whatever status.
        Sent = "sent",
        /// No connection was made, so nothing left.
        Failed = "failed",
        /// It left, and no answer came.
        Unknown = "unknown",
    }
}

impl Event {
    pub fn new(decision: Decision) -> Self {
        Self {
            decision,
            outcome: Outcome::NotSent,
            attempt: 0,
            hold: None,
            decided_by: None,
            decided_at: None,
            reason: None,
            status: None,
            location: None,
            millis: None,
        }
    }

    pub fn sending(self) -> Self {
        Self {
            outcome: Outcome::Sending,
            attempt: 1,
            ..self
        }
    }

    /// Whether this outcome of a plain read came so late that a `sending` entry stands before it.
    pub fn follows_sending(&self) -> bool {
        self.millis
            .is_some_and(|millis| u128::from(millis) >= SLOW_READ.as_millis())
    }

    pub fn of(self, facts: &Arc<RequestFacts>) -> Record {
        Record::Request {
            facts: Arc::clone(facts),
            event: self,
        }
    }
}

impl Outcome {
    pub fn may_have_left(self) -> bool {
        matches!(self, Self::Sending | Self::Sent | Self::Unknown)
    }
}

impl RequestFacts {
    /// False for what was turned away before any rule, such as a browser's own calls to other hosts.
    pub fn was_judged(&self) -> bool {
        self.source.is_some() || self.digest.is_some()
    }

    /// The only kind of request that may leave before it is on disk.
    pub fn is_plain_read(&self) -> bool {
        self.tier == Tier::Read
            && self.body_bytes.is_none()
            && matches!(self.method.as_str(), "GET" | "HEAD" | "OPTIONS")
    }
}
