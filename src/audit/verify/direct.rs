//! Picks out, from the connections that went around the gate, those that went to a site.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::Serialize;

use super::{Criteria, RequestEntry};
use crate::model::Origin;

const WEB_PORTS: [u16; 2] = [80, 443];
const LOCALHOST: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// What watching a run's connections found.
pub(crate) struct Watched {
    pub connections: Vec<DirectConnection>,
    /// False if the watch failed part of the way, so that there may have been more.
    pub is_complete: bool,
}

/// A connection that a process of the run made without the gate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DirectConnection {
    pub to: SocketAddr,
    pub program: String,
}

/// A program that connected directly to a site.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Bypass {
    /// Its host and port.
    pub site: String,
    pub program: String,
}

/// The hosts that the gate served or that `--expect-host` names, each with its ports. A host has
/// none if it was named without one and never served.
pub(crate) struct Sites(BTreeMap<String, BTreeSet<u16>>);

impl Sites {
    pub fn expected_by(criteria: &Criteria) -> Self {
        let mut sites = Self(BTreeMap::new());
        for pattern in &criteria.hosts {
            if let Some(host) = pattern.plain_host() {
                sites.add(host, pattern.port());
            }
        }
        sites
    }

    pub fn add_if_served(&mut self, RequestEntry { facts, .. }: &RequestEntry) {
        if facts.was_judged()
            && !facts.is_browsers_own()
            && let Some(Origin { host, port, .. }) = super::origin_of(facts)
        {
            self.add(&host, Some(port));
        }
    }

    fn add(&mut self, host: &str, port: Option<u16>) {
        self.0.entry(host.into()).or_default().extend(port);
    }

    /// `look_up` gives a host's addresses. It is asked only if a connection's port could be the site's.
    pub fn reached_by(
        &self,
        connections: &[DirectConnection],
        look_up: impl Fn(&str) -> Vec<IpAddr>,
    ) -> BTreeSet<Bypass> {
        let mut bypasses = BTreeSet::new();
        for (host, ports) in &self.0 {
            let addresses = LazyCell::new(|| look_up(host));
            for DirectConnection { to, program } in connections {
                let is_reached = |address: &IpAddr| canonical(*address) == canonical(to.ip());
                if could_be_site(ports, *to) && addresses.iter().any(is_reached) {
                    bypasses.insert(Bypass {
                        site: format!("{host}:{}", to.port()),
                        program: program.clone(),
                    });
                }
            }
        }
        bypasses
    }
}

/// A host's other ports are left out, since databases and drivers listen there. If the site's port
/// is not known, any could be it, except on localhost, where drivers always listen.
fn could_be_site(ports: &BTreeSet<u16>, to: SocketAddr) -> bool {
    let is_web_port = WEB_PORTS.contains(&to.port());
    if ports.is_empty() {
        return is_web_port || canonical(to.ip()) != LOCALHOST;
    }
    ports.contains(&to.port()) || (is_web_port && WEB_PORTS.iter().any(|it| ports.contains(it)))
}

/// One server usually answers at `127.0.0.1`, `::1` and `0.0.0.0` alike.
fn canonical(address: IpAddr) -> IpAddr {
    let address = address.to_canonical();
    match address.is_unspecified() || address == Ipv6Addr::LOCALHOST {
        true => LOCALHOST,
        false => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_known_by_any_of_its_addresses_and_only_on_its_ports() {
        for (host, port, to, is_bypass) in [
            ("127.0.0.1", Some(3000), "[::1]:3000", true),
            ("0.0.0.0", Some(3000), "127.0.0.1:3000", true),
            ("127.0.0.1", Some(3000), "127.0.0.2:3000", false),
            ("127.0.0.1", None, "127.0.0.1:9222", false),
            ("192.0.2.1", Some(443), "192.0.2.1:80", true),
            ("192.0.2.1", Some(443), "192.0.2.1:5432", false),
            ("192.0.2.1", None, "192.0.2.1:8443", true),
        ] {
            let mut sites = Sites(BTreeMap::new());
            sites.add(host, port);
            let connection = DirectConnection {
                to: to.parse().unwrap(),
                program: "curl".into(),
            };
            let found = sites.reached_by(&[connection], |host| vec![host.parse().unwrap()]);
            assert_eq!(!found.is_empty(), is_bypass, "{host} {port:?} {to}");
        }
    }
}
