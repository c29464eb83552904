//! TLS to the database, as libpq's `ssl` settings and default files ask for it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::SslMode;

use super::settings::Settings;
use crate::system::tls::{Check, Roots, Verifier, pem, provider, public_key};

/// Each `sslmode`: whether TLS is used, and the least that is checked.
const MODES: &[(&str, (SslMode, Check))] = &[
    ("disable", (SslMode::Disable, Check::Nothing)),
    ("allow", (SslMode::Prefer, Check::Nothing)),
    ("prefer", (SslMode::Prefer, Check::Nothing)),
    ("require", (SslMode::Require, Check::Nothing)),
    ("verify-ca", (SslMode::Require, Check::Issuer)),
    ("verify-full", (SslMode::Require, Check::IssuerAndName)),
];
const VERSIONS: &[(&str, u8)] = &[("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];

pub(super) struct Tls {
    pub mode: SslMode,
    pub client: ClientConfig,
}

impl Tls {
    /// `home` is the user's home folder, whose `.postgresql` holds the default files.
    pub fn new(settings: &Settings, home: Option<&Path>) -> Result<Self> {
        let mode = settings.choice("sslmode", MODES)?;
        let (mut mode, mut check) = mode.unwrap_or((SslMode::Prefer, Check::Nothing));
        let files = Files { settings, home };
        let mut roots = Roots::given(&[])?;
        let mut identity = None;
        if mode != SslMode::Disable {
            match files.find("sslrootcert", "root.crt") {
                Some(file) if file == Path::new("system") => {
                    mode = SslMode::Require;
                    check = Check::IssuerAndName;
                    roots = roots.and_system();
                }
                Some(file) => {
                    roots = pem::read_certificates(&file)
                        .and_then(|given| Roots::given(&given))
                        .with_context(|| files.cannot_use("sslrootcert"))?;
                    if check == Check::Nothing {
                        check = Check::Issuer;
                    }
                }
                None if check == Check::IssuerAndName => roots = roots.and_system(),
                None => ensure!(
                    check == Check::Nothing,
                    "{}=verify-ca needs sslrootcert=FILE, since a public CA signs for anyone",
                    settings.source("sslmode")
                ),
            }
            identity = files.identity()?;
        }
        if check != Check::Nothing
            && let Some(list) = files.find("sslcrl", "root.crl")
        {
            let list = list.display();
            bail!("{list}, the default sslcrl, is not supported: revocation lists are not checked");
        }
        let builder = Verifier::new(roots, check).client(&versions(settings)?)?;
        let mut client = match identity {
            Some(identity) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        };
        let sends_name = settings.choice("sslsni", &[("0", false), ("1", true)])?;
        client.enable_sni = sends_name.unwrap_or(true);
        // A server takes sslnegotiation=direct only with this.
        client.alpn_protocols = vec![b"postgresql".into()];
        Ok(Self { mode, client })
    }
}

fn versions(settings: &Settings) -> Result<Vec<&'static SupportedProtocolVersion>> {
    const OLDEST: &str = "ssl_min_protocol_version";
    const NEWEST: &str = "ssl_max_protocol_version";
    let oldest = settings.choice(OLDEST, VERSIONS)?.unwrap_or(2);
    let newest = settings.choice(NEWEST, VERSIONS)?.unwrap_or(3);
    let versions: Vec<_> = [(2, &TLS12), (3, &TLS13)]
        .into_iter()
        .filter_map(|(minor, version)| (oldest..=newest).contains(&minor).then_some(version))
        .collect();
    ensure!(
        !versions.is_empty(),
        "{} and {} leave neither TLSv1.2 nor TLSv1.3",
        settings.source(OLDEST),
        settings.source(NEWEST)
    );
    Ok(versions)
}

struct Files<'a> {
    settings: &'a Settings,
    home: Option<&'a Path>,
}

impl Files<'_> {
    /// The file that the setting names, or else the default one if it exists.
    fn find(&self, keyword: &str, default: &str) -> Option<PathBuf> {
        let default =
            || Some(self.home?.join(".postgresql").join(default)).filter(|it| it.exists());
        self.settings.text(keyword).map(Into::into).or_else(default)
    }

    fn cannot_use(&self, keyword: &'static str) -> String {
        format!("cannot use {}", self.settings.source(keyword))
    }

    /// The client's certificate and key. They are matched here, since rustls would refuse a
    /// certificate of version 1.
    fn identity(&self) -> Result<Option<CertifiedKey>> {
        if self.settings.text("sslcertmode") == Some("disable") {
            return Ok(None);
        }
        let certificate = self.find("sslcert", "postgresql.crt");
        if certificate.is_none() && self.settings.text("sslkey").is_none() {
            return Ok(None);
        }
        let (certificate, key) = certificate
            .zip(self.find("sslkey", "postgresql.key"))
            .context("sslcert and sslkey go together")?;
        let chain =
            pem::read_certificates(&certificate).with_context(|| self.cannot_use("sslcert"))?;
        let signer = pem::read_private_key(&key)
            .and_then(|key| Ok(provider().key_provider.load_private_key(key)?))
            .with_context(|| self.cannot_use("sslkey"))?;
        ensure!(
            public_key(&chain[0]).ok() == signer.public_key(),
            "{} is not the key of {}",
            key.display(),
            certificate.display()
        );
        Ok(Some(CertifiedKey::new(chain, signer)))
    }
}
