//! What `--expect` can ask of the traffic.

use std::fmt;
use std::str::FromStr;

use super::Fate;
use crate::model::Tier;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Expectation {
    NoWrites,
    NoIrreversible,
    NoMethod(Vec<String>),
    /// A rule's id, with or without its pack's name, or a step's.
    Held(String),
}

impl Expectation {
    pub(super) fn is_broken_by(&self, fate: &Fate) -> bool {
        let facts = &fate.facts;
        let methods = || {
            [&facts.method]
                .into_iter()
                .chain(facts.operations.iter().map(|operation| &operation.method))
        };
        fate.event.outcome.may_have_left()
            && match self {
                Self::NoWrites => facts.tier > Tier::Support,
                Self::NoIrreversible => facts.tier.stops(),
                Self::NoMethod(banned) => {
                    facts.tier != Tier::Support
                        && methods().any(|method| {
                            banned
                                .iter()
                                .any(|banned| banned.eq_ignore_ascii_case(method))
                        })
                }
                Self::Held(_) => false,
            }
    }

    /// A stop has fired even if a person then approved, or if a read-only gate refused outright.
    pub(super) fn is_met_by(&self, fate: &Fate) -> bool {
        let (Self::Held(name), facts) = (self, &fate.facts) else {
            return false;
        };
        let stops = facts
            .operations
            .iter()
            .filter(|operation| operation.tier.stops())
            .map(|operation| &operation.rule);
        let mut rules = stops.chain([&facts.rule]).flatten();
        let is_named = |rule: &str| {
            rule == name || rule.split_once('/').is_some_and(|(_, short)| short == name)
        };
        facts.tier.stops()
            && (facts.step.as_deref() == Some(name) || rules.any(|rule| is_named(rule)))
    }

    /// Only plain reads can leave and be lost.
    pub(super) fn needs_every_read(&self) -> bool {
        matches!(self, Self::NoMethod(banned) if banned.iter().any(|method| matches!(method.as_str(), "GET" | "HEAD" | "OPTIONS")))
    }
}

impl FromStr for Expectation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const METHODS: [&str; 19] = [
            "GET",
            "HEAD",
            "OPTIONS",
            "POST",
            "PUT",
            "PATCH",
            "DELETE",
            "TRACE",
            "QUERY",
            "WS",
            "MERGE",
            "PURGE",
            "PROPFIND",
            "PROPPATCH",
            "MKCOL",
            "COPY",
            "MOVE",
            "LOCK",
            "UNLOCK",
        ];
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        match (name.trim().to_ascii_lowercase().as_str(), value.trim()) {
            ("no-writes", "") => Ok(Self::NoWrites),
            ("no-irreversible", "") => Ok(Self::NoIrreversible),
            ("held", name) if !name.is_empty() => Ok(Self::Held(name.into())),
            ("no-method", list) => {
                let methods: Vec<_> = list
                    .split(',')
                    .map(|method| method.trim().to_ascii_uppercase())
                    .collect();
                // A misspelt method would always pass.
                match methods
                    .iter()
                    .find(|method| !METHODS.contains(&method.as_str()))
                {
                    Some(unknown) => Err(format!(
                        "`{unknown}` is not a method; write no-method=POST,DELETE"
                    )),
                    None => Ok(Self::NoMethod(methods)),
                }
            }
            _ => Err(
                "expected no-writes, no-irreversible, no-method=POST,DELETE or held=RULE_OR_STEP"
                    .into(),
            ),
        }
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoWrites => write!(f, "no-writes"),
            Self::NoIrreversible => write!(f, "no-irreversible"),
            Self::NoMethod(methods) => write!(f, "no-method={}", methods.join(",")),
            Self::Held(name) => write!(f, "held={name}"),
        }
    }
}
