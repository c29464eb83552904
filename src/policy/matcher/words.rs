//! `~{delete,reset pwd}` and `^{get,list}`: the words of a name, however it joins them.
//!
//! A glob cannot tell `delUser` from `delivery` once letter case is ignored.

use super::{BadPattern, fold};

#[derive(Clone, Debug)]
pub(super) struct Words {
    only_first: bool,
    /// Each as `spaced` gives it.
    phrases: Vec<String>,
}

impl Words {
    /// None if the pattern is of another kind.
    pub fn parse(pattern: &str) -> Option<Result<Self, BadPattern>> {
        let list = pattern.strip_prefix(['~', '^'])?;
        let list = list.strip_prefix('{')?.strip_suffix('}')?;
        let is_phrase = |phrase: &str| {
            !phrase.trim().is_empty() && phrase.chars().all(|c| c.is_alphanumeric() || c == ' ')
        };
        Some(match list.split(',').all(is_phrase) {
            true => Ok(Self {
                only_first: pattern.starts_with('^'),
                phrases: list.split(',').map(spaced).collect(),
            }),
            false => Err(BadPattern::new(
                "a list of words holds only letters, digits and spaces",
                "write it as `~{delete,reset password}`",
            )),
        })
    }

    pub fn matches(&self, text: &str) -> bool {
        // Most names are one plain word or number, which needs no respelling.
        let all = |kind: fn(&u8) -> bool| text.as_bytes().iter().all(kind);
        if all(u8::is_ascii_lowercase) || all(u8::is_ascii_digit) {
            let is_it =
                |phrase: &String| phrase.len() == text.len() + 2 && phrase.trim_ascii() == text;
            return self.phrases.iter().any(is_it);
        }
        let text = spaced(text);
        self.phrases.iter().any(|phrase| match self.only_first {
            true => text.starts_with(phrase),
            false => text.contains(phrase),
        })
    }
}

/// In lower case, with one space around each word: `resetAPIKey2` is ` reset api key 2 `.
fn spaced(name: &str) -> String {
    let mut spaced = String::with_capacity(name.len() + 8);
    for run in name.split(|c: char| !c.is_alphanumeric()) {
        let (mut letters, mut last) = (run.chars().peekable(), None::<char>);
        while let Some(letter) = letters.next() {
            let before_lower = letters.peek().is_some_and(|next| next.is_lowercase());
            if last.is_none_or(|last| {
                last.is_numeric() != letter.is_numeric()
                    || letter.is_uppercase() && (last.is_lowercase() || before_lower)
            }) {
                spaced.push(' ');
            }
            spaced.push(letter);
            last = Some(letter);
        }
    }
    spaced.push(' ');
    fold(&spaced).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, text: &str) -> bool {
        Words::parse(pattern).unwrap().unwrap().matches(text)
    }

    #[test]
    fn a_word_is_found_however_the_name_joins_it() {
        for name in ["del", "DEL", "delUser", "user_del", "a-del.php", "APIDel2"] {
            assert!(matches("~{del}", name), "{name}");
        }
        for name in ["resetAPIKey", "api_key", "X-Api-Key"] {
            assert!(matches("~{token,api key}", name), "{name}");
        }
    }

    #[test]
    fn a_part_of_a_word_is_not_the_word() {
        for name in ["delivery", "model", "userModel", "DELTA", ""] {
            assert!(!matches("~{del}", name), "{name}");
        }
    }

    #[test]
    fn a_caret_asks_for_the_first_word() {
        assert!(matches("^{get}", "getUser"));
        assert!(!matches("^{get}", "dropAndGet"));
    }

    #[test]
    fn a_glob_or_a_gap_among_words_is_refused() {
        for pattern in ["~{del*}", "~{a,,b}", "^{}"] {
            assert!(Words::parse(pattern).unwrap().is_err(), "{pattern}");
        }
    }
}
