//! Reads a file's `[[rule]]` tables and its `risk_rules`.

use std::sync::Arc;

use super::error::Problem;
use super::node::{Node, Table};
use super::settings::fallback;
use super::source::Source;
use super::{matcher, snapshot};
use crate::model::{MESSAGE_METHOD, Tier, is_deceptive};
use crate::policy::RuleInfo;
use crate::policy::matcher::{Case, Glob};
use crate::policy::rule::Rule;
use crate::policy::scope::HostScope;
use crate::policy::summary::Summary;

/// The keys that a rule may have in either form.
const SHARED_KEYS: [&str; 22] = [
    "snapshot",
    "id",
    "hosts",
    "methods",
    "paths",
    "wildcards",
    "operations",
    "query",
    "headers",
    "fields",
    "only_fields",
    "skip_files",
    "code",
    "body",
    "needs_form",
    "unless",
    "escalates",
    "last_resort",
    "overrides",
    "category",
    "summary",
    "impact",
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

/// Reads the rules of one file.
pub(super) struct Reader<'a> {
    pub source: &'a Source,
    pub scope: &'a Arc<HostScope>,
    pub rules: &'a mut Vec<Rule>,
    pub warnings: &'a mut Vec<String>,
}

impl Reader<'_> {
    pub fn long_form(&mut self, nodes: &[Node]) -> Result<(), Problem> {
        let keys = [&SHARED_KEYS[..], &["tier"]].concat();
        for node in nodes {
            let table = node.table(&keys)?;
            let hint = "name it for the ledger, as in `id = \"publish\"`";
            let id = id(table.require("rule", "id", hint)?)?;
            let hint = "use read, support, write, drop, irreversible or block";
            let tier = table.require("rule", "tier", hint)?.choice(&TIERS)?;
            self.add(node, table, &id, tier)?;
        }
        Ok(())
    }

    /// Reads `risk_rules`, which has one rule for each tier. Returns the fallback, if it names one.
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
            // An empty table, as in a truncated file, must not match every request.
            let entries = node.entries()?;
            if entries.iter().all(|entry| &*entry.key == "fallback") {
                let cause = format!("`{name}` matches nothing in particular");
                return Err(node.problem(cause, "give it `methods` and `patterns`"));
            }
            let id = table.read("id", id)?;
            let id = id.unwrap_or_else(|| format!("{}/{name}", self.source.stem()));
            self.add(node, table, &id, tier)?;
        }
        Ok(strictest)
    }

    fn add(&mut self, node: &Node, table: Table, id: &str, tier: Tier) -> Result<(), Problem> {
        check_combination(table, tier)?;
        let built_in = matches!(self.source, Source::Pack(_));
        let info = RuleInfo {
            id: self.source.qualify(id),
            source: match built_in {
                true => self.source.name().into(),
                false => format!("{}:{}", self.source.name(), node.line).into(),
            },
            category: table.read("category", category)?.map(Into::into),
            impact: table.read("impact", Node::text)?.map(Into::into),
            snapshot: table.read("snapshot", snapshot::read)?,
        };
        let name_case = match tier.stops() {
            true => Case::Folded,
            false => Case::Exact,
        };
        let overrides = (table.items("overrides").iter())
            .map(|item| item.pattern(|id| Ok((id.to_owned(), Glob::parse(id)?))));
        self.rules.push(Rule {
            info: Arc::new(info),
            tier,
            built_in,
            matcher: matcher::read(table, self.scope, name_case)?,
            escalates: table.choice("escalates", &[("write", ())])?.is_some(),
            needs_form: table.read("needs_form", Node::flag)?.unwrap_or(false),
            last_resort: table.read("last_resort", Node::flag)?.unwrap_or(false),
            overrides: overrides.collect::<Result<_, _>>()?,
            summary: table.read("summary", |node| node.pattern(Summary::parse))?,
        });
        let warnings = matcher::method_warnings(table, self.source)?;
        self.warnings.extend(warnings);
        Ok(())
    }
}

pub(super) fn id(node: &Node) -> Result<String, Problem> {
    let id = node.text()?.trim();
    if id.is_empty() || id.len() > 200 || id.contains(is_deceptive) || !Glob::is_plain(id) {
        let hint = "use a short name with no glob characters, such as `publish-article`";
        return Err(node.problem(format!("`id` cannot be `{id}`"), hint));
    }
    Ok(id.to_owned())
}

pub(super) fn category(node: &Node) -> Result<&'static str, Problem> {
    node.choice(&CATEGORIES.map(|name| (name, name)))
}

/// Refuses keys that are valid alone but unsafe or meaningless together.
fn check_combination(table: Table, tier: Tier) -> Result<(), Problem> {
    let is_graphql = |name: &Node| (name.text()).is_ok_and(|n| n.trim().starts_with("graphql:"));
    let is_sql = |name: &&Node| (name.text()).is_ok_and(|n| n.trim().starts_with("sql:"));
    let is_message = |m: &Node| (m.text()).is_ok_and(|m| m.eq_ignore_ascii_case(MESSAGE_METHOD));
    let has_path = table.get("paths").or(table.get("patterns")).is_some();
    let methods = table.get("methods").map(Node::items);
    let only_messages = methods.is_some_and(|methods| methods.iter().all(is_message));
    if let Some(names) = table.get("operations")
        && names.items().iter().any(is_graphql)
        && !(tier.stops() || has_path || only_messages)
    {
        return Err(names.problem(
            "any request can carry a field that looks like GraphQL, so this rule would pass too much",
            "name the endpoint, as in `paths = [\"/graphql\"]`",
        ));
    }
    // `code` that allows "none" only narrows a rule, which would pass as much without it.
    let is_none = |kind: &Node| kind.text().is_ok_and(|kind| kind == "none");
    let mut names = table.items("operations").iter().chain(table.items("code"));
    if let Some(name) = names.find(is_sql)
        && !(tier.stops() || has_path || only_messages || table.items("code").iter().any(is_none))
    {
        return Err(name.problem(
            "any request can carry a field that looks like SQL, so this rule would pass too much",
            "name the endpoint, as in `paths = [\"/query\"]`",
        ));
    }
    if let Some(node) = table.get("wildcards")
        && (tier.stops() || !has_path)
    {
        let cause = "`wildcards` is for passing rules that have `paths`";
        return Err(node.problem(cause, "remove it"));
    }
    if let Some(node) = table.get("needs_form")
        && tier.stops()
    {
        let hint = "remove it: this rule stops the request with or without the form";
        return Err(node.problem("`needs_form` is for passing rules", hint));
    }
    if let Some(node) = table.get("last_resort")
        && (tier.stops() || table.get("overrides").is_some())
    {
        return Err(node.problem(
            "`last_resort` is for passing rules that have no `overrides`",
            "to stop what no rule names, use `fallback`",
        ));
    }
    match (table.get("only_fields"), table.get("escalates")) {
        (Some(node), _) if tier.stops() => Err(node.problem(
            "`only_fields` is for passing rules",
            "let the listed fields pass in a rule of its own that `overrides` this one",
        )),
        (_, Some(node)) if !tier.stops() => Err(node.problem(
            "`escalates` is for stopping rules",
            "make the tier `irreversible` or `block`",
        )),
        // It would override a stopping rule even where it does not apply itself.
        (_, Some(node)) if !table.items("overrides").is_empty() => Err(node.problem(
            "a rule cannot have both `escalates` and `overrides`",
            "put `overrides` on the rule that makes this a write",
        )),
        _ => Ok(()),
    }
}
