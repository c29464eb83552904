//! Compares what a step says with what a request shows. Pure.
//!
//! Both are read with the gate's vocabulary into verbs, records such as "note 6", and other words.
//! Nothing here understands sentences, so a missing word means only that the gate cannot tell.

use std::collections::HashSet;

use super::shown::{
    Field, GENERAL, REMOVING, Record, Shown, Verbs, are_general, is_id, path_words, records_in,
    verb, verbs_in,
};
use crate::model::{StepOutline, Tier};
use crate::rules::meanings;

/// What a step says.
#[derive(Default)]
pub(super) struct Said {
    verbs: Verbs,
    records: Vec<Record>,
    /// The records of its `url`.
    page_records: Vec<Record>,
    words: HashSet<String>,
    /// The words after "to" or in quotes. Only these can be shown by text that someone typed.
    values: HashSet<String>,
    only_reads: bool,
}

impl Said {
    /// Reads the description, or else the id, and whatever of `action` and `target` is no selector.
    pub fn of(step: &StepOutline) -> Self {
        let mut said = Self {
            page_records: records_in(&path_words(step.url.as_deref().unwrap_or_default())),
            only_reads: step.risk == Tier::Read,
            ..Self::default()
        };
        said.add_text(step.description.as_deref().unwrap_or(&step.id));
        if step.description.is_none() {
            // The number in an id such as `save-2` only counts the steps.
            said.records.retain(|record| !record.nouns.is_empty());
        }
        for text in step.action.iter().chain(&step.target) {
            if !text.contains(['=', '#', '.', '[', '/']) {
                said.add_text(text);
            } else if said.is_empty() && !said.only_reads {
                // The verb in `css=#publish` is all that this step says.
                said.verbs = verbs_in(&meanings(text));
            }
        }
        said
    }

    fn add_text(&mut self, text: &str) {
        let mut text = meanings(&text.replace(['"', '“', '「'], " as "));
        text.retain(|word| word != "nothing" && word != "id");
        let mut is_value = false;
        let mut noun: Option<&String> = None;
        for (at, word) in text.iter().enumerate() {
            let previous = text[..at].last().map(String::as_str);
            if is_id(word) && previous != Some("as") {
                if previous != Some("step") {
                    self.records.push(Record {
                        nouns: Vec::from_iter(noun.cloned()),
                        id: word.clone(),
                    });
                }
                continue;
            }
            noun = None;
            match verb(word) {
                Some(verb) if !is_value || self.verbs.is_empty() => _ = self.verbs.insert(verb),
                _ if word == "as" => is_value = true,
                _ if word == "look" || word == "step" => {}
                _ if self.is_about_reading(word) => noun = Some(word),
                _ => {
                    noun = Some(word);
                    match is_value {
                        true => self.values.insert(word.clone()),
                        false => self.words.insert(word.clone()),
                    };
                }
            }
        }
    }

    fn is_about_reading(&self, word: &str) -> bool {
        self.only_reads && ["look", "list", "page", "form"].contains(&word)
    }

    pub fn is_empty(&self) -> bool {
        self.verbs.is_empty()
            && self.words.is_empty()
            && self.values.is_empty()
            && self.records.is_empty()
    }

    /// Whether it says more than that something is saved.
    pub fn is_specific(&self) -> bool {
        !self.words.is_empty() || !are_general(&self.verbs)
    }

    /// Whether the request is about another record, or removes what this step does not.
    pub fn conflicts_with(&self, request: &Shown) -> bool {
        let own = match self.records[..] {
            [] => &self.page_records,
            _ => &self.records,
        };
        let mut theirs = request.records.iter();
        let has_rival = theirs.any(|it| own.iter().any(|own| own.may_be_kind_of(it)));
        let is_own =
            |it: &Record| (own.iter()).any(|own| own.may_be_kind_of(it) && own.id == it.id);
        (has_rival && !request.records.iter().any(is_own))
            || (!self.verbs.is_empty() && !removes(&self.verbs) && removes(&request.verbs))
    }

    pub fn has_record_of(&self, request: &Shown) -> bool {
        self.records.iter().any(|own| request.has(own))
    }

