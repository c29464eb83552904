//! Compares each field's value as sent with its value as served.

use std::collections::HashSet;

use super::Vocabulary;
use super::form::{Input, Inputs};
use super::links::is_signed_in_name;
use super::page::Source;
use super::sent::{Fields, Sent, is_same, is_token};
use super::text::{cut, last_word, shown, tidy};
use crate::model::{Change, Field, FieldKind, ServedField, ServedForm};
use crate::redact;

const MAX_CHANGES: usize = 40;
const MAX_UNCHANGED: usize = 400;
const MAX_CHOICES: usize = 20;
const MAX_LABEL_CHARS: usize = 80;
const MAX_VALUE_CHARS: usize = 200;

/// A form or a JSON record as it was served.
pub(super) struct Baseline<'a> {
    pub source: &'a Source<'a>,
    pub inputs: Inputs<'a>,
    /// A field that a form's request lacks was cleared, while JSON may send only what changes.
    pub is_form: bool,
    /// Its values are this record's. They may not be in a form for another record, or in one that
    /// answers a POST, which a site fills with what the client sent.
    pub is_trusted: bool,
}

#[derive(Default)]
pub(super) struct Comparison {
    pub changes: Vec<Change>,
    pub more_changes: usize,
    /// How many of the first changes are sensitive, or to a field that a person could see.
    pub notable: usize,
    pub unchanged: Vec<String>,
}

/// A change before it is worded and redacted.
struct Difference<'a> {
    name: &'a str,
    input: Option<&'a Input<'a>>,
    from: Option<Vec<&'a str>>,
    to: Vec<&'a str>,
    sensitive: bool,
}

impl<'a> Baseline<'a> {
    /// `later` has the writes to the same URL since it was served, newest first. The fields in
    /// `explained` choose the action or the records, and are changes only if they are sensitive.
    pub fn compare(
        &'a self,
        sent: &'a Sent,
        later: &'a [Fields],
        explained: &HashSet<String>,
        words: &Vocabulary,
    ) -> Comparison {
        let mut differences = Vec::new();
        let mut unchanged = Vec::new();
        for input in &self.inputs.list {
            let is_framework = input.kind == FieldKind::Hidden && is_token(&input.key);
            let is_address = is_signed_in_name(self.source, input)
                && sent.fields.values(&input.key) == input.values;
            let difference = match input.kind == FieldKind::Submit || is_framework || is_address {
                true => None,
                false => self.difference(input, sent, later, words),
            };
            match difference {
                Some(it) if it.sensitive || !explained.contains(&input.key) => differences.push(it),
                Some(_) => {}
                None if input.kind == FieldKind::Submit || explained.contains(&input.key) => {}
                None => {
                    unchanged.extend(sent.fields.get(&input.key).iter().flat_map(|it| &it.parts))
                }
            }
        }
        for field in &sent.fields.list {
            let to = field.values();
            let is_known = field.is_token || self.inputs.get(&field.key).is_some();
            let sensitive = !is_known && (words.is_sensitive)(field.name());
            let is_blank = to.iter().all(|value| self.is_blank(value));
            if !is_known && !is_blank && (sensitive || !explained.contains(&field.key)) {
                differences.push(Difference {
                    name: field.name(),
                    input: None,
                    from: None,
                    to,
                    sensitive,
                });
            }
        }
        differences.sort_by_key(|it| (!it.sensitive, !it.is_notable()));
        let listed = differences.iter().take(MAX_CHANGES);
        let unchanged = unchanged.into_iter().take(MAX_UNCHANGED);
        Comparison {
            notable: differences.iter().filter(|it| it.is_notable()).count(),
            changes: listed.map(|it| it.worded(sent, self.is_form)).collect(),
            more_changes: differences.len().saturating_sub(MAX_CHANGES),
            unchanged: unchanged.map(|it: &&Field| field_name(&it.name)).collect(),
        }
    }

