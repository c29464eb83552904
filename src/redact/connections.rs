//! Logins that are written without a URL's scheme: `root:x@tcp(db:3306)/app`, `scott/x@db:1521/app`
//! and `curl -u ann:x`.

use std::borrow::Cow;
use std::net::Ipv4Addr;

use regex::regex;

use super::edits::{Edits, apply_pass, mask_all};
use super::names::Kind;

pub(super) fn scrub(text: &str) -> Cow<'_, str> {
    let text = apply_pass(go_addresses(text), addresses);
    apply_pass(text, options)
}

/// Go's MySQL driver marks the password's end so clearly that it may hold spaces.
fn go_addresses(text: &str) -> Cow<'_, str> {
    if !text.contains('@') {
        return text.into();
    }
    let address = regex!(r#"(?-u:\w):([^\s"/][^"\n]*?)@(?:tcp[46]?|unix)\("#);
    let passwords = address.captures_iter(text).filter_map(|found| found.get(1));
    mask_all(text, passwords.map(|password| password.as_str()))
}

fn addresses(text: &str) -> Cow<'_, str> {
    let mut edits = Edits::of(text);
    if !text.contains('@') {
        return edits.finish();
    }
    let address = regex!(
        r#"(?x-u)
        (?<user>[\w.%$@-]*) (?<separator>[:/]) (?<password>(?u:[^\s"]+))
        @ (?://)? (?<host>\[[0-9A-Fa-f:]+\]|[\w.-]*) (?<after>\(|/|:\d+\b)?"#
    );
    for found in address.captures_iter(text) {
        let part = |name| found.name(name).map_or("", |part| part.as_str());
        let password = part("password");
        let host = part("host");
        // As in `tcp(db)`, `db:3306` or `db/app`, but not in a container image's `sha256:0123`.
        let is_server = !part("after").is_empty() && host != "sha256";
        let is_version = host
            .trim_start_matches('v')
            .starts_with(|c: char| c.is_ascii_digit())
            && host.parse::<Ipv4Addr>().is_err();
        let is_host = !(host.is_empty() || host == "sha256" || is_version);
        // A name that only the local network knows, so no mail address.
        let is_bare_host = is_host && !host.contains('.');
        let user = part("user").to_ascii_lowercase();
        let is_login = match part("separator") {
            // `urls` handles the login in a URL.
            _ if password.starts_with("//") || user.is_empty() && !is_server => false,
            "/" if is_server => part("after") != "/",
            // Oracle's `scott/x@orcl`, but not `actions/checkout@main`.
            "/" => is_bare_host && !is_package(&user, password, host),
            _ if is_server => true,
            _ => {
                let is_user = !Kind::NotUser.has(&user) || user == "user" && is_bare_host;
                is_user && is_host && !password.contains(['/', ':'])
            }
        };
        if is_login {
            edits.mask(password);
        }
    }
    edits.finish()
}

/// Whether `owner/name@revision` looks like a package or a repository.
fn is_package(owner: &str, name: &str, revision: &str) -> bool {
    let is_commit = revision.len() >= 7 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    let common = [
        "main", "master", "develop", "latest", "next", "beta", "stable", "nightly", "HEAD",
    ];
    owner.contains(['@', '.']) || name.contains('/') || is_commit || common.contains(&revision)
}

fn options(text: &str) -> Cow<'_, str> {
    if !text.contains("--") && !text.contains("-u") {
        return text.into();
    }
    let option = regex!(
        r#"(?x-u) (?:^|\s)
        (?: (?:-u|--user|--proxy-user)[\ =]+['"]?[\w.@\\-]+: | --[\w-]*(?:password|token|secret|api-key)\ + )
        ((?u:"[^"]*"|'[^']*'|[^\s'"-][^\s'"]*))"#
    );
    let values = option.captures_iter(text).filter_map(|found| found.get(1));
    mask_all(text, values.map(|value| value.as_str()))
}
