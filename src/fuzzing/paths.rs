//! No spelling of a path escapes a stopping rule.

use std::sync::LazyLock;

use http::uri::PathAndQuery;
use percent_encoding::percent_decode_str;

use super::{bodiless, policy, split_once, stopping};
use crate::model::Tier;
use crate::policy::Policy;

const SLASHES: [&str; 9] = [
    "//",
    "/./",
    "/x/../",
    "/x/%2e%2E/",
    "/x/..;/",
    "%2F",
    "%252f",
    "\\",
    "./",
];
const ENDS: [&str; 8] = ["", "/", ".json", ";a=b", ".", "%20", "%00.png", "/."];

static PUBLISH: LazyLock<Policy> =
    LazyLock::new(|| stopping("paths = '/admin/*/publish'").expect("valid rules"));

/// A pattern, a path and the choices for respelling it, on a line each.
pub fn paths(data: &[u8]) {
    let (pattern, rest) = split_once(data, b"\n");
    let (path, choices) = split_once(rest, b"\n");
    let Ok(target) = PathAndQuery::try_from(path) else {
        return;
    };
    let path = target.path();
    if path.starts_with('/') {
        a_stop_fires_wherever_a_server_would_route(path);
        a_stop_covers_what_its_pattern_passes(&String::from_utf8_lossy(pattern), path, choices);
    }
}

fn tier(policy: &Policy, path: &str) -> Tier {
    policy.judge(&bodiless("POST", path)).tier
}

/// Compares with routers that share no code with `policy`: the URL standard's, nginx's and Tomcat's.
fn a_stop_fires_wherever_a_server_would_route(path: &str) {
    let decoded = |path: &str| percent_decode_str(path).decode_utf8_lossy().into_owned();
    let standard = url::Url::parse(&format!("http://site.test{path}"));
    let bare: Vec<_> = path
        .split('/')
        .flat_map(|it| it.split(';').next())
        .collect();
    let routes = [
        standard.map(|url| url.path().into()).unwrap_or_default(),
        normalized(&decoded(path)),
        normalized(&decoded(&bare.join("/"))),
    ];
    for route in routes {
        if let ["", "admin", id, "publish"] = route.split('/').collect::<Vec<_>>()[..]
            && !id.is_empty()
        {
            assert!(tier(&PUBLISH, path).stops(), "{path} routes to {route}");
        }
    }
}

fn normalized(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    format!("/{}", kept.join("/"))
}

fn a_stop_covers_what_its_pattern_passes(pattern: &str, path: &str, choices: &[u8]) {
    let paths = format!("paths = {}", toml_edit::Value::from(pattern));
    let passing = policy(&format!("[[rule]]\nid = 'a'\ntier = 'write'\n{paths}"));
    if !passing.is_ok_and(|passing| tier(&passing, path) == Tier::Write) {
        return;
    }
    let stop = stopping(&paths).expect("a pattern that a passing rule takes");
    assert!(tier(&stop, path).stops(), "{pattern} on {path}");
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric());
    if path[1..].split('/').all(is_word) {
        let other = respelled(path, choices);
        assert!(tier(&stop, &other).stops(), "{pattern} on {other}");
    }
}

fn respelled(path: &str, choices: &[u8]) -> String {
    let mut choices = choices.iter().map(|choice| usize::from(*choice));
    let end = ENDS[choices.next().unwrap_or(0) % ENDS.len()];
    let spell = |byte: u8| match (byte, choices.next().map(|choice| choice % 16)) {
        (b'/', Some(choice)) => (*SLASHES.get(choice).unwrap_or(&"/")).to_owned(),
        (_, Some(0)) => char::from(byte.to_ascii_uppercase()).into(),
        (_, Some(1)) => format!("%{byte:02x}"),
        (_, Some(2)) => format!("%25{byte:02X}"),
        _ => char::from(byte).into(),
    };
    format!("/{}{end}", path[1..].bytes().map(spell).collect::<String>())
}
