//! Finds users' rules that can never win. It may miss one, but what it reports is certain.

use std::collections::HashMap;

use super::matcher::{Case, Condition, Glob, PathPattern, Segments, Test};
use super::reading::Readings;
use super::rule::Rule;
use super::{HostPattern, Policy};
use crate::model::{Body, MESSAGE_METHOD, Operation, Origin, printable};

/// A rule is compared with at most this many others, which keeps the work linear.
const MOST_RIVALS: usize = 128;

struct Lint<'a> {
    policy: &'a Policy,
    /// By the literal words of a host, a path and an operation's name.
    rivals: HashMap<[String; 3], Vec<&'a Rule>>,
    overriders_by_id: HashMap<&'a str, Vec<&'a Rule>>,
    overriders_by_glob: HashMap<&'a str, (&'a Glob, Vec<&'a Rule>)>,
}

impl Policy {
    pub fn dead_rules(&self) -> Vec<String> {
        let mut lint = Lint::new(self);
        let warning = |rule| {
            let why = contradiction(rule)
                .map(Into::into)
                .or_else(|| lint.eclipse(rule))?;
            let (source, id) = (&rule.info.source, &rule.info.id);
            Some(printable(&format!("{source}: rule `{id}` can never win: {why}")).into_owned())
        };
        let own = self.rules.iter().filter(|rule| !rule.built_in);
        own.filter_map(warning).collect()
    }
}

impl<'a> Lint<'a> {
    fn new(policy: &'a Policy) -> Self {
        let (mut by_id, mut by_glob) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for rule in &policy.rules {
            for (text, glob) in &rule.overrides {
                for id in glob.literals().unwrap_or_default() {
                    by_id.entry(&**id).or_default().push(rule);
                }
                if glob.literals().is_none() {
                    let (_, rules) = by_glob.entry(&**text).or_insert((glob, Vec::new()));
                    rules.push(rule);
                }
            }
        }
        Self {
            policy,
            rivals: HashMap::new(),
            overriders_by_id: by_id,
            overriders_by_glob: by_glob,
        }
    }

    fn eclipse(&mut self, rule: &'a Rule) -> Option<String> {
        let words = literal_words(rule);
        let policy = self.policy;
        (self.rivals.entry(words.clone())).or_insert_with_key(|words| rivals(policy, words));
        self.rivals[&words].iter().find_map(|other| {
            let (id, source, tier) = (&other.info.id, &other.info.source, other.tier);
            let overrides = other.overrides(rule);
            if !(overrides || tier > rule.tier) || !covers(other, rule) {
                return None;
            }
            let all = format!("`{id}` ({source}) matches all that it does");
            match overrides {
                true => Some(format!("{all}, and overrides it")),
                false => self.always_stands(other, rule).then(|| {
                    format!("{all}, and `{tier}` is stricter; for an exception, add `overrides = [\"{id}\"]`")
                }),
            }
        })
    }

    /// Whether nothing sets `stricter` aside anywhere that `rule` matches.
    fn always_stands(&self, stricter: &Rule, rule: &Rule) -> bool {
        let id = &*stricter.info.id;
        let by_glob = (self.overriders_by_glob.values())
            .filter(|(glob, _)| glob.matches(id, Case::Exact))
            .flat_map(|(_, rules)| rules);
        let overriders = self.overriders_by_id.get(id).into_iter().flatten();
        let mut overriders = overriders.chain(by_glob).enumerate();
        overriders.all(|(count, other)| count < 8 * MOST_RIVALS && are_apart(rule, other))
    }
}

/// Whatever covers a rule matches a request made of the rule's literal words and no others.
fn literal_words(rule: &Rule) -> [String; 3] {
    let words = |segments: Option<&Segments>, separator| {
        let literals = segments.into_iter().flat_map(Segments::literals);
        let firsts: Vec<_> = literals
            .filter_map(|texts| Some(&**texts.first()?))
            .collect();
        firsts.join(separator)
    };
    let host = host_lists(rule).into_iter().flatten().next();
    let path = rule.paths.iter().flat_map(PathPattern::spellings).next();
    let name = rule
        .operations
        .as_ref()
        .map(|names| match names.plain().min() {
            Some(name) => name.to_owned(),
            None => words(names.globs().first(), ":"),
        });
    [
        words(host.map(HostPattern::labels), "."),
        format!("/{}", words(path, "/")),
        name.unwrap_or_default(),
    ]
}

fn rivals<'a>(policy: &'a Policy, [host, path, name]: &[String; 3]) -> Vec<&'a Rule> {
    let probe = Operation {
        method: "POST".into(),
        other_methods: Vec::new(),
        origin: Origin {
            secure: true,
            host: (**host).into(),
            port: 443,
        },
        path: path.clone(),
        other_paths: Vec::new(),
        patch: None,
        query: Default::default(),
        headers: Default::default(),
        body: Body::Empty,
        name: Some(name.clone()),
    };
    let found =
        Readings::of(&probe).map(|readings| policy.index.candidates(&probe, &readings, |_| true));
    let found = found.into_iter().flatten().map(|at| &policy.rules[at]);
    let mut rivals: Vec<_> = found.filter(|rule| !rule.escalates).collect();
    rivals.sort_by_key(|rule| rule.query.len() + rule.headers.len() + rule.fields.len());
    rivals.truncate(MOST_RIVALS);
    rivals.shrink_to_fit();
    rivals
}

