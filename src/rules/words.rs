//! The lists of `rules/words.toml`, for code that asks what a button, a field or a path is about.

use std::collections::HashMap;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;

use super::load::SHARED_LISTS;
use crate::evidence::Vocabulary;
use crate::policy::matcher::{Place, Words, spaced};

/// Matches whole words of any text, as `~{...}` does in a rule. The text may be percent-encoded.
pub(crate) struct WordList(Words);

static LISTS: LazyLock<HashMap<&str, WordList>> = LazyLock::new(|| {
    let lists = SHARED_LISTS.iter();
    lists
        .map(|(name, words)| (name.as_str(), WordList::of(words)))
        .collect()
});

/// The lists that `evidence` reads pages with.
pub(crate) const VOCABULARY: Vocabulary = Vocabulary {
    is_sensitive: |text| words("sensitive").matches(text),
    is_generic: |text| words("generic").matches(text),
    is_dangerous: |text| words("dangerous").matches(text),
    is_selecting: |text| words("select").starts(text) || words("select").ends(text),
    is_dismissing: |text| words("dismiss").is(text),
    chooses_action: |text| words("form-selector").ends(text),
};

pub(crate) fn words(name: &str) -> &'static WordList {
    LISTS.get(name).expect("a list in rules/words.toml")
}

/// The words of a text, in lower case and singular, with each phrase of a `means-X` list as X.
pub(crate) fn meanings(text: &str) -> Vec<String> {
    const LONGEST_PHRASE: usize = 6;
    static MEANINGS: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
        let mut meanings = HashMap::new();
        for (name, phrases) in SHARED_LISTS.iter() {
            if let Some(meaning) = name.strip_prefix("means-") {
                meanings.extend(phrases.iter().map(|it| (spaced(it).into_owned(), meaning)));
            }
        }
        meanings
    });
    let mut words = Vec::new();
    for run in text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric()) {
        // An id such as `6f3a` stays whole, so that it is not taken for the number 6.
        if run.is_ascii() && run.contains(|c: char| c.is_ascii_digit()) {
            words.push(run.to_lowercase());
        } else {
            words.extend(spaced(run).split_whitespace().map(String::from));
        }
    }
    let mut found = Vec::new();
    let mut rest = &words[..];
    while let Some(first) = rest.first() {
        let known = (1..=rest.len().min(LONGEST_PHRASE))
            .rev()
            .find_map(|length| {
                let phrase = rest[..length].join(" ");
                let meaning =
                    (MEANINGS.get(&phrase)).or_else(|| MEANINGS.get(&singular(&phrase)))?;
                Some((String::from(*meaning), length))
            });
        // The last word of "note A" is a name.
        let known = known.filter(|_| rest.len() > 1 || first.len() > 1);
        let (meaning, length) = known.unwrap_or_else(|| (singular(first), 1));
        found.push(meaning);
        rest = &rest[length..];
    }
    found
}

fn singular(word: &str) -> String {
    if word.ends_with("ss") || word == "status" {
        return word.into();
    }
    for (plural, ending) in [("ies", "y"), ("sses", "ss"), ("s", "")] {
        if let Some(stem) = word.strip_suffix(plural).filter(|stem| stem.len() > 2) {
            return [stem, ending].concat();
        }
    }
    word.into()
}

impl WordList {
    fn of(words: &[String]) -> Self {
        Self(Words::of(words.join(","), false))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.find(text).is_some()
    }

    /// The first word of the list that `text` has.
    pub fn find(&self, text: &str) -> Option<&str> {
        self.find_at(text, false, false)
    }

    pub fn starts(&self, text: &str) -> bool {
        self.find_at(text, true, false).is_some()
    }

    pub fn ends(&self, text: &str) -> bool {
        self.find_at(text, false, true).is_some()
    }

    /// Whether the whole text is a word of the list.
    pub fn is(&self, text: &str) -> bool {
        self.find_at(text, true, true).is_some()
    }

    fn find_at(&self, text: &str, at_start: bool, at_end: bool) -> Option<&str> {
        let text = percent_decode_str(text).decode_utf8_lossy();
        self.0.find(&text, Place { at_start, at_end })
    }
}
