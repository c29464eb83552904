//! Secrets that are recognised by their format: API keys, bearer tokens and card numbers.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Regex, regex};

use super::edits::mask_all;

const MIN_CARD_DIGITS: usize = 14;

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u)
        -----BEGIN[\ A-Z0-9]*PRIVATE\ KEY[\ A-Z]*----- (?su:.*?) (?:-----END[\ A-Z0-9]*-----|\z)
        | eyJ(?:[\w-]{16}|[\w-]{7,15}\.)[\w.-]*       # JWT, JWE; a look far ahead would be quadratic
        | \d{6,12}:AA[\w-]{20,}                       # Telegram
        | [\w~.-]{3}\dQ~[\w~.-]{31,}                  # Microsoft Entra
        | \$(?:2[aby]|argon2(?:id|i|d))\$[\w./+$=,]{40,} # password hashes
        | \b(?:
            [sr]k_(?:live|test)_[\w-]{8,} | sk-[\w-]{20,} | (?:AKIA|ASIA)[A-Z0-9]{16}
            | (?:whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|AIza|GOCSPX-|shp(?:at|ss|ca)_
                |pypi-AgE|do[por]_v1_|LTAI|AKID)[\w-]{12,}
            | (?:gl(?:rt|dt|ptt|cbt|oas|agent)-|gl(?:sa|c)_|dckr_(?:pat|oat)_|sq0(?:atp|csp)-|lin_api_
                |sntry[su]_|tskey-|sb_secret_|pscale_(?:tkn|pw|oauth)_|figd_|PMAK-|ATATT|xkeysib-
                |shppa_|nvapi-|AGE-SECRET-KEY-1|1//0)[\w=-]{20,}
            | (?:npm_|hf_|gsk_|ntn_|sbp_|nfp_|vc[kp]_|r8_|pul-|pplx-|xai-|rubygems_|secret_)[A-Za-z0-9]{30,}
            | (?:dapi|key-)[0-9a-f]{32}                 # Databricks, Mailgun
            | (?:ya29|SG|hv[bs]|dp\.(?:st|pt|sa|ct))\.[\w.-]{20,}
        )",
    )
    .expect("a valid pattern")
});

/// Most names, values and path segments are too short and too plain to be a secret by their shape.
pub(super) fn is_short_word(text: &str) -> bool {
    let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    text.len() < MIN_CARD_DIGITS && text.bytes().all(is_in_word)
}

/// Private keys, JWTs and keys with a well-known prefix.
pub(super) fn keys(text: &str) -> Cow<'_, str> {
    if !has_long_word(text) && !text.contains("-----BEGIN") {
        return text.into();
    }
    mask_all(text, KEY.find_iter(text).map(|key| key.as_str()))
}

fn has_long_word(text: &str) -> bool {
    let mut length = 0;
    text.bytes().any(|byte| {
        let in_word = byte.is_ascii_alphanumeric() || b"_-.~/".contains(&byte);
        length = if in_word { length + 1 } else { 0 };
        length >= 16
    })
}

pub(super) fn bearer_values(text: &str) -> Cow<'_, str> {
    if !text.contains("earer") && !text.contains("EARER") {
        return text.into();
    }
    let bearer = regex!(r"(?i-u)\bbearer[ \t+]+([\w.~+/=|:-]+)");
    // "The bearer of this letter" is prose.
    let is_token = |value: &&str| {
        let word = value.trim_end_matches(['.', ':']);
        word.len() > 12 || !word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
    };
    let values = bearer.captures_iter(text).filter_map(|found| found.get(1));
    mask_all(text, values.map(|value| value.as_str()).filter(is_token))
}

