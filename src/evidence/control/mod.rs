//! The form, button or link that makes a request.

mod endpoints;
mod search;

use std::collections::HashSet;

pub(super) use endpoints::{endpoints, is_url};
pub(super) use search::best;

use super::Vocabulary;
use super::dom::Element;
use super::form::{Input, Inputs};
use super::page::Source;
use super::sent::{Sent, is_selector};
use crate::model::FieldKind;

/// A form, or an element that sends a request by itself, which fits the request.
pub(super) struct Control<'a> {
    pub source: &'a Source<'a>,
    pub form: Option<Element<'a>>,
    /// What may have been pressed. Empty if a script submitted the form.
    pub buttons: Vec<Element<'a>>,
    pub inputs: Inputs<'a>,
    pub fit: Fit,
    score: isize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// It has the fields, but the request chooses an action that it does not.
    OtherAction,
    /// The request adds a key such as `action`, or a second value for one, which the site may ignore.
    ExtraSelector,
    /// It does the same to another record, so nothing around it describes this request.
    OtherRecord,
    /// A hidden value was changed, as scripts do.
    Altered,
    Exact,
}

impl<'a> Control<'a> {
    /// The element that stands for it on the page.
    pub fn element(&self) -> Element<'a> {
        self.form.unwrap_or_else(|| self.buttons[0])
    }

    pub fn visible_inputs(&self) -> impl Iterator<Item = &Input<'a>> {
        self.inputs.list.iter().filter(|input| input.is_visible())
    }

    /// The option that was chosen in a list of actions, with that list's key.
    pub fn selected_action(&self, sent: &Sent, words: &Vocabulary) -> Option<(&str, String)> {
        let lists = self.visible_inputs();
        let mut lists =
            lists.filter(|it| it.kind == FieldKind::Choice && is_selector(&it.key, words));
        lists.find_map(|list| {
            let value = *sent.fields.values(&list.key).first()?;
            // The first entry is often a prompt, such as "Bulk actions".
            let is_prompt = matches!(value, "" | "-1" | "0");
            Some((&*list.key, list.choice_text(value).filter(|_| !is_prompt)?))
        })
    }

    /// The distinct texts of what may have been pressed or chosen.
    pub fn captions(&self, sent: &Sent, words: &Vocabulary) -> Vec<String> {
        if self.fit == Fit::OtherAction {
            return Vec::new();
        }
        let mut captions: Vec<String> = self.buttons.iter().filter_map(|it| it.caption()).collect();
        let mut seen = HashSet::new();
        captions.retain(|caption| seen.insert(caption.clone()));
        if self.fit == Fit::ExtraSelector {
            // A harmless caption may be false of this request, and a dangerous one may be true.
            captions.retain(|caption| (words.is_dangerous)(caption));
            return captions;
        }
        if let Some((_, action)) = self.selected_action(sent, words) {
            captions.retain(|caption| (words.is_dangerous)(caption));
            return vec![
                captions
                    .into_iter()
                    .fold(action, |all, it| format!("{it}, {all}")),
            ];
        }
        captions
    }
}
