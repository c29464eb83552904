//! Words the one line that a person decides on.

use super::Vocabulary;
use super::text::{cut, has_letter, mentions};
use crate::model::{Change, Evidence};

const MAX_NAMES: usize = 3;
const MAX_CHANGES: usize = 2;
const MAX_PART_CHARS: usize = 80;
const MAX_VALUE_CHARS: usize = 40;

/// Everything here is already redacted.
pub(super) struct Title<'a> {
    pub evidence: &'a Evidence,
    /// The method and path, or the operation's name.
    pub request: String,
    /// Nearest first.
    pub headings: &'a [String],
    /// Set if the request is for something under the record with this id.
    pub parent_id: Option<String>,
    /// The changes to fields that a person could see, or that are sensitive.
    pub changes: Vec<&'a Change>,
    pub words: &'a Vocabulary,
}

impl Title<'_> {
    /// None if the pages add nothing to the request itself.
    pub fn text(&self) -> Option<String> {
        let target = self.target();
        let changes = self.changes();
        let Some(action) = self.action() else {
            let request = &self.request;
            return match (target, changes, &self.parent_id) {
                (None, None, _) => None,
                (Some(target), None, None) => Some(format!("{request}: {target}")),
                (None, Some(changes), _) => Some(format!("{request}: {changes}")),
                (Some(target), Some(changes), None) => {
                    Some(format!("{request} ({target}): {changes}"))
                }
                (Some(target), _, Some(id)) => Some(format!("{request} ({id} is “{target}”)")),
            };
        };
        let action = cut(
            action.trim_end_matches([':', '.', '…', ' ']),
            MAX_PART_CHARS * 2,
        );
        let is_named =
            |target: &String| self.evidence.target_count == 1 && mentions(&action, target);
        let subject = match &target {
            Some(target) if is_named(target) => action,
            Some(target) if changes.is_some() => format!("{action} “{target}”"),
            Some(target) => format!("{action}: {target}"),
            None => match self.place().filter(|place| !mentions(&action, place)) {
                Some(place) => format!("{action} (on “{}”)", cut(place, MAX_PART_CHARS)),
                None if changes.is_some() || self.evidence.control.as_ref() != Some(&action) => {
                    action
                }
                None => format!("{action} ({})", self.request),
            },
        };
        Some(changes.map_or(subject.clone(), |changes| format!("{subject}: {changes}")))
    }

    /// The control's text. For a mere "Save" or "Yes", what the page says that it does.
    fn action(&self) -> Option<&str> {
        let Evidence {
            control,
            confirmation,
            targets,
            ..
        } = self.evidence;
        let is_dangerous = self.words.is_dangerous;
        let control = control.as_deref();
        if control.is_some_and(|it| is_dangerous(it) || !(self.words.is_generic)(it)) {
            return control;
        }
        // A heading that is only the record's name could read as an action: "Delete old accounts".
        let says_more = |heading: &&String| match &targets[..] {
            [name] => {
                mentions(heading, name)
                    && has_letter(&heading.to_lowercase().replace(&name.to_lowercase(), ""))
            }
            _ => false,
        };
        let is_answer = control.is_some() && self.changes.is_empty();
        let is_warning = |text: &&String| {
            is_answer && is_dangerous(text) && !targets.iter().any(|it| mentions(it, text))
        };
        let heading = self.headings.first();
        let explained = (heading.filter(is_warning))
            .or(confirmation.as_ref().filter(is_warning))
            .or(self
                .headings
                .iter()
                .find(says_more)
                .filter(|_| !self.changes.is_empty()))
            .or(heading
                .filter(|it| targets.is_empty() && !self.changes.is_empty() && !is_dangerous(it)));
        explained.map(String::as_str).or(control)
    }

    /// Where the control stood, which is all that is known if nothing names the target.
    fn place(&self) -> Option<&String> {
        let control = self.evidence.control.as_deref().unwrap_or("");
        let heading = self.headings.iter().find(|it| !mentions(control, it));
        heading.or(self.evidence.page_title.as_ref())
    }

    fn target(&self) -> Option<String> {
        let Evidence {
            targets,
            target_count,
            ..
        } = self.evidence;
        let names = targets.iter().take(MAX_NAMES);
        let names: Vec<String> = names.map(|name| cut(name, MAX_PART_CHARS)).collect();
        let list = names.join(", ");
        match *target_count {
            0 | 1 => names.into_iter().next(),
            count if names.is_empty() => Some(format!("{count} items")),
            count if names.len() == count => Some(format!("{count} items ({list})")),
            count => Some(format!(
                "{count} items ({list} and {} more)",
                count - names.len()
            )),
        }
    }

    fn changes(&self) -> Option<String> {
        let sensitive = self.changes.iter().filter(|it| it.sensitive).count();
        let listed = match sensitive {
            0 => MAX_CHANGES,
            count => count.min(MAX_CHANGES + 1),
        };
        let worded = self.changes.iter().take(listed).map(|it| change(it));
        let list = worded.collect::<Vec<_>>().join(", ");
        match (self.changes.len() + self.evidence.more_changes).saturating_sub(listed) {
            _ if list.is_empty() => None,
            0 => Some(list),
            more => Some(format!("{list} and {more} more")),
        }
    }
}

fn change(change: &Change) -> String {
    let label = cut(&change.label, MAX_VALUE_CHARS);
    let to = cut(&change.to, MAX_VALUE_CHARS);
    match change.from.as_deref().map(|it| cut(it, MAX_VALUE_CHARS)) {
        Some(from) if from == to => format!("{label} changed"),
        Some(from) if from != "(empty)" => format!("{label} {from} → {to}"),
        _ => format!("{label} → {to}"),
    }
}
