//! Which records a request is for, by the ids and slugs in its path and its fields.

use std::collections::HashSet;

use super::address::{is_id, is_number, is_route, is_unique_id, is_verb, is_view, record_path};
use super::dom::Element;
use super::sent::{SentField, is_selection};
use super::target::Search;
use super::text::{is_same_noun, last_word, words};
use crate::model::FieldKind;
use crate::redact;

/// One record, as the request identifies it.
pub(super) struct Reference {
    pub id: String,
    /// The noun for its collection, such as `users`.
    pub kind: String,
    /// Its own path, if the request's path gives it.
    pub path: Option<Vec<String>>,
    /// The key of the field that has the id.
    pub field: Option<String>,
    /// What the request is for under it: `avatar` in `/users/3/avatar`.
    pub below: Option<String>,
}

impl Reference {
    /// Whether a URL with this record path is the record's own.
    pub fn is_at(&self, path: &[&str]) -> bool {
        match (&self.path, path) {
            (_, [.., id]) if *id == self.id && is_unique_id(id) => true,
            (Some(own), _) => own == path,
            (None, [.., kind, id]) => *id == self.id && is_same_noun(kind, &self.kind),
            (None, _) => false,
        }
    }
}

/// With "select all that match", the ticked rows are only the first page of many.
pub(super) fn selects_all(field: &SentField) -> bool {
    let name = words(&field.key).concat();
    let names = [
        "all",
        "selectall",
        "allselected",
        "selectacross",
        "selectallpages",
        "allmatching",
    ];
    names.contains(&&*name) && ["1", "true", "on", "yes"].iter().any(|it| field.has(it))
}