/// The quoted text after `IDENTIFIED BY` or `PASSWORD`, as in `CREATE USER`, and every string of an
/// `INSERT` that has a column for a password.
pub(super) fn sql_passwords(text: &str) -> Cow<'_, str> {
    let has = |word: &[u8]| {
        let mut windows = text.as_bytes().windows(word.len());
        windows.any(|window| window.eq_ignore_ascii_case(word))
    };
    if memchr::memchr2(b'\'', b'"', text.as_bytes()).is_none()
        || !has(b"identified") && !has(b"passw")
    {
        return text.into();
    }
    let insert =
        regex!(r"(?i)(?-u:\b)(?:insert|replace)\s+(?:[a-z]+\s+)?into\s[^()]*\([^()]*passw[^()]*\)");
    if let Some(columns) = insert.find(text) {
        let string = regex!(r#"(?s)'((?:[^'\\]|\\.|'')*)'|"((?:[^"\\]|\\.)*)""#);
        let found = string.captures_iter(&text[columns.end()..]);
        let values = found.filter_map(|found| found.get(1).or(found.get(2)));
        let values = values.map(|value| value.as_str());
        return mask_all(text, values.filter(|value| !value.is_empty()));
    }
    let password = regex!(
        r#"(?ix-u)\b(?:
            identified(?:\s+(?:with|via)\s+['"]?\w+['"]?)?\s+(?:by|as|using)\s*
            | password\s+ | password\s*\(\s* | password\s+for\s+[\w'"@.%`-]{1,200}\s*=\s*
        )(?su:'((?:[^'\\]|\\.|'')+)'|"((?:[^"\\]|\\.)+)")"#
    );
    let found = password.captures_iter(text);
    let values = found.filter_map(|found| found.get(1).or(found.get(2)));
    mask_all(text, values.map(|value| value.as_str()))
}

pub(super) fn card_numbers(text: &str) -> Cow<'_, str> {
    // A sum of narrow numbers is vectorised, and `count` is not.
    let digits = |chunk: &[u8]| (chunk.iter().map(|it| u8::from(it.is_ascii_digit()))).sum::<u8>();
    let chunks = text.as_bytes().chunks(128);
    if chunks.map(digits).map(usize::from).sum::<usize>() < MIN_CARD_DIGITS {
        return text.into();
    }
    let card = regex!(
        r"(?x-u)\b(?:
            62\d\d(?:[\ -]?\d{4}){3}[\ -]?\d{3}
            | (?:[3-6]\d{3}|2[2-7]\d\d)(?:[\ -]?\d{4}){3}
            | 3\d{3}[\ -]?\d{6}[\ -]?\d{4,5}
        )\b"
    );
    let numbers = card.find_iter(text).map(|number| number.as_str());
    mask_all(text, numbers.filter(|number| passes_luhn(number)))
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|digit| digit.to_digit(10));
    let weighted = digits.enumerate().map(|(place, digit)| match place % 2 {
        0 => digit,
        _ => digit * 2 % 10 + digit / 5,
    });
    weighted.sum::<u32>().is_multiple_of(10)
}

/// Whether this is neither words nor numbers. Ids also look random, so callers need more evidence.
pub(super) fn looks_random(text: &str) -> bool {
    text.len() >= 12
        && text.is_ascii()
        && !text.split(['-', '_', '.', ' ', '/']).all(is_word_or_number)
}

fn is_word_or_number(piece: &str) -> bool {
    let letters = piece.trim_end_matches(|c: char| c.is_ascii_digit());
    let capitals = letters.bytes().filter(u8::is_ascii_uppercase).count();
    let is_camel_case = capitals > 0 && capitals <= letters.len().div_ceil(4);
    let is_one_word = (capitals == 0 || capitals == letters.len()) && piece.len() < 20;
    letters.is_empty()
        || (is_camel_case || is_one_word) && !letters.contains(|c: char| c.is_ascii_digit())
}

/// A token standing where a name should be, as in `?9f8e7d6c5b4a39281706f5e4`.
pub(super) fn is_bare_token(name: &str) -> bool {
    name.len() >= 20 && looks_random(name)
}
