//! Turns operations into a verdict. Pure, apart from reading rule files.
//!
//! `load` makes rules of files. For each operation, `reading` lists the ways that a server might
//! read it, `index` finds the few rules worth trying, `standing` tries them, and `judge` takes the
//! strictest.

pub(crate) mod index;
mod judge;
mod lint;
pub(crate) mod matcher;
pub(crate) mod plan;
pub(crate) mod reach;
pub(crate) mod reading;
pub(crate) mod response;
pub(crate) mod rule;
pub(crate) mod shape;
pub(crate) mod snapshot;
mod standing;
pub(crate) mod summary;
mod unnamed;
mod verdict;

use std::sync::Arc;

use crate::model::GateSettings;
pub(crate) use matcher::HostPattern;
pub(crate) use response::{Meaning, SiteResponse};
pub(crate) use snapshot::{Snapshot, SnapshotRequest};
pub(crate) use standing::{Explanation, Standing};
pub(crate) use verdict::*;

use index::Index;
use reach::Fallbacks;
use rule::Rule;

#[derive(Debug)]
pub(crate) struct Policy {
    /// In order of precedence: of the rules that count, the first decides.
    pub rules: Vec<Rule>,
    pub index: Index,
    /// One for each rule.
    pub shapes: Vec<shape::Shape>,
    pub fallbacks: Fallbacks,
    pub settings: GateSettings,
    pub hold_writes: bool,
    pub max_failures: u32,
    pub responses: Vec<response::ResponseRule>,
    pub digest: Arc<str>,
    pub warnings: Vec<String>,
    pub files: std::collections::HashMap<std::path::PathBuf, String>,
}

impl Policy {
    pub fn rule_ids(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| &*rule.info.id)
    }

    pub fn settings(&self) -> GateSettings {
        self.settings
    }

    /// Names the text of every rule file that was read, in 16 hex digits.
    pub fn digest(&self) -> &Arc<str> {
        &self.digest
    }

    /// How often a site may fail the same write before it is refused.
    pub fn max_failures(&self) -> u32 {
        self.max_failures
    }

    pub fn rule_count(&self) -> usize {
        self.rules.len()
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