impl Search<'_> {
    /// The last id or slug in the path.
    pub fn in_path(&self) -> Option<Reference> {
        let segments = &self.sent.segments;
        let names_resource = matches!(self.sent.method(), "DELETE" | "PUT" | "PATCH");
        let mut nouns = record_path(segments);
        // In `DELETE /wiki/Archive`, the last segment is a name whatever it means.
        let is_name =
            |at: usize| names_resource && at + 1 == nouns.len() && at > 0 && !is_id(nouns[at - 1]);
        let is_kept = |at: usize| {
            let precedes_id = nouns.get(at + 1).is_some_and(|next| is_id(next));
            let is_collection = precedes_id && nouns[at].ends_with('s');
            is_name(at) || is_collection || !is_verb(nouns[at], self.words)
        };
        nouns = (0..nouns.len())
            .filter(|&at| is_kept(at))
            .map(|at| nouns[at])
            .collect();
        let is_slug = |at: usize| {
            let follows_plural =
                at > 0 && nouns[at - 1].ends_with('s') && nouns[at - 1] != "settings";
            let follows_id = at > 0 && is_id(nouns[at - 1]);
            !follows_id
                && !is_route(nouns[at])
                && (follows_plural || at > 0 && names_resource && at + 1 == nouns.len())
        };
        let last_two = || (0..nouns.len()).rev().take(2);
        let at = (last_two().find(|&at| is_id(nouns[at])))
            .or_else(|| last_two().find(|&at| is_slug(at)))?;
        let is_secret = !redact::path(&self.sent.operation.path).contains(nouns[at]);
        if is_secret && !is_id(nouns[at]) && self.sent.operation.path.contains(nouns[at]) {
            return None;
        }
        Some(Reference {
            id: nouns[at].to_owned(),
            kind: at.checked_sub(1).map_or("", |at| nouns[at]).to_owned(),
            path: Some(nouns[..=at].iter().map(|&noun| noun.to_owned()).collect()),
            field: None,
            below: nouns
                .get(at + 1)
                .map(|&noun| noun.to_owned())
                .or_else(|| self.other_id(nouns[at])),
        })
    }

    /// `POST /teams/3/remove` with `user_id=5` may remove the user and not the team.
    fn other_id(&self, id: &str) -> Option<String> {
        self.sent
            .segments
            .last()
            .filter(|last| *last != id && !is_view(last))?;
        self.sent.fields.list.iter().find_map(|field| {
            let input = self.control.and_then(|it| it.inputs.get(&field.key));
            let is_fixed = input.is_none_or(|input| !input.is_visible());
            let value = &field.parts[0].value;
            let is_other = last_word(&field.key) == "id" && is_number(value) && value != id;
            (is_fixed && is_other && !self.is_secret(&field.key))
                .then(|| format!("{} {value}", field.key))
        })
    }

    /// The noun that the request's name or path ends with.
    fn kind(&self) -> String {
        let name = self.sent.operation.name.as_deref().map(words);
        let path = record_path(&self.sent.segments).into_iter();
        let path = path.flat_map(|segment| words(segment.split('.').next().unwrap_or(segment)));
        let mut all: Vec<String> = name.unwrap_or_else(|| path.collect());
        let is_plural = |word: &str| word.ends_with('s');
        all.retain(|word| is_plural(word) || !is_verb(word, self.words));
        all.retain(|word| {
            !matches!(
                &**word,
                "bulk" | "batch" | "mass" | "many" | "action" | "actions"
            )
        });
        all.pop().unwrap_or_default()
    }

    /// The records that fields identify: `id=3`, `ids[]=3`, `user_id=3`, or ticked rows.
    pub fn in_fields(&self, in_path: Option<&Reference>) -> Vec<Reference> {
        // In `/projects/3/delete?ids=4`, nothing says that 4 is a project.
        let mut nouns = record_path(&self.sent.segments).into_iter();
        let is_under_id = nouns
            .rfind(|it| !is_verb(it, self.words))
            .is_some_and(is_id);
        let kind = if is_under_id {
            String::new()
        } else {
            self.kind()
        };
        let is_record_url = in_path.is_some_and(|it| is_id(&it.id) && it.below.is_none());
        let is_repeat = |field: &SentField| {
            in_path.is_some_and(|it| is_record_url && field.values() == [&*it.id])
        };
        let mut references: Vec<Reference> = Vec::new();
        let mut first_list = None;
        let mut seen = HashSet::new();
        for field in &self.sent.fields.list {
            // `ids[42]=1` has the id in its key, and `ids[0]=42` in its value.
            let indexed = field.key.rsplit_once('.').filter(|(_, it)| is_number(it));
            let list = indexed.map_or(&*field.key, |(list, _)| list);
            let Some(kind) = self.identified_kind(field, list, &kind) else {
                continue;
            };
            if is_repeat(field) || *first_list.get_or_insert(list) != list {
                continue;
            }
            for value in field.values() {
                let ids: Vec<&str> = match indexed {
                    Some((_, id)) if matches!(value, "1" | "on") && id != "0" => vec![id],
                    _ if value.split(',').all(is_id) => value.split(',').collect(),
                    _ => vec![value],
                };
                let ids = ids
                    .into_iter()
                    .filter(|id| !matches!(*id, "" | "0" | "null" | "[]"));
                references.extend(ids.filter(|id| seen.insert(*id)).map(|id| Reference {
                    id: id.to_owned(),
                    kind: kind.clone(),
                    path: None,
                    field: Some(field.key.clone()),
                    below: None,
                }));
            }
        }
        references
    }

    /// The kind of record that a field identifies. None for an attribute, such as `assignee_id`.
    fn identified_kind(&self, field: &SentField, list: &str, kind: &str) -> Option<String> {
        let input = self.control.and_then(|it| it.inputs.get(&field.key));
        let wrappers = ["variables.", "input.", "params.", "data.", "where."];
        let name = wrappers
            .iter()
            .fold(list, |name, it| name.strip_prefix(it).unwrap_or(name));
        let is_typed =
            input.is_some_and(|it| matches!(it.kind, FieldKind::Text | FieldKind::Choice));
        if name.contains('.') || field.is_token || is_typed && name != "id" {
            return None;
        }
        // The boxes on a record's own form, such as its tags, are its attributes.
        let last = self.sent.segments.last();
        let edits_record = self.sent.method() != "DELETE"
            && last.is_some_and(|it| is_id(it) || is_view(it))
            && self.sent.segments.iter().any(|it| is_id(it));
        if edits_record {
            return None;
        }
        let is_ticked_row = input.is_some_and(|input| {
            let is_list = input.name.ends_with("[]") || input.elements.len() > 1;
            let is_bare = |it: &Element| {
                // For screen readers, a row's box is labelled "Select NAME".
                let label = it.label().and_then(|label| label.text());
                let is_for_row = label.is_none_or(|text| (self.words.is_selecting)(&text));
                it.is_in(&["tr", "li"]) && !it.is_in(&["label"]) && is_for_row
            };
            is_list && input.has_type("checkbox") && input.elements.first().is_some_and(is_bare)
        });
        let mut parts = words(name);
        let is_id_name = parts
            .pop_if(|it| {
                matches!(
                    &**it,
                    "id" | "ids" | "pk" | "pks" | "uuid" | "uuids" | "uid"
                )
            })
            .is_some();
        match parts.pop() {
            Some(stem) if is_id_name && !is_selection(name) => {
                (is_ticked_row || is_same_noun(&stem, kind)).then_some(stem)
            }
            _ => (is_id_name || is_selection(name) || is_ticked_row).then(|| kind.to_owned()),
        }
    }
}
