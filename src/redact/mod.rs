//! Takes credentials out of whatever is stored, shown or sent in a notification. Pure.
//!
//! A secret is known by its name (`names`), a label beside it (`labels`), its shape (`shapes`) or
//! its place (`paths`, `urls`, `connections`, `graphql`).

mod connections;
mod edits;
mod graphql;
mod headers;
mod labels;
mod names;
mod pairs;
mod paths;
mod preview;
mod prose;
mod shapes;
#[cfg(test)]
mod tests;
mod urls;
mod values;

use serde::{Deserialize, Serialize};

pub(crate) use headers::headers;
pub(crate) use paths::path;
pub(crate) use preview::{fields, fields_beside};
pub(crate) use prose::text;
pub(crate) use urls::{target, url};
pub(crate) use values::field_value;

pub(crate) const MASK: &str = "[redacted]";

/// A field or header, fit to store and to show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shown {
    pub name: String,
    pub value: String,
    /// Some or all of the value was taken out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// An approver should notice it: a role, a webhook, an amount.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}
