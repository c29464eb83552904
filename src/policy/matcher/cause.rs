//! What in a request made a rule match it, for the `{match}` of a summary.

use super::{Case, Condition, Glob, RequestMatcher, Test};
use crate::model::{Field, Operation};
use crate::policy::reading::{Readings, inner};
use crate::redact;

const MAX_CHARS: usize = 60;

impl RequestMatcher {
    /// Such as `the word "delete"`. It quotes only the rule's own words and redacted text.
    pub fn cause(&self, operation: &Operation) -> Option<String> {
        let in_values = || {
            let mut conditions = self.query.iter().chain(&self.fields);
            conditions.find_map(|condition| in_value(condition, operation))
        };
        let in_keys = || {
            let mut conditions = self.query.iter().chain(&self.fields);
            conditions.find_map(|condition| in_key(condition, operation))
        };
        let in_address = || self.in_name(operation).or_else(|| self.in_path(operation));
        in_values().or_else(in_address).or_else(in_keys)
    }

    fn in_name(&self, operation: &Operation) -> Option<String> {
        let name = operation.name.as_deref()?;
        let globs = self.operations.as_ref()?.globs().iter();
        let mut matching = globs.filter(|glob| glob.matches(name, Case::Folded));
        matching.find_map(|glob| glob.word_in(name)).map(the_word)
    }

    fn in_path(&self, operation: &Operation) -> Option<String> {
        let readings = Readings::of(operation).ok()?;
        readings.paths.iter().find_map(|reading| {
            let redacted = redact::path(&reading.text);
            let patterns = self.path_spellings();
            let mut matching = patterns.filter(|it| it.matches(inner(&reading.text), Case::Folded));
            matching.find_map(|it| it.word_in(&redacted)).map(the_word)
        })
    }
}

fn in_value(condition: &Condition, operation: &Operation) -> Option<String> {
    let Test::AnyOf(globs) = &condition.test else {
        return None;
    };
    let field = fields(operation).find(|field| {
        let matches = |glob: &Glob| glob.matches(field.value.trim(), Case::Folded);
        condition.key.loosely_is(&field.key) && globs.iter().any(matches)
    })?;
    let name = quoted(&field.name);
    let value = redact::field_value(field, operation.body.fields(), &operation.query);
    let word = globs.iter().find_map(|glob| glob.word_in(value.trim()));
    Some(match word {
        Some(word) => format!("{} in the field {name}", quoted(word)),
        None => format!("the field {name}"),
    })
}

fn in_key(condition: &Condition, operation: &Operation) -> Option<String> {
    let is_cause = |field: &&Field| match &condition.test {
        Test::Present => true,
        Test::NoneOf(globs) => !globs.iter().any(|it| it.matches(&field.value, Case::Exact)),
        Test::Absent | Test::AnyOf(_) => false,
    };
    let mut same_key = fields(operation).filter(|it| condition.key.loosely_covers(&it.key));
    let field = same_key.find(is_cause)?;
    Some(format!("the field {}", quoted(&field.name)))
}

/// A shadow field is never shown.
fn fields(operation: &Operation) -> impl Iterator<Item = &Field> {
    let patched = operation.patch.iter().flat_map(|patch| &patch.fields);
    let sent = operation.query.iter().chain(operation.body.fields());
    sent.chain(patched).filter(|field| !field.shadow)
}

fn the_word(word: &str) -> String {
    format!("the word {}", quoted(word))
}

fn quoted(text: &str) -> String {
    let short: String = redact::text(text).chars().take(MAX_CHARS).collect();
    format!("\"{short}\"")
}
