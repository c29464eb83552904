//! The tools' arguments. The comments on the fields are what a model reads.

use std::collections::BTreeMap;

use rmcp::schemars::{self, JsonSchema};
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Step {
    /// The step's id, as `status` lists it.
    pub step: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct StepResult {
    pub step: String,
    /// Whether the page shows what the step expects.
    pub passed: bool,
    /// The text on the page that shows it.
    pub text: Option<String>,
    /// The page's URL.
    pub url: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Plan {
    /// In order. Each has an `id` and a `risk` (read_only, write or irreversible), and may have a
    /// `description`, `action`, `target`, `url` and `expect`.
    pub steps: Vec<serde_json::Map<String, serde_json::Value>>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Wait {
    /// The hold's id. By default, any that is waiting, or the end of a pause.
    pub hold: Option<String>,
    /// From 1 to 50. The default is 25.
    pub timeout_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Stopped {
    /// Only requests whose URL contains this.
    pub url: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Request {
    pub method: String,
    pub url: String,
    pub headers: Option<BTreeMap<String, String>>,
    pub body: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Screenshot {
    /// A PNG, JPEG or WebP file, such as the one that the browser tool saved.
    pub path: Option<String>,
    /// Or the image itself, in Base64.
    pub base64: Option<String>,
    /// The hold that it is for. By default, the pending one.
    pub hold: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Note {
    pub text: String,
    /// A pending hold whose card should show it.
    pub hold: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Help {
    /// What the person needs to do.
    pub text: String,
}
