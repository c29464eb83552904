//! What `--expect` can ask of the traffic.

use std::fmt;
use std::str::FromStr;

use super::RequestEntry;
use crate::model::{AGENT_PLAN, Tier, is_safe_method};

const METHODS: &str = "GET HEAD OPTIONS POST PUT PATCH DELETE TRACE QUERY WS MERGE PURGE \
    PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Expectation {
    /// Under `run`, it also makes the gate read-only.
    NoWriteAttempts,
    NoWrites,
    NoIrreversible,
    NoMethod(Vec<String>),
    /// A rule's id, with or without its pack's name, or a step's.
    Held(String),
}

impl Expectation {
    pub(super) fn is_broken_by(&self, RequestEntry { facts, event, .. }: &RequestEntry) -> bool {
        let uses = |method: &String| {
            let mut operations = facts.operations.iter();
            facts.method.eq_ignore_ascii_case(method)
                || operations.any(|operation| operation.method.eq_ignore_ascii_case(method))
        };
        match self {
            Self::NoWriteAttempts => facts.is_write_attempt(),
            _ if !event.outcome.may_have_left() => false,
            Self::NoWrites => facts.tier > Tier::Support,
            Self::NoIrreversible => facts.tier.stops(),
            Self::NoMethod(banned) => facts.tier != Tier::Support && banned.iter().any(uses),
            Self::Held(_) => false,
        }
    }

    /// A request counts as stopped even if a person then approved it, or a read-only gate refused
    /// it.
    pub(super) fn is_met_by(&self, RequestEntry { facts, .. }: &RequestEntry) -> bool {
        let Self::Held(name) = self else {
            return false;
        };
        let stopping = facts.operations.iter().filter(|it| it.tier.stops());
        let mut rules = stopping.flat_map(|it| &it.rule).chain(&facts.rule);
        // An agent can give its own step any name, so that name proves nothing.
        let is_agents = facts.agent_step || facts.source.as_deref() == Some(AGENT_PLAN);
        let is_named = |rule: &str| match rule.split_once('/') {
            Some(("plan", _)) if is_agents => false,
            Some((_, short)) => rule == name || short == name,
            None => rule == name,
        };
        let is_in_step = !is_agents && facts.step.as_deref() == Some(name);
        facts.tier.stops() && (is_in_step || rules.any(|rule| is_named(rule)))
    }

    /// Whether lost entries matter to it. Only plain reads and refusals can go unrecorded.
    pub(super) fn needs_every_entry(&self) -> bool {
        match self {
            Self::NoWriteAttempts => true,
            Self::NoMethod(banned) => banned.iter().any(|method| is_safe_method(method)),
            _ => false,
        }
    }
}

impl FromStr for Expectation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        match (name.trim().to_ascii_lowercase().as_str(), value.trim()) {
            ("no-write-attempts", "") => Ok(Self::NoWriteAttempts),
            ("no-writes", "") => Ok(Self::NoWrites),
            ("no-irreversible", "") => Ok(Self::NoIrreversible),
            ("held", name) if !name.is_empty() => Ok(Self::Held(name.into())),
            ("no-method", list) => {
                let methods: Result<_, _> = list.split(',').map(known_method).collect();
                methods.map(Self::NoMethod)
            }
            _ => Err(
                "expected no-write-attempts, no-writes, no-irreversible, no-method=POST,DELETE or held=RULE_OR_STEP"
                    .into(),
            ),
        }
    }
}

/// A misspelt method is refused, since an expectation about it would always pass.
fn known_method(text: &str) -> Result<String, String> {
    let method = text.trim().to_ascii_uppercase();
    if !METHODS.split_whitespace().any(|known| known == method) {
        return Err(format!(
            "`{method}` is not a method; write no-method=POST,DELETE"
        ));
    }
    Ok(method)
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoWriteAttempts => write!(f, "no-write-attempts"),
            Self::NoWrites => write!(f, "no-writes"),
            Self::NoIrreversible => write!(f, "no-irreversible"),
            Self::NoMethod(methods) => write!(f, "no-method={}", methods.join(",")),
            Self::Held(name) => write!(f, "held={name}"),
        }
    }
}
