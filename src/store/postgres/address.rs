//! Where the database is and how to sign in: a `postgres://` URL and the `PG*` variables, as libpq
//! reads them, with a `lease` of its own.

use std::fmt;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connect::Role;
use super::settings::Settings;
use super::tls::Tls;

const LEASE: Duration = Duration::from_secs(30);
const LEASES: RangeInclusive<Duration> = Duration::from_secs(3)..=Duration::from_secs(3600);
const PORT: u16 = 5432;

pub(crate) struct Address {
    pub(super) servers: Vec<Server>,
    /// What is the same for every server.
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    /// Every server is tried for the first role before any is tried for the next.
    pub(super) roles: &'static [Role],
    pub(super) shuffles: bool,
    /// For each address, if the operator set it.
    pub(super) connect_timeout: Option<Duration>,
    pub(super) passfile: Option<PathBuf>,
    /// How long a gate counts as alive after its last commit.
    pub(super) lease: Duration,
    /// Whether the URL itself has a password.
    pub has_password: bool,
}

#[derive(Clone)]
pub(super) struct Server {
    /// A name, an address, or the folder of a Unix socket.
    pub host: String,
    /// Dialled in place of the host, which is still the name that the certificate must have.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Server {
    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.host.starts_with('/')
    }
}

impl Address {
    /// `rest` follows the scheme's `://`. No error quotes it, since it may hold a password.
    pub fn parse(rest: &str) -> Result<Self> {
        let environment = |name: &str| std::env::var_os(name).map(OsStringExt::into_vec);
        let settings = Settings::read(rest, environment)?;
        Self::new(&settings, dirs::home_dir().as_deref())
    }

    fn new(settings: &Settings, home: Option<&Path>) -> Result<Self> {
        let lease = settings.text("lease").map(humantime::parse_duration);
        let lease = (lease.unwrap_or(Ok(LEASE)).ok())
            .filter(|lease| LEASES.contains(lease))
            .context("`lease` is a time from 3s to 1h")?;
        let tls = Tls::new(settings, home)?;
        let mut config = Config::new();
        config.ssl_mode(tls.mode);
        set_login(&mut config, settings)?;
        set_keepalives(&mut config, settings, lease)?;
        let roles = settings.choice("target_session_attrs", Role::CHOICES)?;
        let orders = [("disable", false), ("random", true)];
        let shuffles = settings.choice("load_balance_hosts", &orders)?;
        let passfile = settings.text("passfile").map(PathBuf::from);
        Ok(Self {
            servers: servers(settings)?,
            tls: MakeRustlsConnect::new(tls.client),
            roles: roles.unwrap_or(&[Role::Any]),
            shuffles: shuffles.unwrap_or(false),
            connect_timeout: positive(settings, "connect_timeout")?.map(Duration::from_secs),
            passfile: passfile.or_else(|| Some(home?.join(".pgpass"))),
            lease,
            has_password: config.get_password().is_some()
                && settings.source("password") == "password",
            config,
        })
    }

    /// A gate counts its own lease as lapsed this long before others do, and the server ends a
    /// transaction that stalls for this long.
    pub(super) fn margin(&self) -> Duration {
        self.lease / 3
    }
}

fn servers(settings: &Settings) -> Result<Vec<Server>> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|key| settings.list(key));
    let count = hosts.len().max(addresses.len());
    ensure!(count > 0, "it names no host");
    let lengths = [
        ("host", hosts.len(), 0),
        ("hostaddr", addresses.len(), 0),
        ("port", ports.len(), 1),
    ];
    for (keyword, length, for_all) in lengths {
        ensure!(
            length == count || length <= for_all,
            "{} lists {length} for {count} servers",
            settings.source(keyword)
        );
    }
    let invalid = |keyword, what| format!("{} is not {what}", settings.source(keyword));
    let server = |index: usize| {
        let address = addresses.get(index).filter(|text| !text.is_empty());
        let address = address.map(|text| text.parse::<IpAddr>()).transpose();
        let address = address.with_context(|| invalid("hostaddr", "an IP address"))?;
        let port = ports.get(index).or(ports.first());
        let port = (port.filter(|text| !text.is_empty()))
            .map_or(Ok(PORT), |text| text.trim().parse())
            .with_context(|| invalid("port", "a port"))?;
        let host = match (hosts.get(index).copied().unwrap_or_default(), address) {
            ("", None) => bail!("it names no host"),
            (host, _) if host.starts_with('@') => {
                bail!(invalid("host", "supported as an abstract socket"))
            }
            (host, Some(address)) if host.is_empty() || host.starts_with('/') => {
                address.to_string()
            }
            (host, _) => host.to_owned(),
        };
        Ok(Server {
            host,
            address,
            port,
        })
    };
    (0..count).map(server).collect()
}

