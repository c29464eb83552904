//! Records in JSON answers.

use serde_json::Value;

use super::address::{is_id, is_unique_id, record_path};
use super::page::Source;
use super::references::Reference;
use super::text::{has_letter, is_same_noun, tidy};

/// Keys that wrap records without saying what kind they are.
const ENVELOPES: &[&str] = &[
    "data", "result", "results", "rows", "items", "item", "records", "record", "list", "value",
    "content", "objects", "entries", "edges", "node", "nodes", "hits", "response",
];
const ID_KEYS: &[&str] = &[
    "id", "Id", "ID", "_id", "pk", "uuid", "uid", "iid", "number", "slug", "key",
];
/// The keys that name a record, best first, in lower case and without `_`.
const NAME_KEYS: &[&str] = &[
    "username",
    "login",
    "fullname",
    "displayname",
    "name",
    "firstname",
    "lastname",
    "title",
    "subject",
    "label",
    "summary",
    "readable",
    "filename",
    "nickname",
    "slug",
    "email",
];
const MAX_MATCHES: usize = 8;

/// The name of a record that has these keys and values.
pub(super) fn best_name<'a>(members: impl Iterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let mut named: Vec<(usize, &str)> = members
        .filter(|(_, value)| has_letter(value))
        .filter_map(|(key, value)| {
            let key = key.to_ascii_lowercase().replace(['_', '-'], "");
            Some((NAME_KEYS.iter().position(|name| *name == key)?, value))
        })
        .collect();
    named.sort_unstable();
    match named[..] {
        [(_, first), (rank, last), ..]
            if NAME_KEYS[rank] == "lastname" && NAME_KEYS[named[0].0] == "firstname" =>
        {
            tidy(&format!("{first} {last}"))
        }
        _ => tidy(named.first()?.1),
    }
}

pub(super) fn name(record: &Value) -> Option<String> {
    let members = record.as_object()?.iter();
    let texts = members.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    best_name(texts).or_else(|| {
        ["attributes", "fields"]
            .iter()
            .find_map(|it| name(record.get(it)?))
    })
}

/// The object that an answer is about, out of any envelope.
pub(super) fn unwrapped<'a>(json: &'a Value, kind: &str) -> Option<&'a Value> {
    let members = json.as_object()?;
    let has_id = ID_KEYS.iter().any(|key| members.contains_key(*key));
    let inner = members.iter().find(|(key, value)| {
        value.is_object() && (ENVELOPES.contains(&key.as_str()) || is_same_noun(key, kind))
    });
    match inner {
        Some((_, inner)) if !has_id => unwrapped(inner, kind),
        _ => Some(json),
    }
}

/// The objects in an answer that are the record. The id alone is not enough: user 3 is not order 3.
pub(super) fn find<'a>(source: &'a Source, reference: &Reference) -> Vec<&'a Value> {
    let path = record_path(&source.address.segments);
    let is_own = reference.is_at(&path);
    let Some(json) = (is_own || source.may_mention(&reference.id))
        .then(|| source.json())
        .flatten()
    else {
        return Vec::new();
    };
    if is_own {
        return unwrapped(json, &reference.kind).into_iter().collect();
    }
    let mut listed = path.clone();
    // A search answers for the collection that it is under.
    listed.pop_if(|last| matches!(*last, "search" | "list" | "query" | "all"));
    listed.push(&reference.id);
    // Ids may count from 1 under each parent, as the issues of a repository do.
    let parents = reference.path.iter().flatten().rev().skip(2);
    let parents: Vec<&String> = parents.collect();
    let is_scoped = parents.len() > 1 || parents.iter().any(|parent| is_id(parent));
    let mut search = Search {
        reference,
        in_scope: !is_scoped || parents.iter().all(|parent| path.contains(&parent.as_str())),
        found: Vec::new(),
    };
    search.visit(json, reference.is_at(&listed));
    search.found
}

struct Search<'a, 'b> {
    reference: &'b Reference,
    in_scope: bool,
    found: Vec<&'a Value>,
}

impl<'a> Search<'a, '_> {
    /// `is_kind` says whether the objects here are of the reference's kind.
    fn visit(&mut self, value: &'a Value, is_kind: bool) {
        let Reference { id, kind, .. } = self.reference;
        if let Value::Array(items) = value {
            return items.iter().for_each(|item| self.visit(item, is_kind));
        }
        let Some(members) = value.as_object().filter(|_| self.found.len() < MAX_MATCHES) else {
            return;
        };
        let is_the_id = |value: &Value| match value {
            Value::String(text) => text == id,
            Value::Number(number) => number.to_string() == *id,
            _ => false,
        };
        let mut ids = ID_KEYS
            .iter()
            .filter_map(|key| members.get(*key))
            .peekable();
        let is_record = ids.peek().is_some();
        let mut names = ["name", "username", "login"]
            .iter()
            .filter_map(|it| members.get(*it));
        if ids.any(is_the_id) || has_letter(id) && names.any(is_the_id) {
            let stated = members.get("__typename").and_then(Value::as_str);
            let is_kind = stated.map_or(is_kind, |it| self.in_scope && is_same_noun(it, kind));
            if is_kind || is_unique_id(id) {
                self.found.push(value);
            }
        }
        for (key, member) in members
            .iter()
            .filter(|(_, it)| it.is_object() || it.is_array())
        {
            let is_envelope = !is_record && ENVELOPES.contains(&key.as_str());
            let is_named = self.in_scope && is_same_noun(key, kind);
            self.visit(member, is_named || is_envelope && is_kind);
        }
    }
}
