//! Which records a request is for, and what the site called them.
//!
//! A name counts only if the page ties it to an id in the request. No name is better than a wrong one.

use std::collections::HashSet;

use super::address::{
    Address, is_id, is_number, is_route, is_unique_id, is_verb, is_view, record_path,
};
use super::control::{Control, Fit};
use super::form::{self, Inputs};
use super::links::is_signed_in_name;
use super::page::Source;
use super::sent::{Sent, SentField, is_selection};
use super::text::{agreed, has_letter, is_same_noun, last_word, mentions, tidy, words};
use super::{Vocabulary, context, records, rows};
use crate::model::FieldKind;
use crate::redact;

/// How many of a bulk action's records are looked up.
const MAX_NAMES: usize = 10;
/// The last words of fields whose text is the record itself, best first.
const NAMING_FIELDS: &[&str] = &[
    "target", "username", "user", "table", "filename", "file", "slug", "name", "title", "page",
];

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

#[derive(Default)]
pub(super) struct Target {
    pub names: Vec<String>,
    pub count: usize,
    /// The keys of the fields that identify it, which are not changes.
    pub keys: HashSet<String>,
    /// Set if it is one record.
    pub reference: Option<Reference>,
}

pub(super) struct Search<'a> {
    pub sources: &'a [Source<'a>],
    pub sent: &'a Sent<'a>,
    /// Set if one control is known to have made the request.
    pub control: Option<&'a Control<'a>>,
    pub headings: &'a [String],
    pub words: &'a Vocabulary,
}

