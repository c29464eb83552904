//! A file's `[[rule]]` tables and its short table, as rules.

use std::sync::Arc;

use super::conditions::conditions;
use super::error::{Problem, suggest};
use super::node::{Node, Table, Value};
use super::settings::fallback;
use super::source::Source;
use crate::model::{MESSAGE_METHOD, Tier, is_deceptive, printable};
use crate::policy::RuleInfo;
use crate::policy::matcher::{BadPattern, Case, FieldKey, Glob, OperationNames, PathPattern};
use crate::policy::reach::HostScope;
use crate::policy::rule::Rule;
use crate::policy::summary::Summary;

const SHARED_KEYS: [&str; 16] = [
    "snapshot",
    "id",
    "hosts",
    "methods",
    "paths",
    "operations",
    "query",
    "headers",
    "fields",
    "only_fields",
    "skip_files",
    "escalates",
    "overrides",
    "category",
    "summary",
    "impact",
];
pub(super) const MATCHING_KEYS: &[&str] = &[
    "hosts",
    "methods",
    "paths",
    "operations",
    "query",
    "headers",
    "fields",
];
const TIERS: [(&str, Tier); 7] = [
    ("read", Tier::Read),
    ("read_only", Tier::Read),
    ("support", Tier::Support),
    ("write", Tier::Write),
    ("drop", Tier::Drop),
    ("irreversible", Tier::Irreversible),
    ("block", Tier::Block),
];
const CATEGORIES: [&str; 6] = [
    "resource",
    "permission",
    "secret",
    "cost",
    "destroy",
    "submit",
];
const METHODS: [&str; 17] = [
    "GET",
    "HEAD",
    "OPTIONS",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    "TRACE",
    "QUERY",
    MESSAGE_METHOD,
    "PROPFIND",
    "PROPPATCH",
    "MKCOL",
    "COPY",
    "MOVE",
    "LOCK",
    "UNLOCK",
];

/// Reads the rules of one file.
pub(super) struct Reader<'a> {
    pub source: &'a Source,
    pub reach: &'a Arc<HostScope>,
    pub rules: &'a mut Vec<Rule>,
    pub warnings: &'a mut Vec<String>,
}

impl Reader<'_> {
    pub fn long_form(&mut self, list: &Node) -> Result<(), Problem> {
        let keys = [&SHARED_KEYS[..], &["tier"]].concat();
        for node in list.items() {
            let table = node.table(&keys)?;
            let missing = |key, hint| node.problem(format!("the rule has no `{key}`"), hint);
            let id = (table.read("id", id)?)
                .ok_or_else(|| missing("id", "name it for the ledger, as in `id = \"publish\"`"))?;
            let tier = table
                .read("tier", |node| node.choice(&TIERS))?
                .ok_or_else(|| {
                    missing(
                        "tier",
                        "use read, support, write, drop, irreversible or block",
                    )
                })?;
            self.add(node, table, id, tier)?;
        }
        Ok(())
    }

    /// `risk_rules`, which has one rule for each tier. Gives the fallback, if it names one.
    pub fn short_form(&mut self, tiers: &Node) -> Result<Option<Tier>, Problem> {
        let names = [&TIERS.map(|(name, _)| name)[..], &["fallback"]].concat();
        let keys = [&SHARED_KEYS[..], &["patterns", "fallback"]].concat();
        let tiers = tiers.table(&names)?;
        let mut strictest = tiers.read("fallback", fallback)?;
        for (name, tier) in TIERS {
            let Some(node) = tiers.get(name) else {
                continue;
            };
            let table = node.table(&keys)?;
            strictest = strictest.max(table.read("fallback", fallback)?);
            // A row that says nothing, as in a file cut short, must not match every request.
            if node
                .entries()?
                .iter()
                .all(|entry| &*entry.key == "fallback")
            {
                let cause = format!("`{name}` matches nothing in particular");
                return Err(node.problem(cause, "give it `methods` and `patterns`"));
            }
            let id = table.read("id", id)?;
            let id = id.unwrap_or_else(|| format!("{}/{name}", self.source.stem()));
            self.add(node, table, id, tier)?;
        }
        Ok(strictest)
    }

    fn add(&mut self, node: &Node, table: Table, id: String, tier: Tier) -> Result<(), Problem> {
        check_combination(table, tier)?;
        let built_in = matches!(self.source, Source::Pack(_));
        let (id, source) = match self.source {
            Source::Pack(pack) => (format!("{pack}/{id}"), self.source.name()),
            Source::File(_) => (id, format!("{}:{}", self.source.name(), node.line)),
        };

        let info = RuleInfo {
            id: id.into(),
            source: source.into(),
            category: table.read("category", category)?.map(Into::into),
            impact: table.read("impact", Node::text)?.map(Into::into),
            snapshot: table.read("snapshot", super::snapshot::read)?,
        };
        let mut paths = table.patterns("paths", PathPattern::parse)?;
        paths.extend(table.patterns("patterns", PathPattern::parse)?);
        let mut names = OperationNames::new(if tier.stops() {
            Case::Folded
        } else {
            Case::Exact
        });
        let named = !table
            .patterns("operations", |name| names.add(name))?
            .is_empty();
        let overrides = (table.get("overrides").map_or(&[][..], Node::items).iter())
            .map(|item| item.pattern(|id| Ok((id.to_owned(), Glob::parse(id)?))));
        let rule = Rule {
            info: Arc::new(info),
            tier,
            built_in,
            reach: self.reach.clone(),
            hosts: table.patterns("hosts", str::parse)?,
            methods: self.methods(table)?,
            paths,
            operations: named.then_some(names),
            query: table.read("query", conditions)?.unwrap_or_default(),
            headers: table.read("headers", conditions)?.unwrap_or_default(),
            fields: table.read("fields", conditions)?.unwrap_or_default(),
            only_fields: table.patterns("only_fields", FieldKey::parse)?,
            skip_files: table.read("skip_files", Node::flag)?.unwrap_or(false),
            escalates: table
                .read("escalates", |node| node.choice(&[("write", ())]))?
                .is_some(),
            overrides: overrides.collect::<Result<_, _>>()?,
            summary: table.read("summary", |node| node.pattern(Summary::parse))?,
        };
        self.rules.push(rule);
        Ok(())
    }

    fn methods(&mut self, table: Table) -> Result<Vec<String>, Problem> {
        let mut methods = Vec::new();
        for item in table.read("methods", Node::some_items)?.unwrap_or_default() {
            let method = item.pattern(method)?;
            if method != "*" && !METHODS.contains(&&*method) {
                let likeness = |known: &&str| strsim::damerau_levenshtein(known, &method);
                let hint = match METHODS.into_iter().min_by_key(likeness) {
                    Some(nearest) if likeness(&nearest) <= 2 => {
                        format!("did you mean `{nearest}`?")
                    }
                    _ => suggest(&method, &METHODS[..7]),
                };
                let place = format!("{}:{}", self.source.name(), item.line);
                self.warnings.push(format!(
                    "{}: unknown method `{method}`; {hint}",
                    printable(&place)
                ));
            }
            methods.push(method);
        }
        if methods.iter().any(|method| method == "*") {
            methods.clear();
        }
        Ok(methods)
    }
}

