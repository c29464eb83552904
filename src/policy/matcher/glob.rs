//! A glob over one piece of text: a segment, a value or a rule's id.

use std::borrow::Cow;
use std::sync::OnceLock;

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;

use super::words::{Place, Words};
use super::{BadPattern, fragments};

/// Under these limits a glob always fits the regex engine, so compiling it later cannot fail.
const MAX_BYTES: usize = 4096;
const MAX_BRACES: usize = 32;

/// Stands for a number, a hash or a UUID, and so never for a word.
pub(crate) const ANY_ID: &str = "{id}";
const ID_REGEX: &str = "(?:[0-9]+|[0-9a-fA-F][0-9a-fA-F-]{7,})";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Case {
    Exact,
    Folded,
}

#[derive(Clone, Debug)]
pub(crate) struct Glob {
    exact: Form,
    /// None where folding leaves the pattern as it is.
    folded: Option<Box<Form>>,
}

/// The common shapes need no regex, and the rest get theirs on first use.
#[derive(Clone, Debug)]
enum Form {
    OneOf(Vec<String>),
    /// The text before and after a single `*`.
    Around(String, String),
    Words(Words),
    /// Plain text around one or more `{id}`.
    WithIds(Regex),
    General(Box<(globset::Glob, OnceLock<GlobMatcher>)>),
}

impl Glob {
    pub fn parse(pattern: &str) -> Result<Self, BadPattern> {
        // Words ignore letter case by themselves.
        if let Some(words) = Words::parse(pattern) {
            return Ok(Self {
                exact: Form::Words(words?),
                folded: None,
            });
        }
        let folded = match fold(pattern) {
            Cow::Borrowed(_) => None,
            Cow::Owned(folded) => Some(Box::new(Form::parse(&folded)?)),
        };
        let exact = Form::parse(pattern)?;
        Ok(Self { exact, folded })
    }

    pub fn is_plain(pattern: &str) -> bool {
        !pattern.contains(['*', '?', '[', ']', '{', '}', '\\'])
    }

    pub fn matches(&self, text: &str, case: Case) -> bool {
        if self.exact.matches(text) {
            return true;
        }
        match (case, &self.folded) {
            (Case::Exact, _) => false,
            (Case::Folded, Some(folded)) => folded.matches(&fold(text)),
            (Case::Folded, None) => !is_folded(text) && self.exact.matches(&fold(text)),
        }
    }

    /// True only if this matches all that `other` does when compared in this `case`.
    pub fn covers(&self, other: &Self, case: Case) -> bool {
        match (&self.exact, &other.exact) {
            (Form::Around(prefix, suffix), _) if prefix.is_empty() && suffix.is_empty() => true,
            (Form::General(own), Form::General(other)) => own.0 == other.0,
            // `[!a]` matches `A` but not `a`, while a case-insensitive `A` matches both.
            (Form::General(own), _)
                if case == Case::Folded && own.0.glob().contains(['[', '?']) =>
            {
                false
            }
            // `delUser` has the word `del`, and `deluser` does not.
            (Form::Words(_), _) if case == Case::Folded => false,
            (own, Form::OneOf(texts)) => texts.iter().all(|text| own.matches(text)),
            (Form::Around(prefix, suffix), Form::Around(start, end)) => {
                start.starts_with(prefix) && end.ends_with(suffix)
            }
            _ => false,
        }
    }

    /// True only if no text matches both, letter for letter.
    pub fn excludes(&self, other: &Self) -> bool {
        let refuses = |glob: &Self, texts: &[String]| !texts.iter().any(|t| glob.exact.matches(t));
        self.literals().is_some_and(|texts| refuses(other, texts))
            || other.literals().is_some_and(|texts| refuses(self, texts))
    }

    /// The word in `text` that this matches by. A wildcard or an id is no word.
    pub fn word_in<'a>(&'a self, text: &'a str) -> Option<&'a str> {
        match &self.exact {
            Form::Words(words) => words.find(text, Place::default()),
            Form::Around(..) => None,
            _ if text.is_empty() || text.contains(|c: char| c.is_ascii_digit()) => None,
            _ => self.matches(text, Case::Folded).then_some(text),
        }
    }

