//! What a name says about its value. Names are compared word by word, so that `author` is not
//! `auth` and `keyword` is not `key`.

use std::collections::HashSet;
use std::sync::LazyLock;

use strum::{EnumCount, EnumString};

/// What a word of a name means. Each kind is a section of `words.txt`, which explains it.
#[derive(Clone, Copy, EnumCount, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Kind {
    Secret,
    SecretInUrl,
    SecretAsLeaf,
    AboutSecret,
    BeforePlainKey,
    BeforeSecretCode,
    Environment,
    BeforeSecretSegment,
    Sensitive,
    HarmlessHeader,
    SecretType,
    NotUser,
    SecretStem,
    LookalikeStem,
    SensitiveStem,
    OpensClause,
}

#[derive(Default)]
struct Section {
    list: Vec<&'static str>,
    set: HashSet<&'static str>,
}

static SECTIONS: LazyLock<[Section; Kind::COUNT]> = LazyLock::new(|| {
    let mut sections: [Section; Kind::COUNT] = Default::default();
    for text in include_str!("words.txt").split("\n[").skip(1) {
        let (heading, lines) = text.split_once(']').expect("a heading");
        let kind: Kind = heading.parse().expect("a known section");
        let lines = lines.lines().filter(|line| !line.starts_with('#'));
        let list: Vec<_> = lines.flat_map(str::split_whitespace).collect();
        let set = list.iter().copied().collect();
        sections[kind as usize] = Section { list, set };
    }
    sections
});

impl Kind {
    pub fn has(self, word: &str) -> bool {
        SECTIONS[self as usize].set.contains(word)
    }

    /// Whether `text` has a word of this kind anywhere inside it.
    fn occurs_in(self, text: &str) -> bool {
        SECTIONS[self as usize].list.iter().any(|stem| {
            let stem = stem.as_bytes();
            let mut windows = text.as_bytes().windows(stem.len());
            windows.any(|window| window[0] == stem[0] && window == stem)
        })
    }
}

/// One part of a name, such as `newPassword2` in `user[newPassword2]`, as lower-case words.
pub(super) struct Words(String);

impl Words {
    pub fn of(part: &str) -> Self {
        let mut words = String::with_capacity(part.len() + 4);
        let mut previous = ' ';
        let mut letters = part.chars().peekable();
        while let Some(letter) = letters.next() {
            let starts_word = !previous.is_alphabetic()
                || previous.is_ascii() != letter.is_ascii()
                || letter.is_ascii_uppercase()
                    && (previous.is_ascii_lowercase()
                        || letters.peek().is_some_and(char::is_ascii_lowercase));
            if letter.is_alphabetic() {
                if starts_word && !words.is_empty() {
                    words.push(' ');
                }
                words.push(letter.to_ascii_lowercase());
            }
            previous = letter;
        }
        Self(words)
    }

    fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split(' ')
    }

    pub fn last(&self) -> &str {
        self.iter().next_back().unwrap_or_default()
    }

    pub fn count(&self) -> usize {
        self.iter().count()
    }

    pub fn any(&self, kind: Kind) -> bool {
        self.iter().any(|word| kind.has(word))
    }

    /// Whether the part is one word, of this kind.
    pub fn is(&self, kind: Kind) -> bool {
        kind.has(&self.0)
    }

    pub fn are_secret(&self) -> bool {
        let mut previous = "";
        let mut found = false;
        for word in self.iter() {
            found |= is_secret_word(previous, word);
            previous = word;
        }
        found && !Kind::AboutSecret.has(previous)
    }
}

fn is_secret_word(previous: &str, word: &str) -> bool {
    match (previous, word) {
        ("max" | "num" | "completion" | "output" | "input" | "total" | "budget", "tokens") => false,
        ("", "key" | "keys" | "code" | "codes") => false,
        (_, "key" | "keys") => !Kind::BeforePlainKey.has(previous),
        (_, "code" | "codes") => Kind::BeforeSecretCode.has(previous),
        ("card" | "cc", "number" | "num" | "no")
        | ("connection" | "conn", "string" | "str")
        | ("string", "data")
        | ("de", "passe" | "tarjeta" | "carte")
        | ("mi", "ma" | "yao")
        // Words also divide where ASCII ends, as in `Schlüssel` and `APIキー`.
        | ("ü", "ssel")
        | ("api", "キー")
        | ("security", "answer")
        | ("seed" | "recovery", "phrase")
        | ("saml", "response" | "request") => true,
        _ => Kind::Secret.has(word) || has_secret_stem(word),
    }
}

fn has_secret_stem(word: &str) -> bool {
    Kind::SecretStem.occurs_in(word) && !Kind::LookalikeStem.occurs_in(word)
}

/// The parts of `a[0].b`, without list positions.
pub(super) fn parts(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(['.', '[', ']'])
        .filter(|part| !part.bytes().all(|byte| byte.is_ascii_digit()))
}

pub(super) fn is_secret(name: &str) -> bool {
    parts(name).any(|part| Words::of(part).are_secret())
        // `api.key` and `card[number]`.
        || name.contains(['.', '[']) && ends_in_secret_pair(name)
}

fn ends_in_secret_pair(name: &str) -> bool {
    let mut parts = parts(name).rev().map(Words::of);
    let (Some(leaf), Some(parent)) = (parts.next(), parts.next()) else {
        return false;
    };
    match &*leaf.0 {
        "key" => matches!(parent.last(), "api" | "access" | "private"),
        leaf => leaf != "keys" && is_secret_word(parent.last(), leaf) && !leaf.contains(' '),
    }
}

/// Short names such as `code` and `key` carry credentials in a URL more often than not.
pub(super) fn is_secret_in_url(name: &str) -> bool {
    is_secret(name) || parts(name).any(|part| Words::of(part).is(Kind::SecretInUrl))
}

/// Whether an approver should be sure to see the field, as with a role or an amount.
pub(super) fn is_sensitive(name: &str) -> bool {
    parts(name).any(|part| Words::of(part).any(Kind::Sensitive))
        || Kind::SensitiveStem.occurs_in(name)
}

/// Whether it is spelled like an environment variable, such as `DATABASE_URL`.
pub(super) fn is_variable(name: &str) -> bool {
    name.contains('_')
        && name
            .bytes()
            .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}