    fn difference(
        &self,
        input: &'a Input<'a>,
        sent: &'a Sent,
        later: &'a [Fields],
        words: &Vocabulary,
    ) -> Option<Difference<'a>> {
        let to = sent.fields.values(&input.key);
        let may_be_absent = !self.is_form || input.kind == FieldKind::Hidden || input.is_disabled();
        if to.is_empty() && may_be_absent {
            return None;
        }
        let served: Vec<&str> = input.values.iter().map(String::as_str).collect();
        // An earlier write may or may not have taken effect, so a value must agree with both.
        let written = later.iter().find_map(|write| {
            let values = write.values(&input.key);
            let is_whole_form = self.is_form && write.meaningful * 2 > sent.fields.meaningful;
            (!values.is_empty() || is_whole_form).then_some(values)
        });
        let mut earlier = [served].into_iter().chain(written);
        let from = earlier.find(|from| !self.are_same(input, from, &to));
        let may_be_echo = self.may_be_echo(input);
        if from.is_none() && !may_be_echo {
            return None;
        }
        let sensitive = is_sensitive(
            input,
            &self.changed_choices(input, from.as_deref(), &to),
            words,
        );
        let is_untouched_blank =
            to.iter().all(|it| self.is_blank(it)) && input.has_type("password");
        (from.is_some() && self.is_trusted || sensitive && !is_untouched_blank).then(|| {
            Difference {
                name: &input.name,
                input: Some(input),
                from: from.filter(|_| !may_be_echo),
                to,
                sensitive,
            }
        })
    }

    /// The texts of the options and boxes that were chosen or given up, such as "Administrators".
    fn changed_choices(&self, input: &Input, from: Option<&[&str]>, to: &[&str]) -> Vec<String> {
        let from: HashSet<&str> = from.unwrap_or_default().iter().copied().collect();
        let to: HashSet<&str> = to.iter().copied().collect();
        let changed = from.symmetric_difference(&to).take(200);
        changed.filter_map(|it| input.choice_text(it)).collect()
    }

    /// Whether the client may have chosen the served value. Sites fill forms from the query too.
    fn may_be_echo(&self, input: &Input) -> bool {
        let leaf = |name: &str| last_word(name.trim_end_matches(['[', ']']));
        let mut query = self.source.address.query.iter().take(100);
        !self.is_trusted
            || query.any(|(name, value)| {
                // Short values and `true` are shared by chance.
                let is_distinctive =
                    value.len() >= 4 && !matches!(&**value, "true" | "false" | "null");
                leaf(name) == leaf(&input.name) || is_distinctive && input.values.contains(value)
            })
    }

    fn is_blank(&self, value: &str) -> bool {
        value.trim().is_empty() || !self.is_form && matches!(value, "null" | "[]" | "{}")
    }

    fn are_same(&self, input: &Input, from: &[&str], to: &[&str]) -> bool {
        let meaningful = |values: &[&'_ str]| {
            let values = values.iter().filter(|value| !self.is_blank(value));
            let mut values: Vec<String> = values.map(|&value| value.to_owned()).collect();
            // Order matters between a box and its hidden twin, since a server takes one of them.
            if input.switch().is_none() && input.kind != FieldKind::Choice {
                values.sort_unstable();
            }
            values.dedup();
            values
        };
        let is_same_number = |one: &str, other: &str| {
            let digits = |it: &str| match it.contains('.') && it.parse::<f64>().is_ok() {
                true => it.trim_end_matches('0').trim_end_matches('.').to_owned(),
                false => it.to_owned(),
            };
            !self.is_form && digits(one) == digits(other)
        };
        let from = meaningful(from);
        let to = meaningful(to);
        let mut pairs = from.iter().zip(&to);
        from.len() == to.len()
            && pairs.all(|(one, other)| is_same(one, other) || is_same_number(one, other))
    }

    pub fn served_form(&self, words: &Vocabulary) -> ServedForm {
        let field = |input: &Input| ServedField {
            name: input.name.clone(),
            label: input.label().map(|label| shown(&label, MAX_LABEL_CHARS)),
            kind: match input.kind {
                FieldKind::Submit => FieldKind::Submit,
                _ if input.is_disabled() => FieldKind::Optional,
                kind => kind,
            },
            sensitive: input.kind != FieldKind::Submit
                && !is_token(&input.key)
                && is_sensitive(input, &[], words),
        };
        ServedForm {
            fields: self.inputs.list.iter().map(field).collect(),
        }
    }
}

fn is_sensitive(input: &Input, choices: &[String], words: &Vocabulary) -> bool {
    let label = input.label();
    let legend = legend_of_box(input);
    let names = [&input.name].into_iter().chain(&label).chain(&legend);
    let mut texts = names.chain(choices);
    input.has_type("password")
        || input.has_type("email")
        || texts.any(|it| (words.is_sensitive)(it))
}

/// Under the legend "Permissions", a box that says only "Edit posts" is about rights.
fn legend_of_box(input: &Input) -> Option<String> {
    let group = input
        .switch()?
        .ancestors()
        .find(|it| it.is(&["fieldset"]))?;
    group.all(&["legend"]).next()?.text()
}

