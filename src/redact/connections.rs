//! Logins that are written without a URL's scheme: `root:x@tcp(db:3306)/app`, `scott/x@db:1521/app`
//! and `curl -u ann:x`.

use std::borrow::Cow;
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use regex::Regex;

use super::edits::{Edits, then};

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x-u)
        (?<user>[\w.%$@-]*) (?<separator>[:/]) (?<password>(?u:[^\s"]+))
        @ (?://)? (?<host>\[[0-9A-Fa-f:]+\]|[\w.-]*) (?<after>\(|/|:\d+\b)?"#,
    )
    .expect("a valid pattern")
});

static OPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x-u) (?:^|\s)
        (?: (?:-u|--user|--proxy-user)[\ =]+['"]?[\w.@\\-]+: | --[\w-]*(?:password|token|secret|api-key)\ + )
        ((?u:"[^"]*"|'[^']*'|[^\s'"-][^\s'"]*))"#,
    )
    .expect("a valid pattern")
});

/// What stands before a colon and a mail address or a package, as in `user:ann@example.com`.
const NOT_USERS: [&str; 20] = [
    "mailto",
    "sip",
    "sips",
    "xmpp",
    "acct",
    "smtp",
    "email",
    "mail",
    "from",
    "to",
    "cc",
    "bcc",
    "user",
    "group",
    "serviceaccount",
    "owner",
    "author",
    "assignee",
    "npm",
    "jsr",
];

pub(super) fn scrub(text: &str) -> Cow<'_, str> {
    then(addresses(text), options)
}

fn addresses(text: &str) -> Cow<'_, str> {
    let mut edits = Edits::of(text);
    if !text.contains('@') {
        return edits.finish();
    }
    for found in ADDRESS.captures_iter(text) {
        let part = |name| found.name(name).map_or("", |part| part.as_str());
        let (password, host) = (part("password"), part("host"));
        // `tcp(db)`, `db:3306`, `db/app`. An image's digest is no host and port.
        let is_server = !part("after").is_empty() && host != "sha256";
        let is_version = host
            .trim_start_matches('v')
            .starts_with(|c: char| c.is_ascii_digit())
            && host.parse::<Ipv4Addr>().is_err();
        let is_login = match part("separator") {
            // A URL is read as one elsewhere.
            _ if password.starts_with("//") || part("user").is_empty() && !is_server => false,
            "/" => is_server && part("after") != "/",
            _ if is_server => true,
            _ => {
                let is_host = !(host.is_empty() || host == "sha256" || is_version);
                let is_user = !NOT_USERS.contains(&&*part("user").to_ascii_lowercase());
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
    let mut edits = Edits::of(text);
    if text.contains("--") || text.contains("-u") {
        for value in OPTION.captures_iter(text).filter_map(|found| found.get(1)) {
            edits.mask(value.as_str());
        }
    }
    edits.finish()
}
