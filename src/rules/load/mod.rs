//! Rule files to a `Policy`.

mod conditions;
mod error;
mod from_toml;
mod from_yaml;
mod include;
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
use std::path::PathBuf;
use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA256};

pub(crate) use error::LoadError;
pub(crate) use plan::{load_plan, parse_agent_plan};
pub(super) use source::read_limited;

use crate::policy::Policy;
use crate::policy::index::Index;
use crate::policy::reach::Fallbacks;
use crate::policy::rule::Rule;
use crate::policy::shape::Shape;
use error::Problem;
use include::{Document, FILE_KEYS};
use settings::Settings;

#[derive(Default)]
struct PolicyBuilder {
    rules: Vec<Rule>,
    responses: Vec<crate::policy::response::ResponseRule>,
    fallbacks: Fallbacks,
    settings: Settings,
    warnings: Vec<String>,
}

/// The text of rule files, by the paths that they were named with.
pub(super) type Texts = HashMap<PathBuf, String>;

pub(super) fn or_default(sources: &[String]) -> Vec<String> {
    if sources.is_empty() {
        vec!["builtin:default".to_owned()]
    } else {
        sources.to_vec()
    }
}

/// A file that is in `kept` is taken from there, whatever is on disk by now.
pub(super) fn policy(sources: &[String], kept: &Texts) -> Result<Policy, LoadError> {
    let documents = include::documents(sources, kept)?;
    let files = documents
        .iter()
        .filter_map(|document| Some((document.source.path()?.to_owned(), document.text.clone())))
        .collect();
    let digest = digest(&documents);
    let mut draft = PolicyBuilder::default();
    for document in documents {
        let name = document.source.name();
        draft
            .add(document)
            .map_err(|problem| problem.in_file(&name))?;
    }
    overrides::check(&draft.rules, &mut draft.warnings)?;
    if draft.rules.is_empty() && draft.responses.is_empty() {
        let warning = "there are no rules, so every request is stopped; \
                       `include = [\"builtin:default\"]` makes ordinary sites browsable";
        draft.warnings.push(warning.to_owned());
    }
    Ok(Policy {
        digest,
        files,
        ..draft.finish()
    })
}

/// Reads each `FILE` or `builtin:NAME`, or `builtin:default` if there are none.
pub(crate) fn load_policy(sources: &[String]) -> Result<Policy, LoadError> {
    policy(&or_default(sources), &Texts::new())
}

/// Loads `sources` again as `current` read them, together with a draft that is not on disk.
pub(crate) fn load_with_draft(
    current: &Policy,
    sources: &[String],
    draft: &str,
) -> Result<Policy, LoadError> {
    let name = "(draft)".to_owned();
    let mut texts = current.files.clone();
    texts.insert(name.clone().into(), draft.to_owned());
    policy(&[sources, &[name]].concat(), &texts)
}

impl Policy {
    /// A policy that is only asked whether any of these rules names an operation.
    fn of_matchers(rules: Vec<Rule>) -> Self {
        PolicyBuilder {
            rules,
            ..PolicyBuilder::default()
        }
        .finish()
    }
}

impl PolicyBuilder {
    fn finish(mut self) -> Policy {
        self.rules.sort_by_cached_key(Rule::precedence);
        Policy {
            index: Index::new(&self.rules),
            shapes: self.rules.iter().map(Shape::asked_by).collect(),
            rules: self.rules,
            responses: self.responses,
            fallbacks: self.fallbacks,
            settings: self.settings.gate(),
            hold_writes: self.settings.hold_writes,
            max_failures: self.settings.max_failures(),
            digest: Arc::default(),
            warnings: self.warnings,
            files: Texts::new(),
        }
    }

    fn add(&mut self, document: Document) -> Result<(), Problem> {
        let table = document.root.table(FILE_KEYS)?;
        let reach = Arc::new(document.reach);
        let mut reader = rules::Reader {
            source: &document.source,
            reach: &reach,
            rules: &mut self.rules,
            warnings: &mut self.warnings,
        };
        table.read("rule", |list| reader.long_form(list))?;
        let nested = table.read("risk_rules", |tiers| reader.short_form(tiers))?;
        if let Some(tier) = table
            .read("fallback", settings::fallback)?
            .max(nested.flatten())
        {
            self.fallbacks.add(&reach, tier);
        }
        table.read("response", |list| {
            response::read(&document.source, &reach, list, &mut self.responses)
        })?;
        table.read("gate", |gate| self.settings.add(gate))?;
        Ok(())
    }
}

/// Sorted, since the order of the files changes no verdict.
fn digest(documents: &[Document]) -> Arc<str> {
    let mut texts: Vec<_> = documents.iter().map(|document| &document.text).collect();
    texts.sort_unstable();
    let mut hash = Context::new(&SHA256);
    for text in texts {
        hash.update(&(text.len() as u64).to_be_bytes());
        hash.update(text.as_bytes());
    }
    hex::encode(&hash.finish().as_ref()[..8]).into()
}
