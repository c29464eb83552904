//! Decides which of an operation's fields hold code, by their names, their values and the path.
//!
//! People write about SQL in comments and search for it, and no site runs that. So a field's name
//! sets how much its value must look like SQL to be read as SQL.

use std::collections::BTreeMap;
use std::sync::Arc;

use regex::regex;

use super::{script, sql};
use crate::inspect::fields::is_among;
use crate::model::{Body, Code, CodeKind, Field, MESSAGE_METHOD, Operation};

const RUNNING_ENDPOINTS: [&str; 8] = [
    "sql", "query", "exec", "execute", "eval", "run", "console", "shell",
];
const QUERY_KEYS: [&str; 8] = [
    "q",
    "query",
    "queries",
    "statement",
    "statements",
    "stmt",
    "command",
    "cmd",
];

/// What a field's name says about its value.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Such as `sql` or `sql_query`.
    Sql,
    /// Such as `query`, which may also be a search.
    Query,
    /// Such as `comment`.
    Prose,
    Other,
}

/// Whether to look any further. Most reads end here.
pub(super) fn may_hold_code(operation: &Operation) -> bool {
    let is_code_key = |field: &Field| mentions_sql(&field.key) || is_among(&field.key, &QUERY_KEYS);
    !is_plain_read(operation) || operation.query.iter().any(is_code_key)
}

/// One for each kind of code that the operation holds. `whole` is its body or message as text.
pub(super) fn find(
    operation: &Operation,
    whole: Option<&str>,
    reader: &mut sql::Reader,
) -> Vec<Arc<Code>> {
    if !may_hold_code(operation) {
        return Vec::new();
    }
    let is_run = is_among(endpoint(operation), &RUNNING_ENDPOINTS);
    let fields = candidates(operation, is_run);
    let mut places = BTreeMap::new();
    let mut statements = Vec::new();
    let mut add = |place: &str, found: &[sql::Statement], is_shadow: bool| {
        for statement in found {
            // A second reading of the bytes must not satisfy a passing rule.
            for &kind in statement
                .kinds
                .iter()
                .filter(|kind| !(is_shadow && kind.is_read()))
            {
                places.entry(kind).or_insert_with(|| place.to_owned());
            }
            statements.push(statement.clone());
        }
    };

    let mut has_sql = false;
    let mut script_place = None;
    // A file is put, and a statement is posted.
    if let Some(text) = whole.filter(|_| !matches!(&*operation.method, "PUT" | "PATCH")) {
        let is_declared = operation
            .content_type()
            .is_some_and(|it| it.essence_str().ends_with("sql"));
        let found = match is_declared {
            true => Some(reader.read(text)),
            false => read_if_sql(text, Role::Query, reader),
        };
        match found {
            Some(found) => add(whole_name(operation), &found, false),
            None if script::is_whole(text, is_run) => script_place = Some(whole_name(operation)),
            None => {}
        }
    }
    let mut others = Vec::new();
    for &(field, role) in &fields {
        match read_if_sql(&field.value, role, reader) {
            Some(found) => {
                has_sql = true;
                add(&field.name, &found, field.shadow);
            }
            None => others.push((field, role)),
        }
    }
    let is_run = is_run || script::asks_to_run(operation);
    for (field, role) in others {
        // Beside SQL, a query that is not recognised must not pass for the statement that is.
        if has_sql && role == Role::Query && !is_one_word(&field.value) {
            add(&field.name, &reader.read(&field.value), field.shadow);
        } else if !is_plain_read(operation) && script::is_in(field, is_run) {
            script_place.get_or_insert(&field.name);
        }
    }
    if script::is_terminal_input(operation) {
        script_place.get_or_insert(whole_name(operation));
    }
    if let Some(place) = script_place {
        places.insert(CodeKind::Script, place.to_owned());
    }

    // Such a request is decided as a whole, so its reads need no rule of their own.
    if places.keys().any(|kind| !kind.is_teachable()) {
        places.retain(|kind, _| !kind.is_read());
    }

    let text = sql::describe(statements);
    let code = |(kind, place)| {
        let text = match kind {
            CodeKind::Script => whole.and_then(script::framed_cell).unwrap_or_default(),
            _ => text.clone(),
        };
        Arc::new(Code { kind, place, text })
    };
    places.into_iter().map(code).collect()
}

