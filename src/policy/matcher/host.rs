//! The `hosts` of a rule, and `--only-host`.

use std::net::Ipv6Addr;
use std::str::FromStr;

use super::{BadPattern, Case, Glob, Segments};
use crate::model::{Origin, canonical_host};

const HINT: &str = "write a host alone, such as `example.com`, `*.example.com` or `localhost:8000`";

#[derive(Clone, Debug)]
pub(crate) struct HostPattern {
    labels: Segments,
    port: Option<u16>,
    /// None for a glob.
    plain_host: Option<String>,
}

impl HostPattern {
    pub fn matches(&self, origin: &Origin) -> bool {
        self.port.is_none_or(|port| port == origin.port)
            && self.labels.matches(&origin.host, Case::Exact)
    }

    pub fn covers(&self, other: &Self) -> bool {
        (self.port.is_none() || self.port == other.port)
            && self.labels.covers(&other.labels, Case::Exact)
    }

    pub fn plain_host(&self) -> Option<&str> {
        self.plain_host.as_deref()
    }

    pub fn port(&self) -> Option<u16> {
        self.port
    }

    pub fn labels(&self) -> &Segments {
        &self.labels
    }
}

impl FromStr for HostPattern {
    type Err = BadPattern;

    fn from_str(pattern: &str) -> Result<Self, BadPattern> {
        let pattern = pattern.trim();
        if pattern.contains('/') {
            return Err(BadPattern::new("a host has no scheme or path", HINT));
        }
        if pattern.parse::<Ipv6Addr>().is_ok() {
            return format!("[{pattern}]").parse();
        }
        let (host, port) = match pattern.rsplit_once(':') {
            Some((host, "*")) => (host, None),
            Some((host, port)) if !port.contains(']') => {
                let bad = |_| BadPattern::new("the port is not a number up to 65535", HINT);
                (host, Some(port.parse().map_err(bad)?))
            }
            _ => (pattern, None),
        };
        let labels = Segments::parse(&canonical_pattern(host)?, b'.')?;
        let is_plain = Glob::is_plain(host) || host.contains(':');
        let plain_host = canonical_host(host).ok().filter(|_| is_plain);
        Ok(Self {
            labels,
            port,
            plain_host,
        })
    }
}

/// Spells the pattern as `Origin` spells hosts.
fn canonical_pattern(host: &str) -> Result<String, BadPattern> {
    let bad = || BadPattern::new("not a valid host", HINT);
    if host.contains([' ', '@']) || host.contains(',') && !host.contains('{') {
        return Err(bad());
    }
    if Glob::is_plain(host) || host.contains(':') {
        let name = canonical_host(host).map_err(|_| bad())?;
        return Ok(globset::escape(&name));
    }
    let mut labels = Vec::new();
    for label in host.strip_suffix('.').unwrap_or(host).split('.') {
        match label {
            "" => return Err(bad()),
            "*" if labels.is_empty() => labels.push("*.**".to_owned()),
            _ if label.is_ascii() => labels.push(label.to_ascii_lowercase()),
            _ if Glob::is_plain(label) => labels.push(canonical_host(label).map_err(|_| bad())?),
            _ => {
                return Err(BadPattern::new(
                    "a label cannot be both a glob and non-ASCII",
                    "list the hosts, or use `*` for the whole label",
                ));
            }
        }
    }
    Ok(labels.join("."))
}
