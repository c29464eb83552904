//! `~{delete,reset pwd}` and `^{get,list}`: the words of a name, however it joins them.
//!
//! A glob cannot tell `delUser` from `delivery` once letter case is ignored.
//!
//! `update$` counts only at the end of a name, and `!and replace` rules out a name that has it.

use super::{BadPattern, fold};

#[derive(Clone, Debug)]
pub(crate) struct Words {
    wanted: Vec<Phrase>,
    excluded: Vec<Phrase>,
}

#[derive(Clone, Debug)]
struct Phrase {
    /// As `spaced` gives it.
    text: String,
    at_start: bool,
    at_end: bool,
}

impl Words {
    /// None if the pattern is of another kind.
    pub fn parse(pattern: &str) -> Option<Result<Self, BadPattern>> {
        let list = pattern.strip_prefix(['~', '^'])?;
        let list = list.strip_prefix('{')?.strip_suffix('}')?;
        Some(Self::of(list, pattern.starts_with('^')))
    }

    fn of(list: &str, at_start: bool) -> Result<Self, BadPattern> {
        let mut wanted = Vec::new();
        let mut excluded = Vec::new();
        for entry in list.split(',') {
            match entry.trim_start().strip_prefix('!') {
                Some(phrase) => excluded.push(Phrase::parse(phrase, false)?),
                None => wanted.push(Phrase::parse(entry, at_start)?),
            }
        }
        if wanted.is_empty() {
            return Err(BadPattern::new(
                "a list of words needs one without `!`",
                "write it as `^{get,!and delete}`",
            ));
        }
        Ok(Self { wanted, excluded })
    }

    pub fn matches(&self, name: &str) -> bool {
        // Most names are one plain word or number, which needs no respelling.
        let all = |kind: fn(&u8) -> bool| name.as_bytes().iter().all(kind);
        if all(u8::is_ascii_lowercase) || all(u8::is_ascii_digit) {
            return self.allows(|phrase| phrase.is(name));
        }
        let name = spaced(name);
        self.allows(|phrase| phrase.is_in(&name))
    }

    fn allows(&self, found: impl Fn(&Phrase) -> bool) -> bool {
        self.wanted.iter().any(&found) && !self.excluded.iter().any(&found)
    }
}

impl Phrase {
    fn parse(entry: &str, at_start: bool) -> Result<Self, BadPattern> {
        let before_end = entry.trim_end().strip_suffix('$');
        let words = before_end.unwrap_or(entry);
        if words.contains('@') {
            return Err(BadPattern::new(
                format!("`{words}` names a list, and the file has no `words`"),
                "define it in this file, as in `words.delete = [\"delete\", \"remove\"]`",
            ));
        }
        if words.trim().is_empty() || !words.chars().all(|c| c.is_alphanumeric() || c == ' ') {
            return Err(BadPattern::new(
                "a list of words holds only letters, digits and spaces",
                "write it as `~{delete,reset password}`",
            ));
        }
        Ok(Self {
            text: spaced(words),
            at_start,
            at_end: before_end.is_some(),
        })
    }

    fn is(&self, word: &str) -> bool {
        self.text.len() == word.len() + 2 && self.text.trim_ascii() == word
    }

    fn is_in(&self, spaced_name: &str) -> bool {
        match (self.at_start, self.at_end) {
            (true, true) => spaced_name == self.text,
            (true, false) => spaced_name.starts_with(&self.text),
            (false, true) => spaced_name.ends_with(&self.text),
            (false, false) => spaced_name.contains(&self.text),
        }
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
    fn a_dollar_asks_for_the_last_word() {
        assert!(matches("~{update$}", "list.update"));
        assert!(!matches("~{update$}", "listUpdateHistory"));
        assert!(matches("^{log out$}", "logOut"));
        assert!(!matches("^{log out$}", "logOutAndLogOut"));
    }

    #[test]
    fn an_excluded_phrase_counts_anywhere_in_the_name() {
        assert!(matches("^{find,!and update}", "findUpdates"));
        assert!(!matches("^{find,!and update}", "findOneAndUpdate"));
        assert!(!matches("~{find,!find}", "find"));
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