    /// Whether the request does a part of this step, and nothing that the step does not say.
    pub fn includes(&self, request: &Shown) -> bool {
        let shares_a_record = self.records.is_empty() || self.has_record_of(request);
        let adds_a_verb = !self.verbs.is_empty() && !are_general(&(&request.verbs - &self.verbs));
        // `/notes/5/comments` is not note 5.
        let is_said = |word: &String| self.words.contains(word) || self.values.contains(word);
        let subject = request.endpoint.iter().rposition(is_said);
        let after_subject = subject.map_or(&[][..], |at| &request.endpoint[at + 1..]);
        let is_explained = |word: &String| match verb(word) {
            Some(verb) => verb == "save" || self.verbs.contains(verb),
            None => is_id(word) || self.is_about_reading(word),
        };
        // `DELETE /projects/2/users/5` may only take user 5 off the project.
        let mut parents = records_in(&request.endpoint).into_iter().rev().skip(1);
        let has_unsaid_parent = parents.any(|it| !it.nouns.iter().any(is_said));
        self.shares_a_verb(request)
            && !(removes(&self.verbs) && has_unsaid_parent)
            && shares_a_record
            && !adds_a_verb
            && removes(&self.verbs) == removes(&request.verbs)
            && after_subject.iter().all(is_explained)
    }

    fn shares_a_verb(&self, request: &Shown) -> bool {
        if !self.verbs.is_empty() {
            return self.verbs.iter().any(|verb| self.is_done_by(verb, request));
        }
        // The step's verb is one that the gate does not know, so the endpoint must have it.
        let is_there = |word| request.endpoint.contains(word) && !request.turned_off.contains(word);
        let ends_in_a_word = request.endpoint.last().is_some_and(|word| !is_id(word));
        self.only_reads
            || (!self.words.is_empty()
                && self.words.iter().all(is_there)
                && request.verbs.is_empty()
                && ends_in_a_word)
    }

    fn is_done_by(&self, verb: &str, request: &Shown) -> bool {
        // Any POST may be a save, so it must be to what the step names, or to a record.
        let is_to_the_point = !GENERAL.contains(&verb)
            || !self.words.is_disjoint(&request.names)
            || request.endpoint.last().is_some_and(|word| is_id(word));
        let is_implied = request.implied.contains(verb) && is_to_the_point;
        (request.verbs.contains(verb) || is_implied) && !request.turned_off.contains(verb)
    }

    /// Whether every verb, record and word of this step is in one of the requests.
    pub fn is_shown_by(&self, requests: &[&Shown]) -> bool {
        let any = |has: &dyn Fn(&Shown) -> bool| requests.iter().any(|request| has(request));
        // Nothing says which verb goes with which record.
        let is_ambiguous = self.verbs.len() > 1 && self.records.len() > 1;
        !is_ambiguous
            && (self.verbs.iter()).all(|verb| any(&|it| self.is_done_by(verb, it)))
            && (self.records.iter()).all(|record| any(&|it| it.has(record)))
            && (self.words.iter()).all(|word| any(&|it| self.has_word(word, it)))
            && (self.values.iter()).all(|word| self.has_value(word, requests))
    }

    /// A step may save a field, as in "change the title", or read by one, as in "search for cats".
    fn has_word(&self, word: &String, request: &Shown) -> bool {
        // A comment's form has an `email` too.
        let is_on_topic = !request.records.is_empty() || !self.words.is_disjoint(&request.names);
        let is_in = |field: &Field| match self.only_reads {
            true => field.name.contains(word) || field.value.contains(word),
            false => field.name.contains(word) && self.verbs.contains("save") && is_on_topic,
        };
        let names_a_record = self.records.iter().any(|it| it.nouns.contains(word));
        request.names.contains(word) || (!names_a_record && request.fields.iter().any(is_in))
    }

    /// The value must be the whole of a field's, and of the step's own field if it names one.
    fn has_value(&self, word: &String, requests: &[&Shown]) -> bool {
        let is_named = |field: &&Field| field.name.last().is_some_and(|it| self.words.contains(it));
        let is_said = |word: &String| self.values.contains(word) || word == "nothing";
        let has_it = |field: &Field| field.value.contains(word) && field.value.iter().all(is_said);
        let mut fields = requests.iter().flat_map(|request| &request.fields);
        let mut named = fields.clone().filter(is_named).peekable();
        let is_in_a_field = match named.peek() {
            Some(_) => named.any(has_it),
            None => fields.any(has_it),
        };
        is_in_a_field || (!is_id(word) && requests.iter().any(|it| it.names.contains(word)))
    }
}

fn removes(verbs: &Verbs) -> bool {
    REMOVING.iter().any(|verb| verbs.contains(verb))
}
