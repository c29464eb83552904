//! The ledger's entries, as they are stored. Everything in them is already redacted.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use super::{Action, HoldId, PublicKey, RedactedField, RunId, StepMatch, TaskEvent, TaskId, Tier};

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
        progress: TaskEvent,
    },
    Action(Action),
    /// Links to the newest run of actions, so that removing that run is detected even before a
    /// later run links to it.
    Witness {
        of: RunLink,
    },
    /// This many reads and refusals were not recorded, because the store was unreachable.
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
    /// The run's command could reach the network only through the gate.
    pub confined: bool,
    /// No gate is behind this run. It records what a person did, and closes in the same commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub actions_only: bool,
    /// The key that signs its commits.
    pub key: PublicKey,
    /// The run that started before it in the same store, so that a removed run is detected.
    pub previous: Option<RunLink>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RunLink {
    pub run: RunId,
    /// The hash of the run's first entry.
    #[serde(with = "hex")]
    pub hash: [u8; 32],
}

/// What a request is. The same in each of its entries.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RequestFacts {
    /// The request's number within its run, which all its entries share.
    pub request: u64,
    pub task: TaskId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Arc<str>>,
    /// None if its step has no `requests`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step_match: Option<StepMatch>,
    /// Its step is from a plan that the client submitted itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub agent_step: bool,
    /// The test that sent it, as the client claims.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<Arc<str>>,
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
    /// None if the summary is the gate's or a rule's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary_from: Option<SummarySource>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub navigation: bool,
    /// It has no `Referer`, but its `Origin` shows that a page sent it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unnamed_page: bool,
    /// A keyed hash of the method, URL, headers and body. Plain reads have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_digest: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preview: Vec<RedactedField>,
    /// How many fields the preview leaves out.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub more_fields: usize,
    /// Listed only if they add to the method and URL. The JSON name differs because a card has its
    /// own `operations`.
    #[serde(rename = "judged", default, skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<OperationFacts>,
    /// If the gate made this read as a snapshot, the number of the write that it was made for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_of: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SummarySource {
    /// It has words from a page that the site served, which may be false.
    Page,
}

/// The `source` of a verdict that no rule gave.
pub(crate) const FALLBACK: &str = "fallback";
/// The `source` of a verdict that a step of an agent's own plan gave.
pub(crate) const AGENT_PLAN: &str = "plan:agent";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OperationFacts {
    pub method: String,
    pub path: String,
    pub name: Option<String>,
    pub tier: Tier,
    pub rule: Option<Arc<str>>,
    /// It holds a shell line, a notebook cell or the like.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub script: bool,
}

/// What happened to a request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Event {
    pub decision: Decision,
    pub outcome: Outcome,
    /// How many times the gate has tried to send it. Only a plain read, or a request that the site
    /// wants over HTTP/1.1, is ever tried twice.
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
    /// Why the site's answer counts as a failure. Never stored: a reader copies it from the
    /// `Failure` entry that follows.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
// Text forms.
#[derive(Display, EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", parse_err_ty = anyhow::Error, parse_err_fn = not_a_decision)]
pub(crate) enum Decision {
    Passed,
    Blocked,
    Dropped,
    Paused,
    Pending,
    Approved,
    Denied,
    Aborted,
    Cancelled,
    Interrupted,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Outcome {
    NotSent,
    /// Permitted to leave. With no later entry, nobody knows whether it arrived.
    Sending,
    /// The site answered, with whatever status.
    Sent,
    /// Nothing left, or the site refused the stream without acting.
    Failed,
    /// It left, and no answer came.
    Unknown,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

fn not_a_decision(word: &str) -> anyhow::Error {
    anyhow::anyhow!("`{word}` is not one of: {}", Decision::VARIANTS.join(", "))
}

impl Decision {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl Start {
    /// The start of a run that is no gate's, and only records what a person did.
    pub fn of_actions(key: PublicKey, previous: Option<RunLink>) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            listen: String::new(),
            admin: String::new(),
            read_only: false,
            task: None,
            confined: false,
            actions_only: true,
            key,
            previous,
        }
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
            failure: None,
        }
    }

    pub fn sending(self) -> Self {
        Self {
            outcome: Outcome::Sending,
            attempt: 1,
            ..self
        }
    }

    /// Whether this outcome of a plain read came so late that a `sending` entry was recorded first.
    pub fn follows_sending(&self) -> bool {
        self.millis
            .is_some_and(|millis| u128::from(millis) >= SLOW_READ.as_millis())
    }

    pub fn into_record(self, facts: &Arc<RequestFacts>) -> Record {
        Record::Request {
            facts: Arc::clone(facts),
            event: self,
        }
    }
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn may_have_left(self) -> bool {
        matches!(self, Self::Sending | Self::Sent | Self::Unknown)
    }
}

impl RequestFacts {
    /// False if it was refused before any rule was tried, such as a browser's own calls to other
    /// hosts.
    pub fn was_judged(&self) -> bool {
        self.source.is_some() || self.digest.is_some()
    }

    /// The only kind of request that may leave before it is on disk.
    pub fn is_plain_read(&self) -> bool {
        self.tier == Tier::Read && self.body_bytes.is_none() && is_safe_method(&self.method)
    }
}

/// The methods that HTTP defines as reading only. A site may still write on them.
pub(crate) fn is_safe_method(method: &str) -> bool {
    matches!(method, "GET" | "HEAD" | "OPTIONS")
}
