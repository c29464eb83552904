//! Reads rule files into a `Policy`, and plan files into a `Plan`.
//!
//! `include` finds the files, `source` parses each into a tree of `Node`s, and one module reads each
//! kind of table. The keys of a rule are in `rules.rs` and `matcher.rs`.

mod error;
mod from_toml;
mod from_yaml;
mod include;
mod matcher;
mod node;
mod overrides;
mod packs;
mod plan;
mod response;
mod rules;
mod settings;
mod snapshot;
mod source;
mod word_lists;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA256};

pub(crate) use error::LoadError;
pub(crate) use plan::{load_plan, parse_agent_plan};
pub(super) use source::read_rule_file;
pub(super) use word_lists::SHARED_LISTS;

use crate::policy::Policy;
use crate::policy::response::ResponseRule;
use crate::policy::rule::Rule;
use crate::policy::scope::Fallbacks;
use error::Problem;
use include::{Document, FILE_KEYS};
use settings::SettingsBuilder;

/// The text of rule files, by the paths that they were named with.
pub(super) type Texts = HashMap<PathBuf, String>;

pub(super) struct Loaded {
    pub policy: Policy,
    pub files: Texts,
}

/// Reads each `FILE` or `builtin:NAME`, or `builtin:default` if there are none.
pub(crate) fn load_policy(sources: &[String]) -> Result<Policy, LoadError> {
    Ok(load(&or_default(sources), &Texts::new())?.policy)
}

/// Reads `text` as if it were the file at `path`.
pub(crate) fn parse_policy(path: &Path, text: &str) -> Result<Policy, LoadError> {
    let texts = Texts::from([(path.to_owned(), text.to_owned())]);
    Ok(load(&[path.display().to_string()], &texts)?.policy)
}

pub(super) fn or_default(sources: &[String]) -> Vec<String> {
    if sources.is_empty() {
        vec!["builtin:default".to_owned()]
    } else {
        sources.to_vec()
    }
}

/// A file that is in `cached` is taken from there, whatever is on disk by now.
pub(super) fn load(sources: &[String], cached: &Texts) -> Result<Loaded, LoadError> {
    let documents = include::documents(sources, cached)?;
    let files = documents
        .iter()
        .filter_map(|document| Some((document.source.path()?.to_owned(), document.text.clone())))
        .collect();
    let digest = digest(&documents);
    let mut builder = PolicyBuilder::default();
    for document in documents {
        let name = document.source.name();
        builder
            .add(document)
            .map_err(|problem| problem.in_file(&name))?;
    }
    let policy = builder.finish(digest)?;
    Ok(Loaded { policy, files })
}

#[derive(Default)]
struct PolicyBuilder {
    rules: Vec<Rule>,
    responses: Vec<ResponseRule>,
    fallbacks: Fallbacks,
    settings: SettingsBuilder,
    warnings: Vec<String>,
}

impl PolicyBuilder {
    fn add(&mut self, document: Document) -> Result<(), Problem> {
        let table = document.root.table(FILE_KEYS)?;
        let scope = Arc::new(document.scope);
        let mut reader = rules::Reader {
            source: &document.source,
            scope: &scope,
            rules: &mut self.rules,
            warnings: &mut self.warnings,
        };
        reader.long_form(table.items("rule"))?;
        let nested_fallback = table.read("risk_rules", |tiers| reader.short_form(tiers))?;
        let fallback = table.read("fallback", settings::fallback)?;
        if let Some(tier) = fallback.max(nested_fallback.flatten()) {
            self.fallbacks.add(&scope, tier);
        }
        for node in table.items("response") {
            let rule = response::read(node, &document.source, &scope, &self.responses)?;
            self.responses.push(rule);
        }
        table.read("gate", |gate| {
            self.settings.add(gate.table(settings::KEYS)?)
        })?;
        Ok(())
    }

    fn finish(mut self, digest: Arc<str>) -> Result<Policy, LoadError> {
        overrides::check(&self.rules, &mut self.warnings)?;
        if self.rules.is_empty() && self.responses.is_empty() {
            let warning = "there are no rules, so every request is stopped; \
                           `include = [\"builtin:default\"]` makes ordinary sites browsable";
            self.warnings.push(warning.to_owned());
        }
        Ok(Policy::new(
            self.rules,
            self.responses,
            self.fallbacks,
            self.settings.build(),
            digest,
            self.warnings,
        ))
    }
}

/// The texts are sorted, since the order of the files changes no verdict.
fn digest(documents: &[Document]) -> Arc<str> {
    let mut texts: Vec<_> = documents.iter().map(|document| &*document.text).collect();
    if documents.iter().any(|it| it.source.path().is_none()) {
        texts.push(packs::VOCABULARY);
    }
    texts.sort_unstable();
    let mut hash = Context::new(&SHA256);
    for text in texts {
        hash.update(&(text.len() as u64).to_be_bytes());
        hash.update(text.as_bytes());
    }
    hex::encode(&hash.finish().as_ref()[..8]).into()
}
