//! A site's scheme, host and port, in the one spelling that is judged, dialled and sent.

use std::fmt::{self, Write};
use std::sync::Arc;

use http::uri::Authority;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub secure: bool,
    /// Lower case and punycode, with no trailing dot. An IPv6 address keeps its brackets.
    pub host: Arc<str>,
    pub port: u16,
}

#[derive(Debug, thiserror::Error)]
#[error("not a valid host and port")]
pub(crate) struct BadAuthority;

impl Origin {
    pub fn parse(secure: bool, authority: &str) -> Result<Self, BadAuthority> {
        let parsed: Authority = authority.parse().map_err(|_| BadAuthority)?;
        // Taking the host as a prefix refuses `user@host`, which parsers disagree about.
        let port = match authority.strip_prefix(parsed.host()).ok_or(BadAuthority)? {
            "" | ":" => default_port(secure),
            rest => rest
                .strip_prefix(':')
                .and_then(|digits| digits.parse().ok())
                .ok_or(BadAuthority)?,
        };
        let host = canonical_host(parsed.host())?.into();
        Ok(Self { secure, host, port })
    }

    pub fn scheme(&self) -> &'static str {
        if self.secure { "https" } else { "http" }
    }

    /// The host as a resolver or a certificate names it: no brackets.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    /// The host, with the port unless it is the scheme's own.
    pub fn authority(&self) -> String {
        let mut authority = String::with_capacity(self.host.len() + ":65535".len());
        authority.push_str(&self.host);
        if self.port != default_port(self.secure) {
            write!(authority, ":{}", self.port).ok();
        }
        authority
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme(), self.host)?;
        if self.port != default_port(self.secure) {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}

/// One spelling for each host, so that `EXAMPLE.com.` or `0x7f.1` cannot slip past a rule.
pub(crate) fn canonical_host(host: &str) -> Result<String, BadAuthority> {
    let mut name = match url::Host::parse(host).map_err(|_| BadAuthority)? {
        url::Host::Domain(name) => name,
        url::Host::Ipv6(address) if let Some(v4) = address.to_ipv4_mapped() => v4.to_string(),
        address => address.to_string(),
    };
    if name.ends_with('.') {
        name.pop();
    }
    if name.len() > 253 || name.split('.').any(str::is_empty) {
        return Err(BadAuthority);
    }
    Ok(name)
}

fn default_port(secure: bool) -> u16 {
    if secure { 443 } else { 80 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_host_are_one_origin() {
        for (spelling, canonical) in [
            ("EXAMPLE.com.:443", "https://example.com"),
            ("0x7f.1:8443", "https://127.0.0.1:8443"),
            ("[::ffff:127.0.0.1]", "https://127.0.0.1"),
            ("[0:0::1]:1", "https://[::1]:1"),
        ] {
            assert_eq!(
                Origin::parse(true, spelling).unwrap().to_string(),
                canonical
            );
        }
    }

    #[test]
    fn ambiguous_authorities_are_refused() {
        for bad in [
            "", "a@b", "a@a", "a:80@a", "a:99999", "a:x", "a..b", "a..", "a/b",
        ] {
            assert!(Origin::parse(false, bad).is_err(), "{bad}");
        }
    }
}
