//! Drafts a rule file for requests that no rule names. Pure.
//!
//! Nothing from traffic reaches the draft but a host, a method, a path, an operation's name and a
//! selector's word, each as a literal pattern.

pub(crate) mod openapi;
mod propose;
mod render;
mod words;

use std::collections::{BTreeMap, HashMap, HashSet};

use super::LoadError;
use super::endpoint::{Endpoint, is_id};
use crate::model::{Body, Field, Operation, Tier};
use crate::policy::{Policy, Standing};
use crate::redact;
use propose::{Proposal, propose, second_thoughts};
use words::Words;

/// Keys by which one URL serves many actions, as in `/ajax.php?action=list`.
const SELECTOR_KEYS: [&str; 6] = ["action", "cmd", "command", "do", "op", "operation"];
const LONGEST_NAME: usize = 128;
const LONGEST_ID: usize = 60;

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

struct Drafted {
    id: String,
    call: Call,
    proposal: Proposal,
    overrides: Vec<String>,
    /// The tier that the example gets all the same, by a rule that the draft leaves in force.
    overruled: Option<(Tier, String)>,
}

pub(crate) struct Draft<'a> {
    current: &'a Policy,
    calls: BTreeMap<(Endpoint, Option<Selector>), (Call, Proposal)>,
    /// Operations that no rule can name exactly, or without quoting what may be a secret.
    pub left_out: usize,
}

impl<'a> Draft<'a> {
    pub fn new(current: &'a Policy) -> Self {
        Self {
            current,
            calls: BTreeMap::new(),
            left_out: 0,
        }
    }

    pub fn rule_count(&self) -> usize {
        self.calls.len()
    }

    /// Takes an operation from traffic, unless a rule names it.
    pub fn add(&mut self, operation: Operation) {
        if self.named(&operation).is_none() {
            self.add_unnamed(operation);
        }
    }

    pub fn add_unnamed(&mut self, example: Operation) {
        let name = example.name.as_deref();
        let (host, path) = (example.origin.authority(), redact::path(&example.path));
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
            Some(Tier::Read | Tier::Write) => second_thoughts(&call),
            Some(_) => None,
        };
        if let Some(proposal) = proposal {
            self.keep(proposal, call);
        }
    }

    fn named(&self, operation: &Operation) -> Option<Tier> {
        let verdict = self.current.judge(&Ok(vec![operation.clone()]));
        verdict.rule.map(|_| verdict.tier)
    }

    /// Requests that share a rule get the strictest of their proposals.
    fn keep(&mut self, proposal: Proposal, call: Call) {
        let key = (call.endpoint.clone(), call.selector.clone());
        if (self.calls.get(&key)).is_none_or(|(_, known)| known.tier < proposal.tier) {
            self.calls.insert(key, (call, proposal));
        }
    }

    /// The rule file. `load` gives the current rules together with a draft, which is tried on
    /// each rule's example.
    pub fn finish(
        self,
        load: impl Fn(&str) -> Result<Policy, LoadError>,
    ) -> Result<String, LoadError> {
        let mut taken: HashSet<_> = self.current.rule_ids().map(str::to_owned).collect();
        let mut repeats = HashMap::<_, usize>::new();
        let mut rules = Vec::new();
        for (call, proposal) in self.calls.into_values() {
            let stem = call.stem();
            let (mut id, count) = (stem.clone(), repeats.entry(stem.clone()).or_insert(1));
            while !taken.insert(id.clone()) {
                *count += 1;
                id = format!("{stem}-{count}");
            }
            rules.push(Drafted {
                id,
                call,
                proposal,
                overrides: Vec::new(),
                overruled: None,
            });
        }
        rules.sort_by_key(|rule| rule.proposal.tier);
        make_exceptions(&load(&render::file(&rules))?, &mut rules);
        let policy = load(&render::file(&rules))?;
        for rule in &mut rules {
            let verdict = policy.judge(&Ok(vec![rule.call.example.clone()]));
            let other = verdict.rule.filter(|_| verdict.tier != rule.proposal.tier);
            rule.overruled = other.map(|other| (verdict.tier, other.id.to_string()));
        }
        Ok(render::file(&rules))
    }
}

/// Lets `/items/search` through a drafted stop for `/items/*`. Only the draft's own rules are ever
/// set aside, and only by a narrower one.
fn make_exceptions(policy: &Policy, rules: &mut [Drafted]) {
    let breadths: HashMap<_, _> = (rules.iter())
        .map(|rule| (rule.id.clone(), rule.call.breadth()))
        .collect();
    for rule in rules {
        let readings = policy.explain(&rule.call.example);
        for found in readings.into_iter().take(1).flat_map(|plain| plain.matches) {
            let is_wider =
                (breadths.get(&*found.rule.id)).is_some_and(|b| *b > rule.call.breadth());
            if is_wider
                && found.tier > rule.proposal.tier
                && matches!(found.standing, Standing::Counts)
            {
                rule.overrides.push(found.rule.id.to_string());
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
        let stem: String = words.0.join("-").chars().take(LONGEST_ID).collect();
        match stem.floor_char_boundary(3 * LONGEST_ID) {
            0 => "rule".into(),
            end => stem[..end].into(),
        }
    }
}

fn selectors(operation: &Operation) -> impl Iterator<Item = (&'static str, &Field)> {
    let body: &[Field] = match &operation.body {
        Body::Fields(fields) => fields,
        _ => &[],
    };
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
    (1..=LONGEST_NAME).contains(&text.len())
        && text.chars().all(fits)
        && redact::text(text) == text
        && (text.starts_with("graphql:persisted:") || !text.split([':', '.', '/']).any(is_token))
}
