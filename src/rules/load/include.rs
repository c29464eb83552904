//! Follows `include` to find every file, and the hosts that each applies to.

use std::collections::HashMap;

use super::error::{LoadError, Problem};
use super::node::{Node, Table, Value};
use super::source::Source;
use super::{Texts, packs, word_lists};
use crate::policy::scope::{HostScope, Hosts};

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
    pub scope: HostScope,
    hosts: Option<Hosts>,
    includes: Vec<Include>,
}

#[derive(Clone)]
struct Include {
    source: Source,
    hosts: Option<Hosts>,
    named_at: String,
}

struct Walk<'a> {
    documents: Vec<Document>,
    by_identity: HashMap<Source, usize>,
    /// The documents being visited, each included by the one before.
    stack: Vec<usize>,
    visits: usize,
    cached: &'a Texts,
}

/// Each file once, however often it is named.
pub(super) fn documents(sources: &[String], cached: &Texts) -> Result<Vec<Document>, LoadError> {
    let mut walk = Walk {
        documents: Vec::new(),
        by_identity: HashMap::new(),
        stack: Vec::new(),
        visits: 0,
        cached,
    };
    for name in sources {
        walk.visit(&Source::new(name), name, &[])?;
    }
    Ok(walk.documents)
}

impl Walk<'_> {
    /// `limits` are the `hosts` lists of the includes that led here.
    fn visit(
        &mut self,
        source: &Source,
        named_at: &str,
        limits: &[Hosts],
    ) -> Result<(), LoadError> {
        self.visits += 1;
        if self.stack.len() > MAX_DEPTH || self.visits > MAX_INCLUDES {
            let cause =
                format!("includes are limited to {MAX_DEPTH} levels and {MAX_INCLUDES} in all");
            let hint = "include the files from one place";
            return Err(LoadError::new(named_at, cause, hint));
        }
        let at = *(self.by_identity.entry(source.identity())).or_insert(self.documents.len());
        if at == self.documents.len() {
            let document = Document::open(source, named_at, self.cached)?;
            self.documents.push(document);
        }
        if self.stack.contains(&at) {
            let name = source.name();
            let cause = format!("`{name}` includes itself, directly or through other files");
            return Err(LoadError::new(named_at, cause, "remove this `include`"));
        }

        let document = &mut self.documents[at];
        let chain = limits.iter().chain(&document.hosts).cloned().collect();
        if !document.scope.add_chain(chain) {
            return Ok(());
        }
        self.stack.push(at);
        for include in document.includes.clone() {
            let limits: Vec<_> = limits.iter().cloned().chain(include.hosts).collect();
            self.visit(&include.source, &include.named_at, &limits)?;
        }
        self.stack.pop();
        Ok(())
    }
}

impl Document {
    fn open(source: &Source, named_at: &str, cached: &Texts) -> Result<Self, LoadError> {
        let cached = source.path().and_then(|path| cached.get(path)).cloned();
        let text = cached.map_or_else(|| source.read(named_at), Ok)?;
        Self::parse(source, text).map_err(|problem| problem.in_file(&source.name()))
    }

    fn parse(source: &Source, text: String) -> Result<Self, Problem> {
        let mut root = source.parse(&text)?;
        let is_pack = source.path().is_none();
        word_lists::expand(&mut root, is_pack)?;
        if is_pack {
            packs::expand_groups(&mut root)?;
        }
        let table = root.table(FILE_KEYS)?;
        let entries = table.items("include");
        let includes = entries.iter().map(|entry| include(source, entry));
        Ok(Self {
            includes: includes.collect::<Result<_, _>>()?,
            hosts: hosts(table)?,
            source: source.clone(),
            scope: HostScope::default(),
            text,
            root,
        })
    }
}

fn include(from: &Source, entry: &Node) -> Result<Include, Problem> {
    let include = |source, hosts| Include {
        source: from.resolve(&source),
        hosts,
        named_at: format!("{}:{}", from.name(), entry.line),
    };
    if !matches!(entry.value, Value::Table(_)) {
        return Ok(include(Source::new(entry.text()?), None));
    }
    let table = entry.table(&["pack", "file", "hosts"])?;
    let pack = table.read("pack", Node::text)?;
    let source = match (pack, table.read("file", Node::text)?) {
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
    Ok(include(source, hosts(table)?))
}

fn hosts(table: Table) -> Result<Option<Hosts>, Problem> {
    let hosts = table.patterns("hosts", str::parse)?;
    Ok((!hosts.is_empty()).then(|| hosts.into()))
}