/// With "select all that match", the ticked rows are only the first page of many.
fn selects_all(field: &SentField) -> bool {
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
    pub fn target(&self) -> Target {
        let in_path = self.in_path();
        let mut references = self.in_fields(in_path.as_ref());
        let keys = references.iter().filter_map(|it| it.field.clone());
        let mut target = Target {
            keys: keys.collect(),
            ..Target::default()
        };
        if self.sent.fields.list.iter().any(selects_all) {
            return target;
        }
        if references.is_empty() {
            references.extend(in_path);
        }
        let is_single = references.len() <= 1;
        let named = references.iter().take(MAX_NAMES);
        target.names = named.filter_map(|it| self.name(it, is_single)).collect();
        // An id that has no name must not borrow one from elsewhere on the page.
        if target.names.is_empty() && !references.iter().any(|it| is_id(&it.id)) && is_single {
            target.names.extend(self.name_without_id());
        }
        // A form that has both a name and a bare id is for a part of what it names, such as a revision.
        if let [only] = &mut references[..]
            && target.names.is_empty()
            && is_number(&only.id)
            && let Some(field) = &only.field
            && let Some(name) = self.name_without_id()
        {
            only.below = Some(format!("{field} {}", only.id));
            target.names.push(name);
        }
        target.count = references.len().max(target.names.len());
        target.reference = references.pop().filter(|_| is_single);
        target
    }

    /// The last id or slug in the path.
    fn in_path(&self) -> Option<Reference> {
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
    fn in_fields(&self, in_path: Option<&Reference>) -> Vec<Reference> {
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
            let is_bare = |it: &super::dom::Element| {
                // For screen readers, a row's box is labelled "Select NAME".
                let label = it.label().and_then(|label| label.text());
                let is_for_row = label.is_none_or(|text| text.starts_with("Select "));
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

    fn name(&self, reference: &Reference, is_single: bool) -> Option<String> {
        let in_form = self.name_in_form(reference);
        // The control's own page comes first, since another list may reuse the id.
        let sources = self
            .control
            .map(|it| it.source)
            .into_iter()
            .chain(self.sources);
        in_form
            .or_else(|| {
                self.row_of_button(Some(&reference.id), false)
                    .filter(|_| is_single)
            })
            .or_else(|| {
                sources
                    .into_iter()
                    .find_map(|it| self.name_on(it, reference))
            })
            .or_else(|| {
                let is_own_page = self
                    .control?
                    .source
                    .address
                    .segments
                    .contains(&reference.id);
                let is_candidate = is_single && !is_own_page && is_id(&reference.id);
                self.row_of_button(Some(&reference.id), is_candidate)
            })
            .or_else(|| name_on_edit_page(self.control?.source, reference))
    }

    /// From the ticked row, or from the name field of the form that edits the record.
    fn name_in_form(&self, reference: &Reference) -> Option<String> {
        let control = self.control?;
        if let Some(input) = reference
            .field
            .as_ref()
            .and_then(|it| control.inputs.get(it))
        {
            let ticked = input.choice(&reference.id).or(input.switch());
            let was_served = ticked.is_some() || input.values.contains(&reference.id);
            if was_served && has_letter(&reference.id) && !is_id(&reference.id) {
                return tidy(&reference.id).filter(|_| !self.is_secret(&input.key));
            }
            if let Some(ticked) = ticked {
                return rows::row_name(ticked, Some(&reference.id), self.words);
            }
        }
        let last = self.sent.segments.last()?;
        let edits_it = reference.field.is_some() || *last == reference.id || is_view(last);
        if reference.below.is_some() || !edits_it || !control.source.page.is_get {
            return None;
        }
        name_field(&control.inputs, control.source, reference)
    }

    /// `may_be_alone` lets a list of one row count.
    fn row_of_button(&self, id: Option<&str>, may_be_alone: bool) -> Option<String> {
        let control = self.control.filter(|it| it.fit == Fit::Exact)?;
        let button = *control.buttons.first()?;
        let is_in_row = may_be_alone || rows::is_row_action(button);
        let is_small = control.visible_inputs().count() <= 2;
        (is_in_row && is_small).then(|| rows::row_name(button, id, self.words))?
    }

    fn name_on(&self, source: &Source, reference: &Reference) -> Option<String> {
        let found = records::find(source, reference);
        if !found.is_empty() {
            return agreed(found.into_iter().map(records::name))?;
        }
        let segments = &source.address.segments;
        let is_own_page = source.page.is_get && segments.last() == Some(&reference.id);
        let is_plain_view = is_own_page && !segments.iter().any(|it| is_view(it));
        if is_plain_view && reference.is_at(&record_path(segments)) {
            let document = source.document()?;
            if is_id(&reference.id) {
                return context::subject(document);
            }
            // A segment that the page does not repeat may be a route, not a record.
            let mut names = context::subject(document)
                .into_iter()
                .chain(context::title_parts(document));
            return names.find(|name| mentions(name, &reference.id));
        }
        let may_link = source.may_mention(&reference.id);
        may_link.then(|| rows::linked_name(source, reference, self.sent, self.words))?
    }

    /// For a request that names its record in words.
    fn name_without_id(&self) -> Option<String> {
        let control = self.control?;
        if control
            .buttons
            .first()
            .is_some_and(|it| rows::is_row_action(*it))
        {
            return self.row_of_button(None, false);
        }
        let title = control.element().document().title();
        let prominent: Vec<&String> = self.headings.iter().chain(&title).collect();
        let is_prominent = |name: &str| prominent.iter().any(|text| mentions(text, name));
        let named = control.inputs.list.iter().filter_map(|input| {
            let word = last_word(&input.key);
            let rank = NAMING_FIELDS.iter().position(|it| *it == word)?;
            let value = input.values.first().filter(|it| has_letter(it))?;
            if is_signed_in_name(control.source, input) {
                return None;
            }
            let is_kept = self.sent.fields.has(&input.key, value) && !self.is_secret(&input.key);
            let is_plain = matches!(&*word, "target" | "username") && !value.contains('/');
            // A hidden `user` may be whoever is signed in, unless the form speaks of them.
            let is_in_text = || {
                control
                    .element()
                    .text()
                    .is_some_and(|it| mentions(&it, value))
            };
            let is_shown = is_plain || is_prominent(value) || word == "user" && is_in_text();
            (is_kept && is_shown).then_some((rank, tidy(value)?))
        });
        let pair = self.owner_and_name(control, is_prominent);
        pair.or_else(|| named.min().map(|(_, name)| name))
    }

    /// `owner/name` in the path, if the page writes it so or has the name as a part of its title.
    fn owner_and_name(
        &self,
        control: &Control,
        is_prominent: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let segments = &self.sent.segments;
        let around = control.element().parent().and_then(|it| it.text());
        let around = around.unwrap_or_default();
        let title = context::title_parts(control.element().document());
        let captions = control.captions(self.sent, self.words).join(" ");
        (1..segments.len()).rev().take(3).find_map(|at| {
            let pair = segments[at - 1..=at].join("/");
            let is_quoted = mentions(&around, &pair) && !around.contains(&format!("/{pair}"));
            let is_titled = title.contains(&segments[at]) && !is_route(&segments[at - 1]);
            if !(is_prominent(&pair) || is_quoted || is_titled) {
                return None;
            }
            let rest = segments[at + 1..].iter();
            let mut nouns = rest.filter(|it| !is_verb(it, self.words) && !is_route(it));
            match (nouns.next(), nouns.next()) {
                // What comes after it may be a record of its own, such as a branch.
                (_, Some(_)) => None,
                (Some(noun), _) if !mentions(&captions, noun.trim_end_matches('s')) => {
                    Some(format!("{pair} › {}", redact::path(noun)))
                }
                _ => Some(pair),
            }
        })
    }

    fn is_secret(&self, key: &str) -> bool {
        let operation = self.sent.operation;
        let field = self.sent.fields.get(key).map(|field| field.parts[0]);
        field.is_some_and(|field| {
            redact::field_value(field, operation.body.fields(), &operation.query) != field.value
        })
    }
}

/// For a button, such as "Delete", that stands beside the form which edits the record.
fn name_on_edit_page(source: &Source, reference: &Reference) -> Option<String> {
    let segments = &source.address.segments;
    if !source.page.is_get || !reference.is_at(&record_path(segments)) {
        return None;
    }
    let forms = form::forms(source.document()?);
    forms.into_iter().find_map(|(form, members)| {
        let action = source.resolve(form.attribute("action").unwrap_or(""))?;
        if !reference.is_at(&record_path(&Address::of(&action).segments)) {
            return None;
        }
        let mut inputs = Inputs::default();
        members.into_iter().for_each(|it| inputs.add_element(it));
        name_field(&inputs, source, reference)
    })
}

/// The served value of the field that names a record, in the form that edits it.
fn name_field(inputs: &Inputs, source: &Source, reference: &Reference) -> Option<String> {
    let named = inputs.list.iter().filter_map(|input| {
        let mut parts = input.key.rsplit('.');
        let leaf = parts.next()?;
        let is_own = parts.all(|parent| is_same_noun(parent, &reference.kind));
        let value = input.values.first()?;
        let is_echo = source.address.query.iter().any(|(_, it)| it == value);
        (is_own && !is_echo && input.kind == FieldKind::Text).then_some((leaf, value.as_str()))
    });
    records::best_name(named)
}
