//! A `postgres://` URL, as libpq reads it, with a `lease` of its own.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{Check, Tls};

const LEASE: Duration = Duration::from_secs(30);
const LEASES: RangeInclusive<Duration> = Duration::from_secs(3)..=Duration::from_secs(3600);
const CONNECTS_WITHIN: Duration = Duration::from_secs(3);

pub(crate) struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    /// How long a gate counts as alive after its last commit.
    pub(super) lease: Duration,
    /// In the URL itself.
    pub has_password: bool,
}

impl Address {
    /// `rest` follows the scheme's `://`. No error quotes it, since it may hold a password.
    pub fn parse(rest: &str) -> Result<Self> {
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        ensure!(
            place
                .split_once('/')
                .is_none_or(|(_, path)| !path.contains('@'))
                && place.matches('@').count() < 2
                && (place.contains('@') || !query.contains('@')),
            "write `@`, `/` and `?` in a name or password as %40, %2F and %3F"
        );
        let (mut tls, mut lease, mut mode) = (Tls::default(), LEASE, "prefer".to_owned());
        let mut for_the_driver = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value = percent_decode_str(value).decode_utf8()?.into_owned();
            match &*key.to_ascii_lowercase() {
                "sslmode" => mode = value.to_ascii_lowercase(),
                "sslrootcert" => tls.roots = Some(value),
                "sslcert" => tls.certificate = Some(value),
                "sslkey" => tls.key = Some(value),
                "lease" => {
                    let given = humantime::parse_duration(&value).ok();
                    lease = given
                        .filter(|lease| LEASES.contains(lease))
                        .context("`lease` is a time from 3s to 1h")?;
                }
                _ => for_the_driver.push(pair),
            }
        }
        let url = format!("postgres://{place}?{}", for_the_driver.join("&"));
        let mut config: Config = url
            .parse()
            .map_err(|error| anyhow!("{:#}", anyhow::Error::from(error)))?;
        let (transport, check) = match (&*mode, tls.roots.as_deref()) {
            ("disable", _) => (SslMode::Disable, Check::Nothing),
            ("verify-full", _) | (_, Some("system")) => (SslMode::Require, Check::IssuerAndName),
            ("verify-ca", None) => bail!(
                "sslmode=verify-ca needs sslrootcert=FILE, since a public CA signs for anyone"
            ),
            ("verify-ca" | "require", Some(_)) => (SslMode::Require, Check::Issuer),
            ("require", None) => (SslMode::Require, Check::Nothing),
            ("allow" | "prefer", None) => (SslMode::Prefer, Check::Nothing),
            ("allow" | "prefer", Some(_)) => (SslMode::Prefer, Check::Issuer),
            _ => bail!(
                "sslmode is one of disable, allow, prefer, require, verify-ca and verify-full"
            ),
        };
        // As in libpq, a Unix socket needs no TLS.
        let is_local = |host: &Host| matches!(host, Host::Unix(_));
        ensure!(!config.get_hosts().is_empty(), "it names no host");
        let all_local = config.get_hosts().iter().all(is_local);
        config.ssl_mode(if all_local {
            SslMode::Disable
        } else {
            transport
        });
        let has_password = config.get_password().is_some();
        if !has_password && let Ok(password) = std::env::var("PGPASSWORD") {
            config.password(password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECTS_WITHIN);
        }
        if config.get_application_name().is_none() {
            config.application_name("writegate");
        }
        // Only keepalives tell a connection that does nothing but listen that its server is gone.
        config.keepalives_idle(config.get_keepalives_idle().min(lease));
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls.client_config(check)?),
            lease,
            has_password,
        })
    }

    /// A gate counts its own lease as lapsed this long before others do, and the server ends a
    /// transaction that stalls for this long.
    pub(super) fn margin(&self) -> Duration {
        self.lease / 3
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ports = self.config.get_ports().iter().chain([&5432]).cycle();
        let hosts = self.config.get_hosts().iter().zip(ports);
        let hosts = hosts.map(|(host, port)| match host {
            Host::Tcp(name) => format!("{name}:{port}"),
            Host::Unix(folder) => folder.display().to_string(),
        });
        let database = self.config.get_dbname().unwrap_or_default();
        write!(
            f,
            "postgres://{}/{database}",
            hosts.collect::<Vec<_>>().join(",")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn neither_an_address_nor_its_errors_show_the_password() {
        let address =
            Address::parse("gate:hunter2@a:1,b:2/fleet?SSLMODE=Require&lease=5s").unwrap();
        assert_eq!(address.to_string(), "postgres://a:1,b:2/fleet");
        assert_eq!(address.lease.as_secs(), 5);
        for (url, cause) in [
            ("gate:x@hunter2@db/fleet", "%40"),
            ("gate:x/hunter2@db/fleet", "%2F"),
            ("gate:x?hunter2@db/fleet", "%3F"),
            ("gate:hunter2@db/fleet?sslmode=verify", "sslmode is one of"),
            (
                "gate:hunter2@db/fleet?sslmode=verify-ca",
                "needs sslrootcert",
            ),
            ("gate:hunter2@db/fleet?sslmod=require", "sslmod"),
            ("gate:hunter2@db/fleet?lease=1ms", "3s to 1h"),
            ("gate:hunter2@/fleet", "no host"),
        ] {
            let error = format!("{:#}", Address::parse(url).err().unwrap());
            assert!(
                error.contains(cause) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
