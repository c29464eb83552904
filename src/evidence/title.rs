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
    /// The target's id, if it is a short number.
    pub number: Option<&'a str>,
    /// What the request is for under the target, such as its avatar.
    pub below: Option<String>,
    /// The changes to fields that a person could see, or that are sensitive.
    pub changes: Vec<&'a Change>,
    pub words: &'a Vocabulary,
}

impl Title<'_> {
    /// None if the pages add nothing to the request itself.
    pub fn text(&self) -> Option<String> {
        let changes = self.changes();
        let request = &self.request;
        let subject = match (self.action(), self.target()) {
            (Some(action), target) => self.subject(action, target),
            (None, Some(target)) if self.below.is_some() => format!("{request} (under “{target}”)"),
            (None, Some(target)) if changes.is_some() => format!("{request} ({target})"),
            (None, Some(target)) => format!("{request}: {target}"),
            (None, None) if changes.is_some() => request.clone(),
            (None, None) => return None,
        };
        Some(match changes {
            Some(changes) => format!("{subject}: {changes}"),
            None => subject,
        })
    }

    fn subject(&self, action: &str, target: Option<String>) -> String {
        let is_control = self.evidence.control.as_deref() == Some(action);
        let action = cut(
            action.trim_end_matches([':', '.', '…', ' ']),
            MAX_PART_CHARS * 2,
        );
        let Some(target) = target else {
            let number = self.number.filter(|number| !mentions(&action, number));
            let place = self.place().filter(|_| is_control);
            return match (place, number) {
                (_, Some(_)) if place.is_none() || self.below.is_some() => {
                    format!("{action} ({})", self.request)
                }
                (Some(place), Some(number)) => {
                    format!("{action} #{number} (on “{}”)", cut(place, MAX_PART_CHARS))
                }
                (Some(place), None) => format!("{action} (on “{}”)", cut(place, MAX_PART_CHARS)),
                (None, _) if is_control => format!("{action} ({})", self.request),
                (None, _) => action,
            };
        };
        // "Delete: Apollo" would be false of a button that deletes Apollo's logo.
        let below = self
            .below
            .as_ref()
            .filter(|it| !mentions(&action, it.trim_end_matches('s')));
        let below = below.map(|it| format!(" › {it}")).unwrap_or_default();
        let Evidence {
            targets,
            target_count,
            ..
        } = self.evidence;
        if targets.len() == *target_count && targets.iter().all(|name| mentions(&action, name)) {
            format!("{action}{below}")
        } else if self.changes.is_empty() {
            format!("{}: {target}{below}", action.trim_end_matches('?'))
        } else {
            format!("{action} “{target}”{below}")
        }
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
        let is_bare_answer = control.is_some_and(|it| it.chars().count() <= "Yes".len());
        let is_warning = |text: &&String| {
            let is_grave = is_dangerous(text) || is_bare_answer && (self.words.is_sensitive)(text);
            is_answer && is_grave && !targets.iter().any(|it| mentions(it, text))
        };
        let is_dangerous_page = |text: &&String| {
            let is_name = targets
                .iter()
                .any(|it| mentions(text, it) || mentions(it, text));
            control.is_some() && !targets.is_empty() && !is_name && is_dangerous(text)
        };
        let heading = self.headings.first();
        let explained = (heading.filter(is_warning))
            .or(confirmation.as_ref().filter(is_warning))
            .or(self
                .headings
                .iter()
                .find(says_more)
                .filter(|_| !self.changes.is_empty()))
            .or(self.headings.last().filter(is_dangerous_page))
            .or(heading
                .filter(|it| targets.is_empty() && !self.changes.is_empty() && !is_dangerous(it)));
        explained.map(String::as_str).or(control)
    }

    /// Where the control stood, which is all that is known if nothing names the target.
    fn place(&self) -> Option<&str> {
        let control = self.evidence.control.as_deref().unwrap_or("");
        let heading = self.headings.iter().find(|it| !mentions(control, it));
        let title = self.evidence.page_title.as_deref();
        heading
            .map(String::as_str)
            .or(title.and_then(|title| title.split(" | ").next()))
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
