//! Which sites' certificates are trusted, and which sites are shown a certificate of the gate's.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::Resumption;
use rustls::pki_types::CertificateDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DEFAULT_VERSIONS};
use tokio_rustls::TlsConnector;

use crate::model::Origin;
use crate::policy::HostPattern;
use crate::system::tls::{Check, Roots, Verifier, pem, provider, public_key};

pub(crate) fn read_roots(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    pem::read_certificates(path)
        .with_context(|| format!("cannot use --upstream-ca {}", path.display()))
}

/// A certificate and its key, for the sites that `hosts` names.
pub(crate) struct ClientCertificate {
    hosts: HostPattern,
    key: Arc<CertifiedKey>,
}

impl ClientCertificate {
    /// `flag` is `GLOB=PEM`, or `GLOB=PEM,KEY` if the key has a file of its own.
    pub fn read(flag: &str) -> Result<Self> {
        let (hosts, files) = flag
            .split_once('=')
            .context("it takes GLOB=PEM or GLOB=PEM,KEY")?;
        let hosts = hosts.parse().map_err(|why| anyhow::anyhow!("{why}"))?;
        let (chain_file, key_file) = files.split_once(',').unwrap_or((files, files));
        let chain = pem::read_certificates(chain_file.as_ref())?;
        let key = pem::read_private_key(key_file.as_ref())?;
        let signer = provider().key_provider.load_private_key(key)?;
        ensure!(
            public_key(&chain[0]).ok() == signer.public_key(),
            "{key_file} does not hold the key of the first certificate in {chain_file}"
        );
        let key = Arc::new(CertifiedKey::new(chain, signer));
        Ok(Self { hosts, key })
    }
}

/// The TLS settings for each site.
pub(super) struct SiteTls {
    anonymous: TlsConnector,
    with_certificate: Vec<(HostPattern, TlsConnector)>,
}

impl SiteTls {
    /// Trusts the system's roots, and the operator's.
    pub fn new(
        extra_roots: &[CertificateDer<'static>],
        certificates: &[ClientCertificate],
    ) -> Result<Self> {
        let roots = Roots::given(extra_roots).context("cannot use --upstream-ca")?;
        let verifier = Verifier::new(roots.and_system(), Check::IssuerAndName);
        let anonymous = verifier.client(DEFAULT_VERSIONS)?.with_no_client_auth();
        let with_certificate = certificates
            .iter()
            .map(|it| (it.hosts.clone(), presenting(&anonymous, it)))
            .collect();
        Ok(Self {
            anonymous: Arc::new(anonymous).into(),
            with_certificate,
        })
    }

    pub fn connector(&self, site: &Origin) -> &TlsConnector {
        self.with_certificate
            .iter()
            .find(|(hosts, _)| hosts.matches(site))
            .map_or(&self.anonymous, |(_, connector)| connector)
    }
}

fn presenting(anonymous: &ClientConfig, certificate: &ClientCertificate) -> TlsConnector {
    let mut config = anonymous.clone();
    let key = Arc::clone(&certificate.key);
    config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key));
    // Sessions are cached by host name alone, and a resumed one keeps the identity that it had.
    config.resumption = Resumption::default();
    Arc::new(config).into()
}
