//! Drafts a rule file for requests that no rule names.
//!
//! Nothing from traffic reaches the draft but a host, a method, a path, an operation's name and a
//! selector's word, each as a literal pattern.

pub(crate) mod blocked;
pub(crate) mod har;
pub(crate) mod openapi;
mod propose;
mod render;
mod words;

use std::collections::{BTreeMap, HashMap, HashSet};

use super::endpoint::{Endpoint, is_id};
use super::load::{LoadError, Loaded, load};
use super::taught_file;
use crate::model::{Field, Operation, Tier};
use crate::policy::{MatchStatus, Policy};
use crate::redact;
use crate::system::StateDir;
use propose::{Proposal, propose, propose_stricter};
use words::Words;

/// Keys by which one URL serves many actions, as in `/ajax.php?action=list`.
const SELECTOR_KEYS: [&str; 6] = ["action", "cmd", "command", "do", "op", "operation"];
const MAX_NAME_BYTES: usize = 128;
const MAX_ID_CHARS: usize = 60;

/// One kind of request.
struct Call {
    endpoint: Endpoint,
    selector: Option<Selector>,
    example: Operation,
    /// What an API's description calls it, and says of it.
    id: String,
    summary: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Selector {
    /// `query` or `fields`.
    place: &'static str,
    key: String,
    value: String,
}

struct DraftRule {
    id: String,
    call: Call,
    proposal: Proposal,
    overrides: Vec<String>,
    /// The tier that the example gets all the same, by a rule that the draft leaves in force.
    overruled: Option<(Tier, String)>,
}

/// A rule file in the making, to be used beside the current rules.
pub(crate) struct Draft {
    sources: Vec<String>,
    current: Loaded,
    calls: BTreeMap<(Endpoint, Option<Selector>), (Call, Proposal)>,
    /// Operations that no rule can name exactly, or without quoting what may be a secret.
    left_out: usize,
}

impl Draft {
    /// The current rules are `sources`, the default pack and the taught ones.
    pub fn new(sources: &[String], state: &StateDir) -> Result<Self, LoadError> {
        let mut sources = sources.to_vec();
        sources.push("builtin:default".into());
        let taught = taught_file(state);
        sources.extend(taught.exists().then(|| taught.display().to_string()));
        Ok(Self {
            current: load(&sources, &HashMap::new())?,
            sources,
            calls: BTreeMap::new(),
            left_out: 0,
        })
    }

    pub fn left_out(&self) -> usize {
        self.left_out
    }

    pub fn rule_count(&self) -> usize {
        self.calls.len()
    }

    /// Takes an operation from traffic, unless a rule names it.
    fn add(&mut self, operation: Operation) {
        if self.named(&operation).is_none() {
            self.add_unnamed(operation);
        }
    }

    fn add_unnamed(&mut self, example: Operation) {
        let name = example.name.as_deref();
        let host = example.origin.authority();
        let path = redact::path(&example.path);
        let endpoint = Endpoint::of(&host, &example.method, &path, name);
        let Some(endpoint) = endpoint.filter(|_| name.is_none_or(is_name)) else {
            self.left_out += 1;
            return;
        };
        let selector = selectors(&example)
            .find(|(_, field)| name.is_none() && !field.shadow && is_name(&field.value))
            .map(|(place, field)| Selector {
                place,
                key: field.key.clone(),
                value: field.value.clone(),
            });
        let call = Call {
            endpoint,
            selector,
            example,
            id: String::new(),
            summary: String::new(),
        };
        self.keep(propose(&call), call);
    }

    fn add_described(&mut self, call: Call) {
        let proposal = match self.named(&call.example) {
            None => Some(propose(&call)),
            Some(Tier::Read | Tier::Write) => propose_stricter(&call),
            Some(_) => None,
        };
        if let Some(proposal) = proposal {
            self.keep(proposal, call);
        }
    }

    fn named(&self, operation: &Operation) -> Option<Tier> {
        let verdict = self.current.policy.judge(&Ok(vec![operation.clone()]));
        verdict.rule.map(|_| verdict.tier)
    }

    /// Requests that share a rule get the strictest of their proposals.
    fn keep(&mut self, proposal: Proposal, call: Call) {
        let key = (call.endpoint.clone(), call.selector.clone());
        if (self.calls.get(&key)).is_none_or(|(_, known)| known.tier < proposal.tier) {
            self.calls.insert(key, (call, proposal));
        }
    }