    /// In lower case. Those that are a whole text have `separator` on both sides.
    pub fn fragments(&self, separator: char) -> Option<Vec<String>> {
        let fragments = match &self.exact {
            Form::OneOf(texts) => {
                let whole = |text| format!("{separator}{text}{separator}");
                Some(texts.iter().map(whole).collect())
            }
            Form::Around(start, end) => fragments::rarest([start, end].map(|it| vec![it.clone()])),
            Form::Words(words) => Some(words.longest_words()),
            Form::WithIds(_) => None,
            Form::General(general) => fragments::of_glob(general.0.glob()),
        };
        Some(fragments?.iter().map(|it| fold(it).into()).collect())
    }

    /// Every text that matches, if they can be listed.
    pub fn literals(&self) -> Option<&[String]> {
        match &self.exact {
            Form::OneOf(literals) => Some(literals),
            _ => None,
        }
    }
}

impl Form {
    fn parse(pattern: &str) -> Result<Self, BadPattern> {
        if Glob::is_plain(pattern) {
            return Ok(Self::OneOf(vec![pattern.to_owned()]));
        }
        if pattern.len() <= MAX_BYTES
            && pattern.split(ANY_ID).all(Glob::is_plain)
            && pattern.matches(ANY_ID).count() <= MAX_BRACES
        {
            let between: Vec<_> = pattern.split(ANY_ID).map(regex::escape).collect();
            let regex = Regex::new(&format!("^{}$", between.join(ID_REGEX)));
            return Ok(Self::WithIds(
                regex.expect("escaped text within the limits"),
            ));
        }
        if let Some(choices) = pattern.strip_prefix('{').and_then(|p| p.strip_suffix('}'))
            && Glob::is_plain(choices)
        {
            return Ok(Self::OneOf(choices.split(',').map(Into::into).collect()));
        }
        if let Some((prefix, suffix)) = pattern.split_once('*')
            && Glob::is_plain(prefix)
            && Glob::is_plain(suffix)
        {
            return Ok(Self::Around(prefix.into(), suffix.into()));
        }
        if pattern.len() > MAX_BYTES || pattern.matches('{').count() > MAX_BRACES {
            return Err(BadPattern::new(
                format!("a glob is limited to {MAX_BYTES} bytes and {MAX_BRACES} pairs of braces"),
                "split it into a list",
            ));
        }
        let glob = GlobBuilder::new(pattern)
            .backslash_escape(true)
            .empty_alternates(true)
            .build()
            .map_err(|error| {
                BadPattern::new(
                    format!("bad glob: {}", error.kind()),
                    "a glob has `*`, `?`, `[a-z]` and `{a,b}`; a backslash makes any of them literal",
                )
            })?;
        Ok(Self::General(Box::new((glob, OnceLock::new()))))
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::OneOf(literals) => literals.iter().any(|literal| literal == text),
            Self::Around(prefix, suffix) => text
                .strip_prefix(prefix.as_str())
                .is_some_and(|rest| rest.ends_with(suffix.as_str())),
            Self::Words(words) => words.matches(text),
            Self::WithIds(regex) => regex.is_match(text),
            Self::General(general) => {
                let (glob, compiled) = &**general;
                compiled
                    .get_or_init(|| glob.compile_matcher())
                    .is_match(text)
            }
        }
    }
}

/// Goes through upper case, since servers that compare that way take `ſ` for `s` and `ı` for `i`.
pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    if is_folded(text) {
        Cow::Borrowed(text)
    } else if text.is_ascii() {
        Cow::Owned(text.to_ascii_lowercase())
    } else {
        let upper = text.chars().flat_map(char::to_uppercase);
        Cow::Owned(upper.flat_map(char::to_lowercase).collect())
    }
}

fn is_folded(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase())
}
