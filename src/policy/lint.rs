//! Finds users' rules that can never win. It may miss one, but what it reports is certain.

use std::collections::HashMap;

use super::matcher::{Case, Condition, Glob, PathPattern, RequestMatcher, Segments, Test};
use super::reading::path_readings;
use super::rule::Rule;
use super::{HostPattern, Policy, RuleInfo};
use crate::model::{MESSAGE_METHOD, printable};

/// A rule is compared with at most this many others, which keeps the work linear.
const MAX_COMPETITORS: usize = 128;
const MAX_OVERRIDERS: usize = 1024;

struct Linter<'a> {
    policy: &'a Policy,
    /// A cache of the rules that might cover another, by that one's `literal_words`.
    competitors: HashMap<[String; 3], Vec<&'a Rule>>,
    overriders_by_id: HashMap<&'a str, Vec<&'a Rule>>,
    overriders_by_glob: HashMap<&'a str, (&'a Glob, Vec<&'a Rule>)>,
}

impl Policy {
    pub fn dead_rules(&self) -> Vec<String> {
        let mut linter = Linter::new(self);
        let warning = |rule: &Rule| {
            let why = contradiction(rule).map(Into::into);
            let why = why.or_else(|| linter.shadowed(rule))?;
            let RuleInfo { source, id, .. } = &*rule.info;
            Some(printable(&format!("{source}: rule `{id}` can never win: {why}")).into_owned())
        };
        let own = self.rules.iter().filter(|rule| !rule.built_in);
        own.filter_map(warning).collect()
    }
}

impl<'a> Linter<'a> {
    fn new(policy: &'a Policy) -> Self {
        let mut overriders_by_id = HashMap::<_, Vec<_>>::new();
        let mut overriders_by_glob = HashMap::new();
        for rule in &policy.rules {
            for (text, glob) in &rule.overrides {
                for id in glob.literals().unwrap_or_default() {
                    overriders_by_id.entry(&**id).or_default().push(rule);
                }
                if glob.literals().is_none() {
                    let entry = overriders_by_glob.entry(&**text);
                    entry.or_insert((glob, Vec::new())).1.push(rule);
                }
            }
        }
        Self {
            policy,
            competitors: HashMap::new(),
            overriders_by_id,
            overriders_by_glob,
        }
    }

    /// Describes another rule that wins wherever this one matches.
    fn shadowed(&mut self, rule: &Rule) -> Option<String> {
        let words = literal_words(&rule.matcher);
        let entry = self.competitors.entry(words.clone());
        entry.or_insert_with_key(|words| competitors(self.policy, words));
        self.competitors[&words].iter().find_map(|other| {
            let RuleInfo { source, id, .. } = &*other.info;
            let tier = other.tier;
            let overrides = other.overrides(rule);
            if !(overrides || tier > rule.tier) || !covers(other, rule) {
                return None;
            }
            let all = format!("`{id}` ({source}) matches all that it does");
            match overrides {
                true => Some(format!("{all}, and overrides it")),
                false => self.is_never_overridden(other, rule).then(|| {
                    format!("{all}, and `{tier}` is stricter; for an exception, add `overrides = [\"{id}\"]`")
                }),
            }
        })
    }

    /// Whether nothing overrides `stricter` anywhere that `rule` matches.
    fn is_never_overridden(&self, stricter: &Rule, rule: &Rule) -> bool {
        let id = &*stricter.info.id;
        let by_glob = (self.overriders_by_glob.values())
            .filter(|(glob, _)| glob.matches(id, Case::Exact))
            .flat_map(|(_, rules)| rules);
        let overriders = self.overriders_by_id.get(id).into_iter().flatten();
        let mut overriders = overriders.chain(by_glob).enumerate();
        overriders.all(|(count, other)| count < MAX_OVERRIDERS && are_disjoint(rule, other))
    }
}

/// A host, a path and an operation's name, made of the matcher's literal words alone. Any rule that
/// covers the matcher is indexed under these.
fn literal_words(matcher: &RequestMatcher) -> [String; 3] {
    let words = |segments: Option<&Segments>, separator| {
        let literals = segments.into_iter().flat_map(Segments::literals);
        let firsts = literals.filter_map(|texts| Some(&**texts.first()?));
        firsts.collect::<Vec<_>>().join(separator)
    };
    let host = host_lists(matcher).into_iter().flatten().next();
    let name = match &matcher.operations {
        Some(names) if let Some(name) = names.plain().min() => name.to_owned(),
        Some(names) => words(names.globs().first(), ":"),
        None => String::new(),
    };
    let path = format!("/{}", words(matcher.path_spellings().next(), "/"));
    [words(host.map(HostPattern::labels), "."), path, name]
}

fn competitors<'a>(policy: &'a Policy, [host, path, name]: &[String; 3]) -> Vec<&'a Rule> {
    let Ok(paths) = path_readings(path, &[], false) else {
        return Vec::new();
    };
    let ranks = policy.index.by_words(host, &paths, Some(name));
    let mut rules: Vec<_> = ranks.ones().map(|rank| &policy.rules[rank]).collect();
    rules.retain(|rule| !rule.escalates);
    rules.sort_by_key(|rule| rule.matcher.condition_count());
    rules.truncate(MAX_COMPETITORS);
    rules.shrink_to_fit();
    rules
}

