//! GraphQL: one operation for each top-level field, by its real name and whatever its alias.

use std::collections::{BTreeSet, HashMap, HashSet};

use aws_lc_rs::digest::{SHA256, digest};
use graphql_parser::query::{self as ast, Definition, OperationDefinition, Selection, Value};

use crate::inspect::fields::Fields;
use crate::inspect::limits::{self, Budget};
use crate::inspect::{Body, Field, Inspection, Operation, Uninspectable};

/// Plainly, in an upload's `operations` part, and in a WebSocket message.
const DOCUMENTS: [&str; 3] = ["query", "operations.query", "payload.query"];
const HASHES: [&str; 3] = [
    "extensions.persistedQuery.sha256Hash",
    "operations.extensions.persistedQuery.sha256Hash",
    "payload.extensions.persistedQuery.sha256Hash",
];
const IDS: [&str; 3] = ["documentId", "doc_id", "queryId"];

type Document<'a> = ast::Document<'a, &'a str>;

struct Root<'a, 'd> {
    kind: &'static str,
    name: Option<&'a str>,
    variables: &'d [ast::VariableDefinition<'a, &'a str>],
    selections: &'d [Selection<'a, &'a str>],
}

pub(super) fn is_key(key: &str) -> bool {
    [DOCUMENTS[0], HASHES[0]]
        .iter()
        .chain(&IDS)
        .any(|known| key.eq_ignore_ascii_case(known))
}

/// Elsewhere a `query` that does not parse is an ordinary field, such as a search.
fn is_endpoint(operation: &Operation) -> bool {
    let path = percent_encoding::percent_decode_str(&operation.path)
        .decode_utf8_lossy()
        .to_ascii_lowercase();
    path.trim_end_matches('/')
        .rsplit('/')
        .next()
        .is_some_and(|last| last.starts_with("graphql") || last == "gql")
}

pub(super) fn operations(call: &Operation, budget: &mut Budget) -> Inspection {
    if call.query.is_empty() && call.body_fields().is_empty() {
        return Ok(Vec::new());
    }

    let all = || call.query.iter().chain(call.body_fields());
    let documents = all().filter(|field| {
        DOCUMENTS
            .iter()
            .any(|key| field.key.eq_ignore_ascii_case(key))
    });
    let (mut operations, mut hashes, mut invalid) = (Vec::new(), Vec::new(), false);
    for field in documents.filter(|field| !matches!(field.value.as_str(), "" | "null")) {
        match parse(&field.value) {
            Some(document) => {
                hashes.push(hex::encode(digest(&SHA256, field.value.as_bytes())));
                operations.extend(of_document(call, &document, budget)?);
            }
            None => invalid |= !field.shadow,
        }
    }
    let at_endpoint = is_endpoint(call);
    let ids = IDS
        .iter()
        .chain(hashes.is_empty().then_some(&"id"))
        .filter(|_| at_endpoint && call.method != crate::inspect::MESSAGE_METHOD);
    // A hash that is not the document's own stands for some other document.
    let persisted: BTreeSet<_> = HASHES
        .iter()
        .chain(ids)
        .flat_map(|key| call.values(key))
        .filter(|id| *id != "null" && !hashes.iter().any(|hash| hash == id))
        .collect();
    for id in persisted {
        operations.push(call.named(format!("graphql:persisted:{id}"), budget)?);
    }
    if invalid && (at_endpoint || !operations.is_empty()) {
        operations.push(call.named("graphql:invalid".into(), budget)?);
    }
    Ok(operations)
}

fn parse(text: &str) -> Option<Document<'_>> {
    let document = (text.len() <= limits::MAX_GRAPHQL_BYTES && text.contains('{'))
        .then(|| ast::parse_query(text).ok())??;
    // Parsers differ on whether a lone carriage return ends a comment.
    let is_ambiguous = text.contains('#') && text.replace("\r\n", "").contains('\r');
    (!is_ambiguous && roots(&document).next().is_some()).then_some(document)
}

fn roots<'a, 'd>(document: &'d Document<'a>) -> impl Iterator<Item = Root<'a, 'd>> {
    document.definitions.iter().filter_map(|definition| {
        let Definition::Operation(operation) = definition else {
            return None;
        };
        let (kind, name, variables, set) = match operation {
            OperationDefinition::SelectionSet(set) => ("query", None, &[][..], set),
            OperationDefinition::Query(it) => (
                "query",
                it.name,
                &it.variable_definitions[..],
                &it.selection_set,
            ),
            OperationDefinition::Mutation(it) => (
                "mutation",
                it.name,
                &it.variable_definitions[..],
                &it.selection_set,
            ),
            OperationDefinition::Subscription(it) => (
                "subscription",
                it.name,
                &it.variable_definitions[..],
                &it.selection_set,
            ),
        };
        Some(Root {
            kind,
            name,
            variables,
            selections: &set.items,
        })
    })
}

fn of_document(call: &Operation, document: &Document<'_>, budget: &mut Budget) -> Inspection {
    let mut operations = Vec::new();
    for root in chosen(call, document) {
        let Some(fields) = top_fields(&root, document, budget)? else {
            operations.push(call.named("graphql:invalid".into(), budget)?);
            continue;
        };
        let mut seen = HashSet::new();
        for field in fields
            .into_iter()
            .filter(|field| root.kind == "mutation" || seen.insert(field.name))
        {
            let mut operation =
                call.named(format!("graphql:{}:{}", root.kind, field.name), budget)?;
            if root.kind == "mutation" && !matches!(call.body, Body::Unreadable(_)) {
                operation.body = Body::Fields(with_arguments(call, &root, field, budget)?);
            }
            operations.push(operation);
        }
    }
    Ok(operations)
}

