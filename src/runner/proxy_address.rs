//! Where a client finds a gate.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

use crate::model::Origin;

/// Displays as `http://host:port`. Chromium connects directly when it cannot parse its proxy, and
/// reads `,`, `;` and `=` as a list of proxies, so only a plain host and port are accepted.
#[derive(Clone, Debug)]
pub(crate) struct ProxyAddress(Origin);

const SYNTAX: &str = "expected a gate's host and port, such as 127.0.0.1:8080";

impl FromStr for ProxyAddress {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        let authority = text.strip_prefix("http://").unwrap_or(&text);
        let authority = authority.trim_end_matches('/');
        let origin = Origin::parse(false, authority).ok().context(SYNTAX)?;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:[]".contains(c);
        let names_port = origin.port != 0 && authority.ends_with(&format!(":{}", origin.port));
        ensure!(names_port && origin.host.chars().all(is_plain), SYNTAX);
        Ok(Self::reachable(origin))
    }
}

impl From<SocketAddr> for ProxyAddress {
    fn from(address: SocketAddr) -> Self {
        let host = match address {
            SocketAddr::V4(v4) => v4.ip().to_string(),
            SocketAddr::V6(v6) => format!("[{}]", v6.ip()),
        };
        Self::reachable(Origin {
            secure: false,
            host: host.into(),
            port: address.port(),
        })
    }
}

impl ProxyAddress {
    /// A gate that listens on every interface is reached on loopback.
    fn reachable(mut origin: Origin) -> Self {
        match &*origin.host {
            "0.0.0.0" => origin.host = "127.0.0.1".into(),
            "[::]" => origin.host = "[::1]".into(),
            _ => {}
        }
        Self(origin)
    }
}

impl fmt::Display for ProxyAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http://{}:{}", self.0.host, self.0.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_are_understood() {
        for (typed, meant) in [
            ("127.0.0.1:8080", "http://127.0.0.1:8080"),
            ("HTTP://Localhost:80/", "http://localhost:80"),
            ("0.0.0.0:8080", "http://127.0.0.1:8080"),
            ("[::]:8080", "http://[::1]:8080"),
        ] {
            assert_eq!(typed.parse::<ProxyAddress>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn what_chromium_could_read_as_no_proxy_is_refused() {
        for bad in [
            "",
            "8080",
            "gate",
            "gate:0",
            "direct://",
            "a:1,direct://",
            "ftp=a:1",
            "a;b:1",
            "socks5://a:1",
        ] {
            assert!(bad.parse::<ProxyAddress>().is_err(), "{bad}");
        }
    }
}
