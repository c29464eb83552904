//! The requests that an approver gives a tier with one press.

use serde::{Deserialize, Serialize};
use toml_edit::{Table, value};

use super::TeachError;
use super::table::{detached, set_tier};
use crate::model::{Operation, Served, Tier};
use crate::rules::endpoint::{Endpoint, is_method, is_one_host};
use crate::rules::propose::Shape;

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Lesson {
    #[serde(flatten)]
    pub endpoint: Endpoint,
    #[serde(flatten)]
    pub conditions: Conditions,
}

/// A rule's `query` and `fields`. With neither, a lesson is for its whole endpoint.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Conditions {
    #[serde(skip_serializing_if = "Option::is_none")]
    query: Option<toml::Table>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<toml::Table>,
}

/// The tier that the caller last saw a rule have. If it has another by now, it is not loosened.
#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(crate) enum SeenTier {
    #[serde(rename = "none")]
    NoRule,
    #[serde(untagged)]
    Tier(Tier),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewRule {
    host: String,
    method: String,
    path: String,
    operation: Option<String>,
    query: Option<toml::Table>,
    fields: Option<toml::Table>,
    pub tier: Tier,
    pub was: Option<SeenTier>,
}

impl NewRule {
    pub fn lesson(&self) -> Result<Lesson, TeachError> {
        let endpoint = Endpoint {
            host: self.host.to_lowercase(),
            method: self.method.to_uppercase(),
            path: self.path.clone(),
            operation: self.operation.clone(),
        };
        let conditions = Conditions {
            query: self.query.clone(),
            fields: self.fields.clone(),
        };
        let fault = match self.tier {
            _ if !is_one_host(&endpoint.host) => "`host` is one host, such as example.com:8443",
            _ if !is_method(&endpoint.method) => "`method` is one method, such as POST",
            Tier::Read | Tier::Write if endpoint.operation.as_deref() == Some("sql:unknown") => {
                "SQL that the gate cannot read may do anything, so it cannot be taught to pass"
            }
            Tier::Read | Tier::Write | Tier::Irreversible => {
                return Ok(Lesson {
                    endpoint,
                    conditions,
                });
            }
            _ => "`tier` is read, write or irreversible",
        };
        Err(TeachError::BadRule(fault.into()))
    }
}

impl Lesson {
    pub(super) fn to_rule(&self, id: &str, tier: Tier) -> Result<Table, TeachError> {
        let mut rule = self.endpoint.to_rule(id, tier);
        let Conditions { query, fields } = self.conditions.clone();
        for (key, conditions) in [("query", query), ("fields", fields)] {
            let Some(conditions) = conditions else {
                continue;
            };
            let text = toml::Value::Table(conditions).to_string();
            let inline = text.parse::<toml_edit::Value>();
            let inline = inline.map_err(|error| TeachError::BadRule(error.message().into()))?;
            rule[key] = value(inline);
        }
        set_tier(&mut rule, &self.endpoint, tier);
        Ok(rule)
    }
}

impl Conditions {
    /// The values that choose what the operation does, as a proposal would pin them. There are none
    /// if a rule may not quote them.
    pub fn of_action(operation: &Operation) -> Self {
        match Shape::of(operation, &Served::default()) {
            Ok(shape) if !shape.pins.is_empty() => Self::of_rule(&shape.to_table("", "")),
            _ => Self::default(),
        }
    }

    pub(super) fn of_rule(rule: &Table) -> Self {
        toml::from_str(&detached(rule).to_string()).unwrap_or_default()
    }
}