/// The matcher's own `hosts`, and those of its file. A host must be in each list to match.
fn host_lists(matcher: &RequestMatcher) -> Vec<Vec<&HostPattern>> {
    let own = (!matcher.hosts.is_empty()).then(|| matcher.hosts.iter().collect());
    let of_file = matcher.scope.bounds().map(Iterator::collect);
    own.into_iter().chain(of_file).collect()
}

/// True only if the first rule matches every operation that the second does.
fn covers(wide_rule: &Rule, narrow_rule: &Rule) -> bool {
    let wide = &wide_rule.matcher;
    let narrow = &narrow_rule.matcher;
    let case = match narrow_rule.tier.stops() {
        true => Case::Folded,
        false => Case::Exact,
    };
    let covers_hosts = |hosts: &[HostPattern]| {
        let is_covered = |host: &&HostPattern| hosts.iter().any(|own| own.covers(host));
        let lists = host_lists(narrow);
        hosts.is_empty() || lists.iter().any(|list| list.iter().all(is_covered))
    };
    let covers_path = |path| wide.paths.iter().any(|own| own.covers(path, case));
    let are_implied = |own: &[Condition], given: &[Condition]| {
        // A passing rule's conditions fail on a repeated key, where another's may hold.
        let is_implied = |own| given.iter().any(|given| implies(given, own, case));
        own.is_empty() || wide_rule.tier.stops() && own.iter().all(is_implied)
    };
    (wide.methods.is_empty()
        || !narrow.methods.is_empty() && narrow.methods.iter().all(|m| wide.matches_method(m)))
        && (wide.paths.is_empty()
            || !narrow.paths.is_empty() && narrow.paths.iter().all(covers_path))
        && wide.only_fields.is_empty()
        && wide.unless.is_empty()
        && !wide_rule.last_resort
        && allows_all(&wide.code, &narrow.code)
        && allows_all(&wide.body, &narrow.body)
        && are_implied(&wide.query, &narrow.query)
        && are_implied(&wide.headers, &narrow.headers)
        && are_implied(&wide.fields, &narrow.fields)
        && match (&wide.operations, &narrow.operations) {
            (Some(own), Some(names)) => own.covers(names),
            (own, _) => own.is_none(),
        }
        && covers_hosts(&wide.hosts)
        && (std::sync::Arc::ptr_eq(&wide.scope, &narrow.scope)
            || wide.scope.any_chain(|hosts| covers_hosts(hosts)))
}

/// An empty list allows everything.
fn allows_all<T: PartialEq>(wide: &[T], narrow: &[T]) -> bool {
    wide.is_empty() || !narrow.is_empty() && narrow.iter().all(|item| wide.contains(item))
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

/// True only if `other` matches nothing that `rule` does.
fn are_disjoint(rule: &Rule, other: &Rule) -> bool {
    let own = &rule.matcher;
    let other = &other.matcher;
    let is_excluded = |path: &PathPattern| other.paths.iter().all(|theirs| theirs.excludes(path));
    let other_hosts = host_lists(other);
    !own.methods.is_empty() && !own.methods.iter().any(|m| other.matches_method(m))
        || host_lists(own).iter().any(|a| other_hosts.iter().any(|b| are_disjoint_hosts(a, b)))
        // A stop for `/a` also fires on `/a.json`, where an exception may be.
        || !rule.tier.stops()
            && !own.paths.is_empty()
            && !other.paths.is_empty()
            && own.paths.iter().all(is_excluded)
}

fn are_disjoint_hosts(these: &[&HostPattern], those: &[&HostPattern]) -> bool {
    let is_excluded = |host: &Segments| those.iter().all(|other| host.excludes(other.labels()));
    these.iter().all(|host| is_excluded(host.labels()))
}

/// Why the rule can match nothing at all.
fn contradiction(Rule { matcher, tier, .. }: &Rule) -> Option<&'static str> {
    if matches!(&host_lists(matcher)[..], [own, of_file] if are_disjoint_hosts(own, of_file)) {
        return Some("none of its `hosts` is among those that its file is tied to");
    }
    let names_only_messages = matcher.operations.as_ref().is_some_and(|names| {
        names.globs().is_empty() && names.plain().all(|name| name.starts_with("message:"))
    });
    if names_only_messages && !matcher.matches_method(MESSAGE_METHOD) {
        return Some("a `message:` operation has the method WS, which `methods` leaves out");
    }
    if tier.stops() {
        return None;
    }
    // A key that must be absent must be so from both the query and the body.
    let conditions = || matcher.query.iter().chain(&matcher.fields);
    let is_forbidden = |needed: &Condition| {
        conditions().filter(|c| !c.needs_key()).any(|absent| {
            let forbidden = absent.key.segments().clone().or_below();
            forbidden.covers(needed.key.segments(), Case::Exact)
        })
    };
    if conditions().filter(|c| c.needs_key()).any(is_forbidden) {
        return Some("it needs a key to be both given and absent");
    }
    let is_unlisted = |needed: &Condition| {
        let query_keys = matcher.query.iter().map(|c| &c.key);
        let mut listed = matcher.only_fields.iter().chain(query_keys);
        matches!(needed.test, Test::AnyOf(_) | Test::NoneOf(_))
            && listed.all(|key| key.segments().excludes(needed.key.segments()))
    };
    (!matcher.only_fields.is_empty() && matcher.fields.iter().any(is_unlisted))
        .then_some("`fields` needs a key that `only_fields` leaves out")
}
