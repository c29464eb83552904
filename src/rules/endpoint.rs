//! From one request to the patterns of a rule for requests like it. Pure.

use std::sync::LazyLock;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde::Serialize;
use toml_edit::{Array, Table, value};

use crate::model::{Origin, Tier, is_deceptive};
use crate::policy::matcher::PathPattern;
use crate::policy::reading::{inner, normalise_escapes, plain};
use crate::redact::MASK;

/// The ledger cuts longer text short, and what is left would name something else.
const MAX_BYTES: usize = 1024;

/// `path` and `operation` are patterns. `host` and `method` are literal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct Endpoint {
    pub host: String,
    pub method: String,
    pub path: String,
    pub operation: Option<String>,
}

impl Endpoint {
    /// None if no rule can name it exactly. All four come from traffic.
    pub fn of(host: &str, method: &str, path: &str, operation: Option<&str>) -> Option<Self> {
        if !is_one_host(host) || !is_method(method) {
            return None;
        }
        let operation = match operation {
            Some(name) => Some(operation_pattern(name)?),
            None => None,
        };
        Some(Self {
            host: host.into(),
            method: method.into(),
            path: path_pattern(path)?,
            operation,
        })
    }

    /// A `[[rule]]` table that matches this endpoint.
    pub(super) fn to_rule(&self, id: &str, tier: Tier) -> Table {
        let list = |text: &str| value(Array::from_iter([text]));
        let mut rule = Table::new();
        rule["id"] = value(id);
        rule["tier"] = value(tier.as_str());
        rule["hosts"] = list(&self.host);
        rule["methods"] = list(&self.method);
        rule["paths"] = list(&self.path);
        if let Some(operation) = &self.operation {
            rule["operations"] = list(operation);
        }
        rule
    }

    /// From a path as API documents write it, such as `/users/{id}`.
    pub fn of_template(host: &str, method: &str, template: &str) -> Option<Self> {
        let template = plain(template);
        let path = fill_template(&template, "*", |text| visible(&literal(text)));
        let is_exact = path.len() <= MAX_BYTES && normalise_escapes(&template) == template;
        let root = Self::of(host, method, "/", None)?;
        (is_exact && PathPattern::parse(&path).is_ok()).then_some(Self { path, ..root })
    }
}

/// Puts `filler` for each run of `{names}`, so that `{a}{b}` never makes `**`.
pub(crate) fn fill_template(template: &str, filler: &str, spell: fn(&str) -> String) -> String {
    static NAMES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\{[^{}/]+\})+").expect("a valid pattern"));
    let between: Vec<_> = NAMES.split(template).map(spell).collect();
    between.join(filler)
}

/// A host in a URL may hold `*`, which in a rule would stand for others.
pub(crate) fn is_one_host(host: &str) -> bool {
    let fits = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte);
    Origin::parse(true, host).is_ok_and(|origin| origin.bare_host().bytes().all(fits))
}

pub(super) fn is_method(method: &str) -> bool {
    let fits = |byte: u8| byte.is_ascii_uppercase() || b"-_".contains(&byte);
    (1..=32).contains(&method.len()) && method.bytes().all(fits)
}

fn path_pattern(path: &str) -> Option<String> {
    let path = plain(path);
    // A rule's path is normalised once more, which must not turn it into another.
    if path.len() > MAX_BYTES || normalise_escapes(&path) != path {
        return None;
    }
    let mut pattern = String::new();
    for segment in inner(&path).split('/') {
        pattern.push('/');
        // A session in a `;` parameter changes, and the word before it does not.
        let (segment, parameters) = match segment.split_once(';') {
            Some((name, rest)) if rest.contains(MASK) => (name, ";*"),
            _ => (segment, ""),
        };
        match split_format(segment) {
            _ if is_id(segment) => pattern.push('*'),
            (stem, format) if is_id(stem) => pattern.extend(["*", format]),
            _ => pattern += &visible(&literal(segment)),
        }
        pattern += parameters;
    }
    PathPattern::parse(&pattern).is_ok().then_some(pattern)
}

/// Divides `17.json` into the record and the format that is asked for.
pub(super) fn split_format(segment: &str) -> (&str, &str) {
    let mut formats = [".json", ".xml", ".js"].into_iter();
    let stem = formats.find_map(|format| segment.strip_suffix(format));
    segment.split_at(stem.unwrap_or(segment).len())
}