/// The fields that a site might run. `is_run` says that the path is for running something.
fn candidates(operation: &Operation, is_run: bool) -> Vec<(&Field, Role)> {
    let in_xml = operation
        .opaque
        .iter()
        .flat_map(|opaque| &opaque.fields[..]);
    let is_read = is_plain_read(operation);
    let is_search = endpoint(operation).to_ascii_lowercase().contains("search")
        && !operation
            .query_and_body()
            .any(|field| mentions_sql(&field.key));
    let is_chat = operation.body_values("model").next().is_some();
    let is_candidate = |&(field, role): &(&Field, Role)| {
        // What a model was told earlier is quoted, not run.
        let top = field.key.split('.').next().unwrap_or_default();
        if is_chat && matches!(top, "messages" | "input") {
            return false;
        }
        match role {
            Role::Sql => true,
            _ if is_search => false,
            Role::Query => !is_read || is_run || field.key != "q",
            Role::Other => !is_read,
            Role::Prose => !is_read && is_run,
        }
    };
    let filled = (operation.query_and_body().chain(in_xml)).filter(|field| !field.value.is_empty());
    let with_roles = filled.map(|field| (field, role(&field.key)));
    with_roles.filter(is_candidate).collect()
}

fn role(key: &str) -> Role {
    let sql_key = regex!(
        r"(?i-u)sql[_.-]?(?:query|queries|text|string|statements?|stmt|code|command|script|file)?$"
    );
    let prose_key = regex!(
        r"(?i-u)(?:comment|body|contents?|message|description|title|subject|notes?|summary|text(?:box|area)?[0-9]*|markdown|html|prompt|raw|source|search|keywords?|term)$"
    );
    let last = key.rsplit('.').next().unwrap_or(key);
    if sql_key.is_match(key) {
        Role::Sql
    } else if is_among(last, &QUERY_KEYS) {
        Role::Query
    } else if prose_key.is_match(last) {
        Role::Prose
    } else {
        Role::Other
    }
}

/// The statements in a value, if it is SQL and not prose.
fn read_if_sql(value: &str, role: Role, reader: &mut sql::Reader) -> Option<Arc<[sql::Statement]>> {
    if role == Role::Sql {
        // A button or a switch may have such a name too, as in `SQL=Go`.
        let is_flag = is_one_word(value) && !sql::is_one_word_statement(value.trim());
        return (!is_flag).then(|| reader.read(value));
    }
    let opens = match role {
        Role::Query => value.split(';').any(sql::opens_statement) || sql::opens_statement(value),
        _ => sql::opens_statement(value),
    };
    if !opens {
        return None;
    }
    let is_shouted = regex!(r"^[\s(]*[A-Z]{4}").is_match(value);
    let has_syntax = value.contains([';', '*', '=', '`', '(']);
    let is_sentence = regex!(r"^[A-Z][a-z]+ [a-z]").is_match(value) && !has_syntax;
    if is_sentence && role != Role::Query {
        return None;
    }
    let found = reader.read(value);
    let parses = found.iter().all(|statement| statement.parses);
    (parses || is_shouted || has_syntax && role == Role::Query).then_some(found)
}

fn is_one_word(value: &str) -> bool {
    let value = value.trim();
    value.chars().all(char::is_alphanumeric) || matches!(value, "[]" | "{}")
}

fn is_plain_read(operation: &Operation) -> bool {
    matches!(&*operation.method, "GET" | "HEAD" | "OPTIONS")
        && matches!(operation.body, Body::Empty)
}

fn mentions_sql(key: &str) -> bool {
    key.as_bytes()
        .windows(3)
        .any(|it| it.eq_ignore_ascii_case(b"sql"))
}

/// The path's last segment, without a suffix such as `.php`.
fn endpoint(operation: &Operation) -> &str {
    let last = operation.path.trim_end_matches('/').rsplit('/').next();
    last.and_then(|last| last.split('.').next())
        .unwrap_or_default()
}

fn whole_name(operation: &Operation) -> &'static str {
    match operation.method == MESSAGE_METHOD {
        true => "the message",
        false => "the body",
    }
}
