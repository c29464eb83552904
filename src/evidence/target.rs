//! What the site called the records that a request is for.
//!
//! A name counts only if the page ties it to an id in the request. No name is better than a wrong one.

use std::collections::HashSet;

use super::address::{Address, is_id, is_number, is_route, is_verb, is_view, record_path};
use super::control::{Control, Fit};
use super::form::{self, Inputs};
use super::links::is_signed_in_name;
use super::page::Source;
use super::references::{Reference, selects_all};
use super::sent::Sent;
use super::text::{agreed, has_letter, is_same_noun, last_word, mentions, tidy};
use super::{Vocabulary, context, records, rows};
use crate::model::FieldKind;
use crate::redact;

/// How many of a bulk action's records are looked up.
const MAX_NAMES: usize = 10;
/// The last words of fields whose text is the record itself, best first.
const NAMING_FIELDS: &[&str] = &[
    "target", "username", "user", "table", "filename", "file", "slug", "name", "title", "page",
];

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

    pub fn is_secret(&self, key: &str) -> bool {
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