fn set_login(config: &mut Config, settings: &Settings) -> Result<()> {
    if let Some(user) = settings.text("user") {
        config.user(user);
    }
    if let Some(password) = settings.bytes("password") {
        config.password(password);
    }
    if let Some(database) = settings.text("dbname") {
        config.dbname(database);
    }
    if let Some(options) = settings.text("options") {
        let lower = options.to_ascii_lowercase().replace('-', "_");
        if lower.contains("search_path") && !lower.contains("search_path=writegate") {
            let source = settings.source("options");
            tracing::warn!(
                "search_path in {source} is not used: the store is always in the schema `writegate`"
            );
        }
        config.options(options);
    }
    let name = settings.text("application_name");
    let name = name.or(settings.text("fallback_application_name"));
    config.application_name(name.unwrap_or("writegate"));
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    if let Some(binding) = settings.choice("channel_binding", &bindings)? {
        config.channel_binding(binding);
    }
    let negotiations = [("postgres", false), ("direct", true)];
    if settings.choice("sslnegotiation", &negotiations)? == Some(true) {
        ensure!(
            config.get_ssl_mode() == SslMode::Require,
            "{}=direct needs sslmode=require or stricter",
            settings.source("sslnegotiation")
        );
        config.ssl_negotiation(SslNegotiation::Direct);
    }
    Ok(())
}

fn set_keepalives(config: &mut Config, settings: &Settings, lease: Duration) -> Result<()> {
    config.keepalives(settings.number::<i32>("keepalives")? != Some(0));
    // Only keepalives tell a connection that does nothing but listen that its server is gone.
    let idle = positive(settings, "keepalives_idle")?.map_or(lease, Duration::from_secs);
    config.keepalives_idle(idle.min(lease));
    if let Some(seconds) = positive(settings, "keepalives_interval")? {
        config.keepalives_interval(Duration::from_secs(seconds));
    }
    if let Some(count) = positive(settings, "keepalives_count")? {
        config.keepalives_retries(count.try_into()?);
    }
    if let Some(millis) = positive(settings, "tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(millis));
    }
    Ok(())
}

/// Zero or less leaves the default.
fn positive(settings: &Settings, keyword: &'static str) -> Result<Option<u64>> {
    let number = settings.number::<i32>(keyword)?;
    Ok(number.filter(|it| *it > 0).map(|it| it as u64))
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dialled = self.address.map_or(self.host.clone(), |it| it.to_string());
        match self.port {
            _ if self.is_socket() => f.write_str(&dialled),
            port if dialled.contains(':') => write!(f, "[{dialled}]:{port}"),
            port => write!(f, "{dialled}:{port}"),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers: Vec<_> = self.servers.iter().map(Server::to_string).collect();
        let database = self.config.get_dbname().unwrap_or_default();
        write!(f, "postgres://{}/{database}", servers.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::{Address, Settings};

    fn parse(url: &str) -> anyhow::Result<Address> {
        Address::new(&Settings::read(url, |_| None)?, None)
    }

    #[test]
    fn neither_an_address_nor_its_errors_show_the_password() {
        let address = parse("gate:hunter2@a:1,b:2/fleet?SSLMODE=Require&lease=5s").unwrap();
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
            ("gate:hunter2/fleet", "not a port"),
        ] {
            let error = format!("{:#}", parse(url).err().unwrap());
            assert!(
                error.contains(cause) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