/// Lists of which every host that the rule matches is in each.
fn host_lists(rule: &Rule) -> Vec<Vec<&HostPattern>> {
    let own = (!rule.hosts.is_empty()).then(|| rule.hosts.iter().collect());
    let of_file = rule.reach.bounds().map(Iterator::collect);
    own.into_iter().chain(of_file).collect()
}

fn covers(wide: &Rule, narrow: &Rule) -> bool {
    let case = match narrow.tier.stops() {
        true => Case::Folded,
        false => Case::Exact,
    };
    let takes_hosts = |hosts: &[HostPattern]| {
        let is_taken = |host: &&HostPattern| hosts.iter().any(|own| own.covers(host));
        hosts.is_empty()
            || host_lists(narrow)
                .iter()
                .any(|list| list.iter().all(is_taken))
    };
    let takes_path = |path| wide.paths.iter().any(|own| own.covers(path, case));
    let is_implied = |own: &[Condition], given: &[Condition]| {
        // A passing rule's conditions fail on a repeated key, where another's may hold.
        (own.iter())
            .all(|own| wide.tier.stops() && given.iter().any(|given| implies(given, own, case)))
    };
    (wide.methods.is_empty()
        || !narrow.methods.is_empty() && narrow.methods.iter().all(|m| wide.takes_method(m)))
        && (wide.paths.is_empty()
            || !narrow.paths.is_empty() && narrow.paths.iter().all(takes_path))
        && wide.only_fields.is_empty()
        && is_implied(&wide.query, &narrow.query)
        && is_implied(&wide.headers, &narrow.headers)
        && is_implied(&wide.fields, &narrow.fields)
        && wide.operations.as_ref().is_none_or(|own| {
            narrow
                .operations
                .as_ref()
                .is_some_and(|names| own.covers(names))
        })
        && takes_hosts(&wide.hosts)
        && (std::sync::Arc::ptr_eq(&wide.reach, &narrow.reach)
            || (wide.reach.0.iter()).any(|way| way.iter().all(|hosts| takes_hosts(hosts))))
}

fn implies(given: &Condition, of_stop: &Condition, case: Case) -> bool {
    of_stop.key.segments().covers(given.key.segments(), case)
        && match (&given.test, &of_stop.test) {
            (Test::Present | Test::AnyOf(_) | Test::NoneOf(_), Test::Present) => true,
            (Test::AnyOf(values), Test::AnyOf(globs)) => {
                (values.iter()).all(|value| globs.iter().any(|glob| glob.covers(value, case)))
            }
            _ => false,
        }
}

/// Whether `other` matches nothing that `rule` does.
fn are_apart(rule: &Rule, other: &Rule) -> bool {
    let paths_apart = |path: &PathPattern| other.paths.iter().all(|own| own.excludes(path));
    let (hosts, others) = (host_lists(rule), host_lists(other));
    !rule.methods.is_empty() && !rule.methods.iter().any(|m| other.takes_method(m))
        || hosts.iter().any(|a| others.iter().any(|b| hosts_apart(a, b)))
        // A stop for `/a` also fires on `/a.json`, where an exception may be.
        || !rule.tier.stops()
            && !rule.paths.is_empty()
            && !other.paths.is_empty()
            && rule.paths.iter().all(paths_apart)
}

fn hosts_apart(these: &[&HostPattern], those: &[&HostPattern]) -> bool {
    (these.iter()).all(|one| {
        those
            .iter()
            .all(|other| one.labels().excludes(other.labels()))
    })
}

fn contradiction(rule: &Rule) -> Option<&'static str> {
    if matches!(&host_lists(rule)[..], [own, of_file] if hosts_apart(own, of_file)) {
        return Some("none of its `hosts` is among those that its file is tied to");
    }
    let names_only_messages = rule.operations.as_ref().is_some_and(|names| {
        names.globs().is_empty() && names.plain().all(|name| name.starts_with("message:"))
    });
    if names_only_messages && !rule.takes_method(MESSAGE_METHOD) {
        return Some("a `message:` operation has the method WS, which `methods` leaves out");
    }
    if rule.tier.stops() {
        return None;
    }
    // The query and the body are one place when a key must be absent.
    let conditions = || rule.query.iter().chain(&rule.fields);
    let is_absent = |condition: &&Condition| matches!(condition.test, Test::Absent);
    let is_forbidden = |needed: &Condition| {
        let mut absent = conditions().filter(is_absent);
        absent.any(|own| {
            own.key
                .segments()
                .clone()
                .or_below()
                .covers(needed.key.segments(), Case::Exact)
        })
    };
    if conditions().filter(|c| !is_absent(c)).any(is_forbidden) {
        return Some("it needs a key to be both given and absent");
    }
    let is_unlisted = |needed: &Condition| {
        let mut listed = rule
            .only_fields
            .iter()
            .chain(rule.query.iter().map(|c| &c.key));
        matches!(needed.test, Test::AnyOf(_) | Test::NoneOf(_))
            && listed.all(|key| key.segments().excludes(needed.key.segments()))
    };
    (!rule.only_fields.is_empty() && rule.fields.iter().any(is_unlisted))
        .then_some("`fields` needs a key that `only_fields` leaves out")
}