fn as_field(name: &str, value: &str) -> Field {
    Field {
        name: name.to_owned(),
        key: String::new(),
        value: value.to_owned(),
        shadow: false,
        in_form: true,
    }
}

/// As a card lists it, since a name can itself be a token.
fn field_name(name: &str) -> String {
    let (mut fields, _) = redact::fields(&[as_field(name, "")], 1, 0);
    fields.pop().map(|field| field.name).unwrap_or_default()
}

impl Difference<'_> {
    /// A field that a browser always sends can only have been left out by a script.
    fn is_notable(&self) -> bool {
        let is_left_out = |input: &Input| self.to.is_empty() && input.is_always_sent();
        self.sensitive || (self.input).is_some_and(|it| it.is_visible() && !is_left_out(it))
    }

    fn worded(&self, sent: &Sent, is_form: bool) -> Change {
        let label = self.input.and_then(Input::label);
        let is_secret = self.is_secret(label.as_deref(), sent);
        let word = |values: &[&str]| self.value(values, is_secret, is_form);
        let mut from = self.from.as_deref().map(word);
        let mut to = word(&self.to);
        // Two long texts are shown from where they differ.
        if let Some(from) = &mut from {
            let same = from
                .chars()
                .zip(to.chars())
                .take_while(|(one, other)| one == other);
            if let Some(skipped) = same.count().checked_sub(MAX_VALUE_CHARS / 2) {
                *from = format!("…{}", from.chars().skip(skipped).collect::<String>());
                to = format!("…{}", to.chars().skip(skipped).collect::<String>());
            }
        }
        let finish = |text: String| cut(&tidy(&text).unwrap_or_default(), MAX_VALUE_CHARS);
        let field = field_name(self.name);
        let label = label.map(|label| shown(&label, MAX_LABEL_CHARS));
        Change {
            label: label.unwrap_or_else(|| cut(&tidy(&field).unwrap_or_default(), MAX_LABEL_CHARS)),
            field,
            from: from.map(finish),
            to: finish(to),
            sensitive: self.sensitive,
        }
    }

    fn value(&self, values: &[&str], is_secret: bool, is_form: bool) -> String {
        if let Some(switch) = self.input.and_then(Input::switch) {
            let on = switch.attribute("value").unwrap_or("on");
            let is_off = |value: &&str| matches!(*value, "" | "0" | "false" | "off" | "no");
            if values.iter().all(|value| *value == on || is_off(value)) {
                return if values.contains(&on) { "on" } else { "off" }.to_owned();
            }
        }
        let word = |value: &&str| match self.input.and_then(|it| it.choice_text(value)) {
            Some(text) => Some(redact::text(&text).into_owned()),
            None if value.is_empty() || !is_form && *value == "null" => None,
            None if is_secret && !matches!(*value, "true" | "false") => {
                Some(redact::MASK.to_owned())
            }
            None => Some(redact::text(value).into_owned()),
        };
        let words: Vec<String> = values.iter().take(MAX_CHOICES).filter_map(word).collect();
        match values.len() {
            0 if self.input.is_some_and(Input::is_always_sent) => "(not sent)".to_owned(),
            _ if words.is_empty() => "(empty)".to_owned(),
            ..=MAX_CHOICES => words.join(", "),
            count => format!("{count} values: {}, …", words.join(", ")),
        }
    }

    /// A secret is known by its field's name, its label or its type.
    fn is_secret(&self, label: Option<&str>, sent: &Sent) -> bool {
        let is_secret_label = label.is_some_and(|label| {
            redact::field_value(&as_field(label, "x"), &[], &[]) == redact::MASK
        });
        if is_secret_label || self.input.is_some_and(|input| input.has_type("password")) {
            return true;
        }
        let operation = sent.operation;
        let is_in_query = operation.query.iter().any(|field| field.name == self.name);
        let (among, beside) = match is_in_query {
            true => (&*operation.query, operation.body.fields()),
            false => (operation.body.fields(), &*operation.query),
        };
        // Redaction lets a blank value through whatever its name, and the old value may not be blank.
        let telling = self
            .to
            .iter()
            .find(|it| !matches!(**it, "" | "true" | "false" | "null" | "[]" | "{}"));
        let field = as_field(self.name, telling.unwrap_or(&"x"));
        redact::field_value(&field, among, beside) == redact::MASK
    }
}
