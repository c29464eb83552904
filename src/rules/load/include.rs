//! Follows `include` to find every file, and the hosts that each applies to.

use std::collections::HashMap;
use std::sync::Arc;

use super::error::{LoadError, Problem};
use super::node::{Node, Table, Value};
use super::source::Source;
use super::{Texts, word_lists};
use crate::policy::reach::{HostScope, Hosts};

const MAX_DEPTH: usize = 16;
const MAX_INCLUDES: usize = 10_000;

pub(super) const FILE_KEYS: &[&str] = &[
    "include",
    "hosts",
    "fallback",
    "gate",
    "words",
    "rule",
    "risk_rules",
    "response",
];

pub(super) struct Document {
    pub source: Source,
    pub text: String,
    pub root: Node,
    pub reach: HostScope,
    hosts: Option<Hosts>,
    includes: Vec<Include>,
}

#[derive(Clone)]
struct Include {
    source: Source,
    hosts: Option<Hosts>,
    asked_at: String,
}

#[derive(Default)]
struct Walk {
    documents: Vec<Document>,
    by_identity: HashMap<Source, usize>,
    responses: Vec<usize>,
    visits: usize,
    kept: Texts,
}

/// Each file once, however often it is named.
pub(super) fn documents(sources: &[String], kept: &Texts) -> Result<Vec<Document>, LoadError> {
    let mut walk = Walk {
        kept: kept.clone(),
        ..Walk::default()
    };
    for name in sources {
        walk.visit(&Source::new(name), name, &[])?;
    }
    Ok(walk.documents)
}

impl Walk {
    fn visit(
        &mut self,
        source: &Source,
        asked_at: &str,
        limits: &[Hosts],
    ) -> Result<(), LoadError> {
        self.visits += 1;
        if self.responses.len() > MAX_DEPTH || self.visits > MAX_INCLUDES {
            let cause =
                format!("includes are limited to {MAX_DEPTH} levels and {MAX_INCLUDES} in all");
            return Err(LoadError::new(
                asked_at,
                cause,
                "include the files from one place",
            ));
        }
        let at = *(self.by_identity.entry(source.identity())).or_insert(self.documents.len());
        if at == self.documents.len() {
            self.documents
                .push(Document::open(source, asked_at, &self.kept)?);
        }
        if self.responses.contains(&at) {
            let cause = format!(
                "`{}` includes itself, directly or through other files",
                source.name()
            );
            return Err(LoadError::new(asked_at, cause, "remove this `include`"));
        }

        let document = &mut self.documents[at];
        let way: Vec<_> = limits.iter().chain(&document.hosts).cloned().collect();
        let is_within =
            |known: &Vec<Hosts>| known.iter().all(|k| way.iter().any(|w| Arc::ptr_eq(k, w)));
        if document.reach.0.iter().any(is_within) {
            return Ok(());
        }
        document.reach.0.push(way);
        self.responses.push(at);
        for include in document.includes.clone() {
            let limits: Vec<_> = limits.iter().cloned().chain(include.hosts).collect();
            self.visit(&include.source, &include.asked_at, &limits)?;
        }
        self.responses.pop();
        Ok(())
    }
}

impl Document {
    fn open(source: &Source, asked_at: &str, kept: &Texts) -> Result<Self, LoadError> {
        let kept = source.path().and_then(|path| kept.get(path)).cloned();
        let text = kept.map_or_else(|| source.read(asked_at), Ok)?;
        Self::parse(source, text).map_err(|problem| problem.in_file(&source.name()))
    }

    fn parse(source: &Source, text: String) -> Result<Self, Problem> {
        let mut root = source.parse(&text)?;
        word_lists::expand(&mut root)?;
        let table = root.table(FILE_KEYS)?;
        let entries = table.get("include").map_or(&[][..], Node::items);
        let includes = entries.iter().map(|entry| include(source, entry));
        Ok(Self {
            includes: includes.collect::<Result<_, _>>()?,
            hosts: hosts(table)?,
            source: source.clone(),
            reach: HostScope::default(),
            text,
            root,
        })
    }
}

fn include(from: &Source, entry: &Node) -> Result<Include, Problem> {
    let (source, hosts) = match entry.value {
        Value::Table(_) => {
            let table = entry.table(&["pack", "file", "hosts"])?;
            let source = match (
                table.read("pack", Node::text)?,
                table.read("file", Node::text)?,
            ) {
                (Some(pack), None) => match Source::new(pack) {
                    Source::File(_) => Source::Pack(pack.to_owned()),
                    pack => pack,
                },
                (None, Some(file)) => Source::File(file.into()),
                _ => {
                    return Err(entry.problem(
                        "an `include` table names one `pack` or one `file`",
                        "write `{ pack = \"builtin:web\", hosts = [\"example.com\"] }`",
                    ));
                }
            };
            (source, hosts(table)?)
        }
        _ => (Source::new(entry.text()?), None),
    };
    Ok(Include {
        source: from.resolve(&source),
        hosts,
        asked_at: format!("{}:{}", from.name(), entry.line),
    })
}

fn hosts(table: Table) -> Result<Option<Hosts>, Problem> {
    let hosts = table.patterns("hosts", str::parse)?;
    Ok((!hosts.is_empty()).then(|| hosts.into()))
}