    /// Returns the rule file, after trying each rule on its example.
    pub fn finish(mut self) -> Result<String, LoadError> {
        let current = self.current.policy.rules().iter();
        let mut taken: HashSet<_> = current.map(|rule| rule.info.id.to_string()).collect();
        let mut repeats = HashMap::<_, usize>::new();
        let mut rules = Vec::new();
        for (call, proposal) in std::mem::take(&mut self.calls).into_values() {
            let stem = call.stem();
            let mut id = stem.clone();
            let count = repeats.entry(stem.clone()).or_insert(1);
            while !taken.insert(id.clone()) {
                *count += 1;
                id = format!("{stem}-{count}");
            }
            rules.push(DraftRule {
                id,
                call,
                proposal,
                overrides: Vec::new(),
                overruled: None,
            });
        }
        rules.sort_by_key(|rule| rule.proposal.tier);
        make_exceptions(&self.load_with(&rules)?, &mut rules);
        let policy = self.load_with(&rules)?;
        for rule in &mut rules {
            let verdict = policy.judge(&Ok(vec![rule.call.example.clone()]));
            let other = verdict.rule.filter(|_| verdict.tier != rule.proposal.tier);
            rule.overruled = other.map(|other| (verdict.tier, other.id.to_string()));
        }
        Ok(render::file(&rules))
    }

    /// The current rules together with the drafted ones.
    fn load_with(&self, rules: &[DraftRule]) -> Result<Policy, LoadError> {
        let name = "(draft)".to_owned();
        let mut files = self.current.files.clone();
        files.insert(name.clone().into(), render::file(rules));
        Ok(load(&[&self.sources[..], &[name]].concat(), &files)?.policy)
    }
}

/// Lets `/items/search` through a drafted stop for `/items/*`. Only the draft's own rules are ever
/// set aside, and only by a narrower one.
fn make_exceptions(policy: &Policy, rules: &mut [DraftRule]) {
    let breadths: HashMap<_, _> = (rules.iter())
        .map(|rule| (rule.id.clone(), rule.call.breadth()))
        .collect();
    for rule in rules {
        let readings = policy.explain(&rule.call.example);
        for found in readings.into_iter().take(1).flat_map(|plain| plain.matches) {
            let is_wider = (breadths.get(&*found.rule)).is_some_and(|b| *b > rule.call.breadth());
            if is_wider && found.tier > rule.proposal.tier && found.status == MatchStatus::Counts {
                rule.overrides.push(found.rule.to_string());
            }
        }
    }
}

impl Call {
    fn breadth(&self) -> usize {
        let takes_any_action = self.endpoint.operation.is_none() && self.selector.is_none();
        self.endpoint.path.matches('*').count() + usize::from(takes_any_action)
    }

    fn stem(&self) -> String {
        let Endpoint { method, path, .. } = &self.endpoint;
        let selected = self.selector.as_ref().map(|selector| &selector.value);
        let words = match self.endpoint.operation.as_ref().or(selected) {
            Some(name) => Words::of(name),
            None if !self.id.is_empty() => Words::of(&self.id),
            None => Words::of(&format!("{method} {path}")),
        };
        let stem: String = words.0.join("-").chars().take(MAX_ID_CHARS).collect();
        match stem.floor_char_boundary(3 * MAX_ID_CHARS) {
            0 => "rule".into(),
            end => stem[..end].into(),
        }
    }
}

fn selectors(operation: &Operation) -> impl Iterator<Item = (&'static str, &Field)> {
    let body = operation.body.fields();
    (operation.query.iter().map(|field| ("query", field)))
        .chain(body.iter().map(|field| ("fields", field)))
        .filter(|(_, field)| {
            SELECTOR_KEYS
                .iter()
                .any(|key| field.key.eq_ignore_ascii_case(key))
        })
}

/// Whether a programmer chose it. A key such as `msg` may hold a person's words or a token instead.
fn is_name(text: &str) -> bool {
    let fits = |c: char| c.is_alphanumeric() || "_-.:/$".contains(c);
    let is_token = |part: &str| part.len() >= 8 && is_id(part);
    (1..=MAX_NAME_BYTES).contains(&text.len())
        && text.chars().all(fits)
        && redact::text(text) == text
        && (text.starts_with("graphql:persisted:") || !text.split([':', '.', '/']).any(is_token))
}
