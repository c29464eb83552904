//! Reads the keys that say which requests a rule, a response rule or a plan's step matches.

use std::sync::Arc;

use strum::VariantArray;

use super::error::{Problem, suggest};
use super::node::{Node, Table, Value};
use super::source::Source;
use crate::model::{MESSAGE_METHOD, printable};
use crate::policy::matcher::{
    BadPattern, Case, Condition, FieldKey, Glob, OperationNames, PathPattern, RequestMatcher, Test,
};
use crate::policy::scope::HostScope;
use crate::rules::propose::WILDCARD_KINDS;

const COMMON_METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"];
const OTHER_METHODS: [&str; 12] = [
    "MERGE",
    "PURGE",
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

/// `name_case` is how the names of operations are compared.
pub(super) fn read(
    table: Table,
    scope: &Arc<HostScope>,
    name_case: Case,
) -> Result<RequestMatcher, Problem> {
    let kinds = table.nonempty_items("wildcards")?.iter();
    let tests = kinds.map(|kind| kind.choice(&WILDCARD_KINDS));
    let tests = tests.collect::<Result<Vec<_>, _>>()?;
    let path = |pattern: &str| PathPattern::parse_guarded(pattern, &tests);
    let mut paths = table.patterns("paths", path)?;
    paths.extend(table.patterns("patterns", path)?);
    let mut names = OperationNames::new(name_case);
    table.patterns("operations", |name| names.add(name))?;
    let hosts = table.patterns("hosts", str::parse)?;
    let mut methods = table.patterns("methods", method)?;
    if methods.iter().any(|method| method == "*") {
        methods.clear();
    }
    Ok(RequestMatcher {
        scope: scope.clone(),
        hosts,
        methods,
        paths,
        operations: table.get("operations").map(|_| names),
        query: table.read("query", conditions)?.unwrap_or_default(),
        headers: table.read("headers", conditions)?.unwrap_or_default(),
        fields: table.read("fields", conditions)?.unwrap_or_default(),
        only_fields: table.patterns("only_fields", FieldKey::parse)?,
        skip_files: table.read("skip_files", Node::flag)?.unwrap_or(false),
        code: variants(table, "code")?,
        body: variants(table, "body")?,
        unless: exceptions(table, scope, name_case)?,
    })
}

/// Reads `unless`. Its entries compare names in the opposite way to their rule.
fn exceptions(
    table: Table,
    scope: &Arc<HostScope>,
    name_case: Case,
) -> Result<Vec<RequestMatcher>, Problem> {
    let name_case = match name_case {
        Case::Exact => Case::Folded,
        Case::Folded => Case::Exact,
    };
    let exception = |node: &Node| {
        let keys = node.table(&["hosts", "paths", "operations", "query", "headers"])?;
        if node.entries()?.is_empty() {
            let cause = "an entry of `unless` is an empty table";
            return Err(node.problem(cause, "say which requests it leaves out"));
        }
        read(keys, scope, name_case)
    };
    let entries = table.nonempty_items("unless")?;
    entries.iter().map(exception).collect()
}

/// Reads a key whose values are the variants of an enum.
fn variants<T>(table: Table, key: &str) -> Result<Vec<T>, Problem>
where
    T: VariantArray + Copy + Into<&'static str>,
{
    let choices: Vec<(&str, T)> = T::VARIANTS.iter().map(|&it| (it.into(), it)).collect();
    let items = table.nonempty_items(key)?;
    items.iter().map(|item| item.choice(&choices)).collect()
}

/// For response rules and steps, where an unknown method is an error and not a warning.
pub(super) fn read_strictly(
    node: &Node,
    table: Table,
    source: &Source,
    scope: &Arc<HostScope>,
) -> Result<RequestMatcher, Problem> {
    let matcher = read(table, scope, Case::Folded)?;
    match method_warnings(table, source)?.concat() {
        warnings if warnings.is_empty() => Ok(matcher),
        warnings => Err(node.problem(warnings, "correct it, or it would never match")),
    }
}

/// One warning for each method that is well formed but unknown, and so probably a typo.
pub(super) fn method_warnings(table: Table, source: &Source) -> Result<Vec<String>, Problem> {
    let known = || COMMON_METHODS.into_iter().chain(OTHER_METHODS);
    let mut warnings = Vec::new();
    for item in table.items("methods") {
        let method = item.pattern(method)?;
        if method == "*" || known().any(|known| known == method) {
            continue;
        }
        let distance = |known: &&str| strsim::damerau_levenshtein(known, &method);
        let hint = match known().min_by_key(distance) {
            Some(nearest) if distance(&nearest) <= 2 => format!("did you mean `{nearest}`?"),
            _ => suggest(&method, &COMMON_METHODS),
        };
        let place = format!("{}:{}", source.name(), item.line);
        let place = printable(&place);
        warnings.push(format!("{place}: unknown method `{method}`; {hint}"));
    }
    Ok(warnings)
}

fn method(text: &str) -> Result<String, BadPattern> {
    let method = text.trim().to_ascii_uppercase();
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    if method == "*" || (1..=32).contains(&method.len()) && method.bytes().all(is_word) {
        return Ok(method);
    }
    let hint = "list each method apart, as in [\"GET\", \"HEAD\"]";
    Err(BadPattern::new("not a method", hint))
}

/// Reads a `query`, `headers` or `fields` table.
fn conditions(table: &Node) -> Result<Vec<Condition>, Problem> {
    let entries = table.entries()?;
    if entries.is_empty() {
        let cause = format!("`{}` is an empty table", table.key);
        return Err(table.problem(cause, "name a key, or leave it out to match everything"));
    }
    let condition = |node: &Node| {
        let key = match &*table.key {
            "headers" => FieldKey::parse(&node.key.to_ascii_lowercase()),
            _ => FieldKey::parse(&node.key),
        };
        let key = key.map_err(|bad| {
            let cause = format!("`{}` in `{}`: {}", node.key, table.key, bad.cause);
            node.problem(cause, bad.hint)
        })?;
        test(node).map(|test| Condition { key, test })
    };
    entries.iter().map(condition).collect()
}

fn test(node: &Node) -> Result<Test, Problem> {
    match &node.value {
        Value::Table(entries) => match &entries[..] {
            [only] if &*only.key == "present" && only.flag()? => Ok(Test::Present),
            [only] if &*only.key == "present" => Ok(Test::Absent),
            [only] if &*only.key == "not" => globs(only).map(Test::NoneOf),
            _ => Err(node.problem(
                format!("the table under `{}` must hold just `present` or `not`", node.key),
                "write `{ present = true }` or `{ not = [\"draft\"] }`; a nested key goes in quotes, as \"post.status\"",
            )),
        },
        _ => globs(node).map(Test::AnyOf),
    }
}

fn globs(node: &Node) -> Result<Vec<Glob>, Problem> {
    let glob = |item: &Node| match item.value {
        Value::Bool(flag) => {
            Glob::parse(&flag.to_string()).map_err(|bad| item.problem(bad.cause, bad.hint))
        }
        _ => item.pattern(Glob::parse),
    };
    node.nonempty_items()?.iter().map(glob).collect()
}
