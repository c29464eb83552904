//! Certificates for the origins, made afresh in each test run.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub(super) type Authority = CertifiedIssuer<'static, KeyPair>;

pub(super) static SITE_CA: LazyLock<Authority> = LazyLock::new(|| authority("Test sites' CA"));

/// The CA that a gate must trust to reach a TLS origin.
pub(crate) fn site_ca_pem() -> String {
    SITE_CA.pem()
}

/// TLS for a site at 127.0.0.1 that a gate trusts.
pub(crate) fn site_acceptor(protocols: &[&str]) -> TlsAcceptor {
    acceptor(&SITE_CA, &["127.0.0.1"], protocols)
}

pub(super) fn authority(name: &str) -> Authority {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

pub(super) fn acceptor(issuer: &Authority, names: &[&str], protocols: &[&str]) -> TlsAcceptor {
    let key = KeyPair::generate().unwrap();
    let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
    let params = CertificateParams::new(names).unwrap();
    let chain = vec![params.signed_by(&key, issuer).unwrap().der().clone()];
    let mut config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())
        .unwrap();
    config.alpn_protocols = protocols.iter().map(|&name| name.into()).collect();
    Arc::new(config).into()
}

pub(super) fn connector(ca_file: &Path, protocol: &str) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    let ca = CertificateDer::from_pem_file(ca_file).unwrap();
    roots.add(ca).unwrap();
    let mut config = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![protocol.into()];
    Arc::new(config).into()
}