/// The operation that `operationName` picks. Where servers could pick differently, all of them.
fn chosen<'a, 'd>(call: &Operation, document: &'d Document<'a>) -> Vec<Root<'a, 'd>> {
    let (own, other) = if call.body_fields().is_empty() {
        (&call.query[..], &[][..])
    } else {
        (call.body_fields(), &call.query[..])
    };
    let is_name = |field: &&Field| field.key.to_ascii_lowercase().ends_with("operationname");
    let named: Vec<_> = own.iter().filter(is_name).collect();
    let is_plain = |field: &Field, name: &str| field.name == name && !field.shadow;
    let picked = match named[..] {
        [only]
            if is_plain(only, "operationName")
                && own.iter().any(|field| is_plain(field, "query"))
                && !other
                    .iter()
                    .any(|field| is_name(&field) && field.value != only.value) =>
        {
            Some(only.value.as_str())
        }
        _ => None,
    };
    let picked = picked
        .filter(|name| *name != "null" && roots(document).any(|root| root.name == Some(name)));
    roots(document)
        .filter(|root| picked.is_none() || root.name == picked)
        .collect()
}

/// Through fragments, each visited once. None if one is missing.
fn top_fields<'a, 'd>(
    root: &Root<'a, 'd>,
    document: &'d Document<'a>,
    budget: &mut Budget,
) -> Result<Option<Vec<&'d ast::Field<'a, &'a str>>>, Uninspectable> {
    let mut fragments = HashMap::<_, Vec<_>>::new();
    for definition in &document.definitions {
        budget.spend_on_field(0)?;
        if let Definition::Fragment(fragment) = definition {
            fragments
                .entry(fragment.name)
                .or_default()
                .extend(&fragment.selection_set.items);
        }
    }
    let (mut fields, mut waiting): (Vec<_>, Vec<_>) =
        (Vec::new(), root.selections.iter().rev().collect());
    while let Some(selection) = waiting.pop() {
        budget.spend_on_field(0)?;
        match selection {
            Selection::Field(field) => fields.push(field),
            Selection::InlineFragment(inline) => {
                waiting.extend(inline.selection_set.items.iter().rev())
            }
            Selection::FragmentSpread(spread) => match fragments.get_mut(spread.fragment_name) {
                Some(selections) => waiting.extend(selections.drain(..).rev()),
                None => return Ok(None),
            },
        }
    }
    // `__typename` does nothing, and clients add it everywhere.
    if fields.iter().any(|field| field.name != "__typename") {
        fields.retain(|field| field.name != "__typename");
    }
    Ok(Some(fields).filter(|fields| !fields.is_empty()))
}

/// A mutation's arguments under their own names, whether inline or in variables, then the rest.
fn with_arguments<'a>(
    call: &Operation,
    root: &Root<'a, '_>,
    field: &ast::Field<'a, &'a str>,
    budget: &mut Budget,
) -> Result<std::sync::Arc<[Field]>, Uninspectable> {
    let mut fields = Fields::new(budget);
    let mut waiting: Vec<_> = field
        .arguments
        .iter()
        .rev()
        .map(|(name, value)| (name.to_string(), value))
        .collect();
    while let Some((name, value)) = waiting.pop() {
        match value {
            Value::Object(members) => waiting.extend(
                members
                    .iter()
                    .rev()
                    .map(|(key, value)| (format!("{name}.{key}"), value)),
            ),
            Value::List(items) => waiting.extend(
                items
                    .iter()
                    .enumerate()
                    .rev()
                    .map(|(at, value)| (format!("{name}[{at}]"), value)),
            ),
            Value::String(text) => fields.add_text(&name, text, false, 0)?,
            Value::Variable(variable) => {
                if !add_variable(call, variable, &name, &mut fields)? {
                    let defaults = root
                        .variables
                        .iter()
                        .filter(|defined| defined.name == *variable)
                        .filter_map(|defined| defined.default_value.as_ref());
                    waiting.extend(defaults.map(|value| (name.clone(), value)));
                }
            }
            other => fields.add(&name, &other.to_string(), false)?,
        }
        fields.spend(name.len())?;
    }
    for field in call.body_fields() {
        // The arguments above say the same, and the document's text may quote a secret.
        let is_said = DOCUMENTS.iter().any(|key| field.key == *key)
            || field.key.split('.').any(|part| part == "variables");
        fields.add(&field.name, &field.value, field.shadow || is_said)?;
    }
    Ok(fields.finish())
}

fn add_variable(
    call: &Operation,
    variable: &str,
    name: &str,
    fields: &mut Fields,
) -> Result<bool, Uninspectable> {
    let mut found = false;
    for field in call.query.iter().chain(call.body_fields()) {
        fields.glance()?;
        if let Some(rest) = below_variable(&field.name, variable) {
            fields.add(&format!("{name}{rest}"), &field.value, field.shadow)?;
            found |= field.name.starts_with("variables.") && !field.shadow;
        }
    }
    Ok(found)
}

/// What follows `variables.NAME`, which a form spells `variables[NAME]` and Go takes in any case.
fn below_variable<'a>(name: &'a str, variable: &str) -> Option<&'a str> {
    const KEY: &[u8] = b"variables";
    let start = (name.as_bytes().windows(KEY.len())).position(|it| it.eq_ignore_ascii_case(KEY))?;
    let rest = match name[start + KEY.len()..].split_at_checked(1)? {
        (".", rest) => rest.strip_prefix(variable)?,
        ("[", rest) => rest.strip_prefix(variable)?.strip_prefix(']')?,
        _ => return None,
    };
    (rest.is_empty() || rest.starts_with(['.', '['])).then_some(rest)
}
