//! `~{delete,reset pwd}` and `^{get,list}`: the words of a name, however it joins them.
//!
//! A glob cannot tell `delUser` from `delivery` once letter case is ignored.
//!
//! `update$` counts only at the end of a name, and `!and replace` rules out a name that has it.
//! Accents do not count. Chinese and Japanese have no spaces, so each character is a word.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use unicode_normalization::UnicodeNormalization;

use super::{BadPattern, fold};

#[derive(Clone, Debug)]
pub(crate) struct Words(Arc<List>);

#[derive(Debug)]
struct List {
    /// The entries as written, with commas between them.
    text: String,
    at_start: bool,
    /// The phrases by their first word. Most lists are never used, so this is built on first use.
    phrases: OnceLock<HashMap<String, Vec<Phrase>>>,
}

#[derive(Debug)]
struct Phrase {
    written: String,
    /// In the form that `spaced` returns.
    text: String,
    place: Place,
    excludes: bool,
}

/// Where in a name a phrase must stand.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub at_start: bool,
    pub at_end: bool,
}

impl Words {
    /// None if the pattern is of another kind.
    pub fn parse(pattern: &str) -> Option<Result<Self, BadPattern>> {
        let list = pattern.strip_prefix(['~', '^'])?;
        let list = list.strip_prefix('{')?.strip_suffix('}')?;
        Some(check(list).map(|()| Self::of(list.to_owned(), pattern.starts_with('^'))))
    }

    /// `text` has commas between its entries.
    pub fn of(text: String, at_start: bool) -> Self {
        Self(Arc::new(List {
            text,
            at_start,
            phrases: OnceLock::new(),
        }))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.find(name, Place::default()).is_some()
    }

    /// The longest word of each phrase that can make a name match.
    pub fn longest_words(&self) -> Vec<String> {
        let entries = self.0.text.split(',').map(read_entry);
        let longest = |(written, ..): (&str, bool, bool)| -> Option<String> {
            let spaced = spaced(written);
            spaced.split(' ').max_by_key(|it| it.len()).map(Into::into)
        };
        (entries.filter(|(_, excludes, _)| !excludes))
            .filter_map(longest)
            .collect()
    }

    /// The first phrase that `name` has in this place, as the list spells it.
    pub fn find(&self, name: &str, place: Place) -> Option<&str> {
        let phrases = self.0.phrases.get_or_init(|| self.0.index());
        let name = spaced(name);
        let mut found = None;
        let mut start = 0;
        for word in name.split(' ') {
            for phrase in phrases.get(word).into_iter().flatten() {
                if phrase.excludes && phrase.stands_at(&name, start, Place::default()) {
                    return None;
                }
                if found.is_none() && !phrase.excludes && phrase.stands_at(&name, start, place) {
                    found = Some(phrase.written.as_str());
                }
            }
            start += word.len() + 1;
        }
        found
    }
}

impl List {
    fn index(&self) -> HashMap<String, Vec<Phrase>> {
        let mut phrases = HashMap::<_, Vec<_>>::new();
        for entry in self.text.split(',') {
            let (written, excludes, at_end) = read_entry(entry);
            let text = spaced(written).into_owned();
            let Some(first) = text.split_whitespace().next() else {
                continue;
            };
            let at_start = self.at_start && !excludes;
            phrases.entry(first.to_owned()).or_default().push(Phrase {
                written: written.to_owned(),
                text,
                place: Place { at_start, at_end },
                excludes,
            });
        }
        phrases
    }
}

impl Phrase {
    fn stands_at(&self, spaced_name: &str, start: usize, asked: Place) -> bool {
        let Some(rest) = spaced_name[start..].strip_prefix(&self.text) else {
            return false;
        };
        let must_start = self.place.at_start || asked.at_start;
        let must_end = self.place.at_end || asked.at_end;
        (start == 0 || !must_start) && (rest.is_empty() || !must_end && rest.starts_with(' '))
    }
}

/// An entry's words, whether it has a `!`, and whether it has a `$`.
fn read_entry(entry: &str) -> (&str, bool, bool) {
    let entry = entry.trim();
    let after_mark = entry.strip_prefix('!');
    let entry = after_mark.unwrap_or(entry);
    let before_end = entry.strip_suffix('$');
    let words = before_end.unwrap_or(entry);
    (words, after_mark.is_some(), before_end.is_some())
}

