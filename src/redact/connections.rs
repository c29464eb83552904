//! Logins that are written without a URL's scheme: `root:x@tcp(db:3306)/app`, `scott/x@db:1521/app`
//! and `curl -u ann:x`.

use std::borrow::Cow;
use std::net::Ipv4Addr;

use regex::regex;

use super::edits::{Edits, apply_pass, mask_all};
use super::names::Kind;

pub(super) fn scrub(text: &str) -> Cow<'_, str> {
    apply_pass(addresses(text), options)
}

fn addresses(text: &str) -> Cow<'_, str> {
    let address = regex!(
        r#"(?x-u)
        (?<user>[\w.%$@-]*) (?<separator>[:/]) (?<password>(?u:[^\s"]+))
        @ (?://)? (?<host>\[[0-9A-Fa-f:]+\]|[\w.-]*) (?<after>\(|/|:\d+\b)?"#
    );
    let mut edits = Edits::of(text);
    if !text.contains('@') {
        return edits.finish();
    }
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
        let is_login = match part("separator") {
            // `urls` handles the login in a URL.
            _ if password.starts_with("//") || part("user").is_empty() && !is_server => false,
            "/" => is_server && part("after") != "/",
            _ if is_server => true,
            _ => {
                let is_host = !(host.is_empty() || host == "sha256" || is_version);
                let is_user = !Kind::NotUser.has(&part("user").to_ascii_lowercase());
                is_user && is_host && !password.contains(['/', ':'])
            }
        };
        if is_login {
            edits.mask(password);
        }
    }
    edits.finish()
}

fn options(text: &str) -> Cow<'_, str> {
    let option = regex!(
        r#"(?x-u) (?:^|\s)
        (?: (?:-u|--user|--proxy-user)[\ =]+['"]?[\w.@\\-]+: | --[\w-]*(?:password|token|secret|api-key)\ + )
        ((?u:"[^"]*"|'[^']*'|[^\s'"-][^\s'"]*))"#
    );
    if !text.contains("--") && !text.contains("-u") {
        return text.into();
    }
    let values = option.captures_iter(text).filter_map(|found| found.get(1));
    mask_all(text, values.map(|value| value.as_str()))
}
