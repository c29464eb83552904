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
    /// In the form that `spaced` returns.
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
        let mut letters = run.chars().peekable();
        let mut last = None::<char>;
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
