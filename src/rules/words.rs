//! The lists of `rules/words.toml`, for code that asks what a button, a field or a path is about.

use std::collections::HashMap;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;

use super::load::SHARED_LISTS;
use crate::policy::matcher::{Place, Words};

/// Matches whole words of any text, as `~{...}` does in a rule. The text may be percent-encoded.
pub(crate) struct WordList(Words);

static LISTS: LazyLock<HashMap<&str, WordList>> = LazyLock::new(|| {
    let lists = SHARED_LISTS.iter();
    lists
        .map(|(name, words)| (name.as_str(), WordList::of(words)))
        .collect()
});

pub(crate) fn words(name: &str) -> &'static WordList {
    static EMPTY: LazyLock<WordList> = LazyLock::new(|| WordList::of(&[]));
    debug_assert!(LISTS.contains_key(name), "no list is named `{name}`");
    LISTS.get(name).unwrap_or(&EMPTY)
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