fn method(text: &str) -> Result<String, BadPattern> {
    let method = text.trim().to_ascii_uppercase();
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    if method == "*" || (1..=32).contains(&method.len()) && method.bytes().all(is_word) {
        return Ok(method);
    }
    Err(BadPattern {
        cause: "not a method".into(),
        hint: "list each method apart, as in [\"GET\", \"HEAD\"]",
    })
}

pub(super) fn id(node: &Node) -> Result<String, Problem> {
    let id = node.text()?.trim();
    if id.is_empty() || id.len() > 200 || id.contains(is_deceptive) || !Glob::is_plain(id) {
        let hint = "use a short name with no glob characters, such as `publish-article`";
        return Err(node.problem(format!("`id` cannot be `{id}`"), hint));
    }
    Ok(id.to_owned())
}

/// The matching keys of a table, as a rule that fires on any reading.
pub(super) fn matcher(
    source: &Source,
    node: &Node,
    table: Table,
    reach: &Arc<HostScope>,
) -> Result<Rule, Problem> {
    let (mut rules, mut warnings) = (Vec::new(), Vec::new());
    Reader {
        source,
        reach,
        rules: &mut rules,
        warnings: &mut warnings,
    }
    .add(node, table, node.line.to_string(), Tier::Irreversible)?;
    let rule = rules
        .pop()
        .filter(|_| warnings.is_empty())
        .map(|rule| Rule {
            overrides: Vec::new(),
            ..rule
        });
    rule.ok_or_else(|| node.problem(warnings.concat(), "correct it, or it would never match"))
}

pub(super) fn category(node: &Node) -> Result<&'static str, Problem> {
    node.choice(&CATEGORIES.map(|name| (name, name)))
}

fn check_combination(table: Table, tier: Tier) -> Result<(), Problem> {
    let is_graphql = |name: &Node| {
        name.text()
            .is_ok_and(|name| name.trim().starts_with("graphql:"))
    };
    let is_placed = table.get("paths").or(table.get("patterns")).is_some()
        || table.get("methods").is_some_and(|methods| {
            methods.items().iter().all(|method| {
                method
                    .text()
                    .is_ok_and(|method| method.eq_ignore_ascii_case(MESSAGE_METHOD))
            })
        });
    if let Some(node) = table
        .get("operations")
        .filter(|names| !tier.stops() && !is_placed && names.items().iter().any(is_graphql))
    {
        return Err(node.problem("any request can carry a field that looks like GraphQL, so this rule would pass too much", "name the endpoint, as in `paths = [\"/graphql\"]`"));
    }
    let overrides = table
        .get("overrides")
        .filter(|n| !matches!(&n.value, Value::List(l) if l.is_empty()));
    match (table.get("only_fields"), table.get("escalates")) {
        (Some(node), _) if tier.stops() => Err(node.problem(
            "`only_fields` is for passing rules",
            "let the listed fields pass in a rule of its own that `overrides` this one",
        )),
        (_, Some(node)) if !tier.stops() => Err(node.problem(
            "`escalates` is for stopping rules",
            "make the tier `irreversible` or `block`",
        )),
        // It would set a stop aside even where it does not fire itself.
        (_, Some(node)) if overrides.is_some() => Err(node.problem(
            "a rule cannot have both `escalates` and `overrides`",
            "put `overrides` on the rule that makes this a write",
        )),
        _ => Ok(()),
    }
}
