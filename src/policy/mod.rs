//! Turns operations into a verdict. No I/O: `rules` reads the files and builds a `Policy`.
//!
//! For each operation, `reading` lists the ways that a server might read it, `index` and
//! `prefilter` find the few rules worth trying, `candidates` tries them on each reading, and
//! `judge` takes the strictest.

mod candidates;
pub(crate) mod explain;
pub(crate) mod index;
mod judge;
mod lint;
pub(crate) mod matcher;
mod page;
pub(crate) mod plan;
mod prefilter;
pub(crate) mod reading;
pub(crate) mod response;
pub(crate) mod rule;
pub(crate) mod scope;
pub(crate) mod snapshot;
pub(crate) mod summary;
mod verdict;

use std::sync::Arc;

pub(crate) use candidates::MatchStatus;
pub(crate) use matcher::HostPattern;
pub(crate) use page::PageStop;
pub(crate) use response::{Meaning, SiteResponse};
pub(crate) use snapshot::{Snapshot, SnapshotRequest};
pub(crate) use verdict::*;

use crate::model::GateSettings;
use index::Index;
use response::ResponseRule;
use rule::Rule;
use scope::Fallbacks;

#[derive(Debug)]
pub(crate) struct Policy {
    /// In order of precedence: of the rules that match, the first decides.
    rules: Vec<Rule>,
    index: Index,
    responses: Vec<ResponseRule>,
    fallbacks: Fallbacks,
    settings: Settings,
    digest: Arc<str>,
    warnings: Vec<String>,
}

/// The `[gate]` tables of all rule files, merged.
#[derive(Debug)]
pub(crate) struct Settings {
    pub gate: GateSettings,
    pub hold_writes: bool,
    pub max_failures: u32,
}

impl Policy {
    /// The rules may come in any order.
    pub fn new(
        mut rules: Vec<Rule>,
        responses: Vec<ResponseRule>,
        fallbacks: Fallbacks,
        settings: Settings,
        digest: Arc<str>,
        warnings: Vec<String>,
    ) -> Self {
        rules.sort_by_cached_key(Rule::precedence);
        Self {
            index: Index::new(&rules),
            rules,
            responses,
            fallbacks,
            settings,
            digest,
            warnings,
        }
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn rule_count(&self) -> usize {
        self.rules.len()
    }

    pub fn settings(&self) -> GateSettings {
        self.settings.gate
    }

    /// How often a site may fail the same write before it is refused.
    pub fn max_failures(&self) -> u32 {
        self.settings.max_failures
    }

    /// A hash of the text of every rule file that was read, as 16 hex digits.
    pub fn digest(&self) -> &Arc<str> {
        &self.digest
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn add_warning(&mut self, warning: String) {
        self.warnings.push(warning);
    }
}
