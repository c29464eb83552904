//! Turns operations into a verdict. Pure, apart from reading rule files.
//!
//! `load` makes rules of files. For each operation, `reading` lists the ways that a server might
//! read it, `index` finds the few rules worth trying, `standing` tries them, and `judge` takes the
//! strictest.

pub(crate) mod endpoint;
mod index;
mod judge;
mod lint;
mod live;
mod load;
mod matcher;
mod reach;
mod reading;
mod response;
mod rule;
mod saving;
mod shape;
mod snapshot;
mod standing;
mod summary;
pub(crate) mod teach;
#[cfg(test)]
mod tests;
mod tier;
mod unnamed;
mod verdict;
#[cfg(target_os = "linux")]
mod writers;

use std::sync::Arc;

pub(crate) use live::{Change, LiveRules, taught_file};
pub(crate) use load::LoadError;
pub(crate) use matcher::HostPattern;
pub(crate) use response::{Answer, Meaning};
pub(crate) use snapshot::{Snapshot, SnapshotRequest};
pub(crate) use standing::{Explanation, Standing};
pub(crate) use tier::Tier;
pub(crate) use verdict::*;

use index::Index;
use reach::Fallbacks;
use rule::Rule;

#[derive(Debug)]
pub(crate) struct Policy {
    /// In order of precedence: of the rules that count, the first decides.
    rules: Vec<Rule>,
    index: Index,
    /// One for each rule.
    shapes: Vec<shape::Shape>,
    fallbacks: Fallbacks,
    settings: GateSettings,
    hold_writes: bool,
    max_failures: u32,
    responses: Vec<response::ResponseRule>,
    digest: Arc<str>,
    warnings: Vec<String>,
    files: load::Texts,
}

impl Policy {
    /// Reads each `FILE` or `builtin:NAME`, or `builtin:default` if there are none.
    pub fn load(sources: &[String]) -> Result<Self, LoadError> {
        load::policy(&load::or_default(sources), &load::Texts::new())
    }

    /// These rules, which came from `sources`, together with a file that is not on disk.
    pub fn with_draft(&self, sources: &[String], text: &str) -> Result<Self, LoadError> {
        let (name, mut texts) = ("(draft)".to_owned(), self.files.clone());
        texts.insert(name.clone().into(), text.to_owned());
        load::policy(&[sources, &[name]].concat(), &texts)
    }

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
