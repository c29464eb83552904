//! What the pages that a site served say about a request.

use serde::{Deserialize, Serialize};

/// The site's own words, redacted. A page can lie, so they are shown as the site's and never let a
/// request pass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Evidence {
    /// The text of the button, link or selected action that makes the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control: Option<String>,
    /// What the site asks before it sends the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<String>,
    /// The heading of the dialog, section or page that has the control.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_url: Option<String>,
    /// The names that the site showed for the records that the request identifies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// How many records it identifies, named or not.
    #[serde(skip_serializing_if = "is_zero")]
    pub target_count: usize,
    /// Sensitive ones come first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// Changes past the number that a card lists.
    #[serde(skip_serializing_if = "is_zero")]
    pub more_changes: usize,
    /// The names of the fields that were sent as they were served.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchanged: Vec<String>,
}

/// A field that was not sent as it was served.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub field: String,
    /// The site's label for the field, or else its name.
    pub label: String,
    /// None if the site served no value, or only one that the client may have put there.
    pub from: Option<String>,
    pub to: String,
    /// It is about rights, sign-in, email, money or visibility.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}

/// The fields of the form, or of the JSON record, that a request was made from.
#[derive(Clone, Debug, Default)]
pub(crate) struct ServedForm {
    pub fields: Vec<ServedField>,
}

#[derive(Clone, Debug)]
pub(crate) struct ServedField {
    pub name: String,
    pub label: Option<String>,
    pub kind: FieldKind,
    pub sensitive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldKind {
    Hidden,
    Text,
    /// A select or a group of radio buttons.
    Choice,
    /// A browser may leave it out: a checkbox, a multiple select, a file or a disabled field.
    Optional,
    Submit,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