pub(super) fn operation_pattern(name: &str) -> Option<String> {
    let is_whole = (1..=MAX_BYTES).contains(&name.len()) && !name.contains(MASK);
    (is_whole && name.trim() == name && !name.contains(is_deceptive)).then(|| literal(name))
}

/// A number, a hash, a UUID, an email address or a random string; never a word or a version such as `v2`.
pub(crate) fn is_id(segment: &str) -> bool {
    let all = |fits: fn(u8) -> bool| segment.bytes().all(fits);
    let digits = segment.bytes().filter(u8::is_ascii_digit).count();
    let is_number = digits > 0 && digits == segment.len();
    let is_date = segment.len() == 10 && segment.parse::<jiff::civil::Date>().is_ok();
    let is_hex = segment.len() >= 8 && all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let is_token = segment.len() >= 12 && all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
    // `oauth2callback` and `export-2024-report` have one run of digits, and a random string more.
    let runs = segment.split(|character: char| !character.is_ascii_digit());
    let runs = runs.filter(|run| !run.is_empty()).count();
    let capitals = segment.bytes().filter(u8::is_ascii_uppercase).count();
    let is_mixed_case = segment.len() >= 20 && (30..80).contains(&(100 * capitals / segment.len()));
    let address = segment.split_once('@').or(segment.split_once("%40"));
    is_number
        || address.is_some_and(|(user, domain)| !user.is_empty() && domain.contains('.'))
        || segment.contains(MASK)
        || !is_date
            && (is_hex && digits > 0 || is_token && (runs >= 3 || digits >= 6 || is_mixed_case))
}

pub(super) fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if "*?[]{}\\".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Percent-encodes what a person would not see, which a rule reads as the same path.
fn visible(text: &str) -> String {
    let spell = |character: char| match character.is_whitespace() || is_deceptive(character) {
        true => utf8_percent_encode(&character.to_string(), NON_ALPHANUMERIC).to_string(),
        false => character.to_string(),
    };
    text.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::matcher::Case;

    #[test]
    fn ids_become_wildcards_and_words_stay() {
        for (path, pattern) in [
            ("/", "/"),
            ("/api/v2/items/17/star/", "/api/v2/items/*/star"),
            ("/a/3f2504e0-4f89-11d3-9a0c-0305e82c3301", "/a/*"),
            ("/cus_N4ffrFe7Uh1NV1Hib/x", "/*/x"),
            ("/orders/450789469.json", "/orders/*.json"),
            ("/users/ann%40example.com/list", "/users/*/list"),
            ("/list;jsessionid=[redacted]", "/list;*"),
            ("/s/kQzXwPbNfRtYhLmVcDjGsAeU", "/s/*"),
            ("/reset/[redacted]", "/reset/*"),
            ("/2024-01-01/oauth2callback", "/2024-01-01/oauth2callback"),
            ("/%E6%96%87%E7%AB%A0/x/../my%20list", "/文章/my%20list"),
        ] {
            assert_eq!(path_pattern(path).as_deref(), Some(pattern));
        }
    }

    #[test]
    fn a_glob_in_a_path_matches_only_itself() {
        for path in [
            "/*", "/**", "/p*", "/{pay,x}", "/[a-z]ay", "/%2A", "/p\\ay", "/pay%20", "/{pay}",
        ] {
            let pattern = PathPattern::parse(&path_pattern(path).unwrap()).unwrap();
            assert!(pattern.matches(&plain(path), Case::Exact, true), "{path}");
            assert!(!pattern.matches("/pay", Case::Exact, false), "{path}");
        }
        assert_eq!(operation_pattern("mutation:*").unwrap(), "mutation:\\*");
    }

    #[test]
    fn what_no_rule_can_name_exactly_is_no_endpoint() {
        for (host, method, path) in [
            ("*.example.com", "POST", "/a"),
            ("example.com", "*", "/a"),
            ("example.com", "POST", "/a//b"),
            ("example.com", "POST", "/%%370ay"),
        ] {
            assert_eq!(Endpoint::of(host, method, path, None), None, "{path}");
        }
        assert!(Endpoint::of("[::1]:8000", "POST", "/a", None).is_some());
    }
}
