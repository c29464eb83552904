//! What a name says about its value. Names are compared word by word, so that `author` is not
//! `auth` and `keyword` is not `key`.

use std::collections::HashMap;
use std::sync::LazyLock;

/// What a word of a name means. The words are listed in `words.txt`.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Secret,
    SecretInUrl,
    SecretAsLeaf,
    AboutSecret,
    BeforePlainKey,
    BeforeSecretCode,
    Environment,
    LinkCue,
    Sensitive,
    HarmlessHeader,
    SecretType,
}

const SECTIONS: [(&str, Kind); 11] = [
    ("secret", Kind::Secret),
    ("secret-in-url", Kind::SecretInUrl),
    ("secret-as-leaf", Kind::SecretAsLeaf),
    ("about-secret", Kind::AboutSecret),
    ("before-plain-key", Kind::BeforePlainKey),
    ("before-secret-code", Kind::BeforeSecretCode),
    ("environment", Kind::Environment),
    ("link-cue", Kind::LinkCue),
    ("sensitive", Kind::Sensitive),
    ("harmless-header", Kind::HarmlessHeader),
    ("secret-type", Kind::SecretType),
];

/// Each word's kinds, as a bit set.
static WORDS: LazyLock<HashMap<&str, u16>> = LazyLock::new(|| {
    let mut words = HashMap::new();
    let mut bit = 0;
    for line in include_str!("words.txt").lines() {
        if let Some(heading) = line.strip_prefix('[') {
            let section = SECTIONS
                .iter()
                .find(|(name, _)| heading.strip_suffix(']') == Some(name));
            bit = 1 << section.expect("a known section").1 as u16;
        } else if !line.starts_with('#') {
            for word in line.split_whitespace() {
                *words.entry(word).or_default() |= bit;
            }
        }
    }
    words
});

impl Kind {
    pub fn has(self, word: &str) -> bool {
        WORDS
            .get(word)
            .is_some_and(|kinds| kinds & 1 << self as u16 != 0)
    }
}

/// Secret even when run together with other words, as in `csrfmiddlewaretoken`.
const SECRET_STEMS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "secret",
    "token",
    "credential",
    "csrf",
    "xsrf",
    "apikey",
    "accesskey",
    "privatekey",
    "authkey",
    "sessionid",
    "sessid",
    "nonce",
    "pwd",
    "mima",
    "passwort",
    "kennwort",
    "wachtwoord",
    "motdepasse",
    "contrase",
    "ароль",
    "密码",
    "密碼",
    "口令",
    "密钥",
    "秘钥",
    "私钥",
    "令牌",
    "验证码",
    "驗證碼",
    "卡号",
    "パスワード",
    "비밀번호",
];
const LOOKALIKES: &[&str] = &["secretar", "secretsmanager", "tokeniz", "annonce"];
const SENSITIVE_STEMS: &[&str] = &["权限", "角色", "金额", "价格", "回调", "可见", "收款"];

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
        | ("de", "passe")
        | ("security", "answer")
        | ("seed" | "recovery", "phrase")
        | ("saml", "response" | "request") => true,
        _ => Kind::Secret.has(word) || has_secret_stem(word),
    }
}

fn has_secret_stem(word: &str) -> bool {
    let has = |stem: &&str| {
        let stem = stem.as_bytes();
        (word.as_bytes().windows(stem.len())).any(|window| window[0] == stem[0] && window == stem)
    };
    SECRET_STEMS.iter().any(has) && !LOOKALIKES.iter().any(has)
}

/// The parts of `a[0].b`, less list positions.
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

pub(super) fn is_sensitive(name: &str) -> bool {
    parts(name).any(|part| Words::of(part).any(Kind::Sensitive))
        || SENSITIVE_STEMS.iter().any(|stem| name.contains(stem))
}

/// `DATABASE_URL`.
pub(super) fn is_variable(name: &str) -> bool {
    name.contains('_')
        && name
            .bytes()
            .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}
