//! The words of a path or a name, and what they suggest.

use std::collections::HashSet;
use std::sync::LazyLock;

use heck::ToSnakeCase;
use percent_encoding::percent_decode_str;

static KINDS: LazyLock<HashSet<(&str, &str)>> = LazyLock::new(|| {
    let lines = include_str!("words.txt").lines();
    (lines.filter(|line| !line.starts_with('#')))
        .filter_map(|line| line.split_once(':'))
        .flat_map(|(kind, words)| words.split_whitespace().map(move |word| (kind, word)))
        .collect()
});

pub(super) fn is(kind: &str, word: &str) -> bool {
    KINDS.contains(&(kind, word))
}

#[derive(Clone, Default)]
pub(super) struct Words(pub Vec<String>);

impl Words {
    /// Divides at punctuation and at a change of case, so `playlist` has no `list`.
    pub fn of(text: &str) -> Self {
        let snake = percent_decode_str(text).decode_utf8_lossy().to_snake_case();
        let words = snake.split('_').filter(|word| !word.is_empty());
        Self(words.map(Into::into).collect())
    }

    /// The verb that opens a sentence: `delete` of "Deletes a user".
    pub fn opening(sentence: &str) -> Self {
        let first = Self::of(sentence).0.into_iter().next().unwrap_or_default();
        let stems = ["s", "es"].map(|ending| first.strip_suffix(ending).map(str::to_owned));
        Self(stems.into_iter().flatten().chain([first]).collect())
    }

    pub fn and(mut self, more: &Self) -> Self {
        self.0.extend_from_slice(&more.0);
        self
    }

    pub fn any(&self, kind: &str) -> bool {
        self.0.iter().any(|word| is(kind, word))
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.iter().any(|own| own == word)
    }
}
