//! Small operations on a page's words and on field names.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex::Regex;

pub(super) use crate::model::cut;
use crate::model::is_deceptive;
use crate::redact;

const MAX_BYTES: usize = 2000;

/// On one line, with no control or direction characters. None if nothing is left.
pub(super) fn tidy(text: &str) -> Option<String> {
    let text = &text[..text.floor_char_boundary(MAX_BYTES)];
    let words = text.split(|character: char| character.is_whitespace() || is_deceptive(character));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    (!words.is_empty()).then(|| words.join(" "))
}

/// Redacted first, since half of a secret is no longer recognised.
pub(super) fn shown(text: &str, longest: usize) -> String {
    cut(&redact::text(text), longest)
}

pub(super) fn has_letter(text: &str) -> bool {
    text.contains(char::is_alphabetic)
}

/// Whether `text` has `name` as whole words, in any case and with `_` or `-` for a space.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], " ");
    let text = plain(text);
    let name = plain(name);
    let continues_word = |character: char| character.is_ascii_alphanumeric();
    !name.is_empty()
        && text.match_indices(&name).any(|(at, _)| {
            !text[..at].ends_with(continues_word)
                && !text[at + name.len()..].starts_with(continues_word)
        })
}

/// The words of a name such as `wpEditToken`, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    let name = name[..name.floor_char_boundary(200)].to_snake_case();
    name.split('_').map(str::to_owned).collect()
}

pub(super) fn last_word(name: &str) -> String {
    words(name).pop().unwrap_or_default()
}

/// Whether two nouns differ at most in case and in an English plural.
pub(super) fn is_same_noun(one: &str, other: &str) -> bool {
    let stem = |noun: &str| {
        let noun = last_word(noun);
        noun.trim_end_matches(['s', 'e', 'i', 'y']).to_owned()
    };
    let one = stem(one);
    !one.is_empty() && one == stem(other)
}

/// The value that all have, if there are any and they agree.
pub(super) fn agreed<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = values.into_iter();
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

/// The quoted strings in a script, with their escapes undone.
pub(super) fn string_literals(script: &str) -> impl Iterator<Item = String> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#).expect("a valid pattern")
    });
    LITERAL.find_iter(script).map(|literal| {
        let mut characters = literal.as_str()[1..literal.len() - 1].chars();
        let mut text = String::new();
        while let Some(character) = characters.next() {
            if character != '\\' {
                text.push(character);
                continue;
            }
            text.extend(match characters.next() {
                Some('n' | 'r' | 't') => Some(' '),
                Some('u') => {
                    let digits: String = characters.by_ref().take(4).collect();
                    u32::from_str_radix(&digits, 16)
                        .ok()
                        .and_then(char::from_u32)
                }
                other => other,
            });
        }
        text
    })
}