fn check(list: &str) -> Result<(), BadPattern> {
    let mut wants_any = false;
    for (words, excludes, _) in list.split(',').map(read_entry) {
        wants_any |= !excludes;
        if !words.is_empty() && words.chars().all(|c| c.is_alphanumeric() || c == ' ') {
            continue;
        }
        if words.contains('@') {
            return Err(BadPattern::new(
                format!("`{words}` names a list, and the file has no `words`"),
                "define it in this file, as in `words.delete = [\"delete\", \"remove\"]`",
            ));
        }
        return Err(BadPattern::new(
            "a list of words holds only letters, digits and spaces",
            "write it as `~{delete,reset password}`",
        ));
    }
    if !wants_any {
        return Err(BadPattern::new(
            "a list of words needs one without `!`",
            "write it as `^{get,!and delete}`",
        ));
    }
    Ok(())
}

/// In lower case, with one space between words: `resetAPIKey2` is `reset api key 2`.
pub(crate) fn spaced(name: &str) -> Cow<'_, str> {
    // Most names are one plain word or number, which needs no respelling.
    let all = |kind: fn(&u8) -> bool| name.as_bytes().iter().all(kind);
    if all(u8::is_ascii_lowercase) || all(u8::is_ascii_digit) {
        return Cow::Borrowed(name);
    }
    let mut spaced = String::with_capacity(name.len() + 8);
    for run in without_accents(name).split(|c: char| !c.is_alphanumeric()) {
        let mut letters = run.chars().peekable();
        let mut last = None::<char>;
        while let Some(letter) = letters.next() {
            let before_lower = letters.peek().is_some_and(|next| next.is_lowercase());
            let starts_word = last.is_none_or(|last| {
                last.is_numeric() != letter.is_numeric()
                    || letter.is_uppercase() && (last.is_lowercase() || before_lower)
                    || is_unspaced(last)
                    || is_unspaced(letter)
            });
            if starts_word && !spaced.is_empty() {
                spaced.push(' ');
            }
            spaced.push(letter);
            last = Some(letter);
        }
    }
    Cow::Owned(fold(&spaced).into_owned())
}

/// Also gives full-width and half-width letters their usual form.
fn without_accents(name: &str) -> Cow<'_, str> {
    if name.is_ascii() {
        return Cow::Borrowed(name);
    }
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    Cow::Owned(name.nfkd().filter(|c| !is_accent(c)).nfc().collect())
}

/// Kana and Chinese characters.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_words_match_however_the_name_joins_them() {
        // A pattern, the names that it matches, and those that it does not.
        for (pattern, matching, others) in [
            ("~{del}", "del DEL delUser user_del", "delivery model"),
            ("~{del}", "a-del.php APIDel2", "userModel DELTA"),
            ("~{token,api key}", "resetAPIKey api_key X-Api-Key", "api"),
            ("^{get}", "getUser", "dropAndGet"),
            ("~{update$}", "list.update", "listUpdateHistory"),
            ("^{log out$}", "logOut", "logOutAndLogOut"),
            ("^{find,!and update}", "findUpdates", "findOneAndUpdate"),
            ("~{find,!find}", "", "find"),
            (
                "~{löschen}",
                "LÖSCHEN kontoLoschen lo\u{308}schen",
                "löscher",
            ),
            ("~{删除}", "批量删除用户 user删除 删-除", "删 除删"),
            ("~{パスワード}", "新しいパスワード ﾊﾟｽﾜｰﾄﾞ", "ハスワート"),
        ] {
            let words = Words::parse(pattern).unwrap().unwrap();
            for name in matching.split_whitespace() {
                assert!(words.matches(name), "{pattern} {name}");
            }
            for name in others.split_whitespace().chain([""]) {
                assert!(!words.matches(name), "{pattern} {name}");
            }
        }
    }

    #[test]
    fn a_glob_or_a_gap_among_words_is_refused() {
        for pattern in [
            "~{del*}", "~{a,,b}", "^{}", "~{!a}", "~{a,!}", "~{$}", "~{a$b}",
        ] {
            assert!(Words::parse(pattern).unwrap().is_err(), "{pattern}");
        }
    }
}
