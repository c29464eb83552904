//! Which sites' certificates are believed.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

pub(crate) fn read_roots(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = || {
        let pem = std::fs::read_to_string(path)?;
        let roots: Vec<_> =
            CertificateDer::pem_slice_iter(pem.trim_start_matches('\u{feff}').as_bytes())
                .collect::<Result<_, _>>()?;
        ensure!(!roots.is_empty(), "it holds no PEM certificate");
        Ok(roots)
    };
    read().with_context(|| format!("cannot use --upstream-ca {}", path.display()))
}

/// The system's roots, and the operator's.
pub(super) fn client_config(extra_roots: &[CertificateDer<'static>]) -> Result<ClientConfig> {
    let system = rustls_native_certs::load_native_certs();
    for error in system.errors {
        tracing::warn!("cannot read some of the system's root certificates: {error}");
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(system.certs);
    for root in extra_roots {
        roots
            .add(root.clone())
            .context("a certificate given with --upstream-ca is not valid")?;
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_safe_default_protocol_versions()?;
    if extra_roots.is_empty() {
        return Ok(config.with_root_certificates(roots).with_no_client_auth());
    }
    let verifier = OrGivenItself {
        chains: WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build()?,
        given: extra_roots.to_vec(),
    };
    Ok(config
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

/// `openssl req -x509` marks a self-signed certificate as a CA, and webpki lets no site present a
/// CA's. One that the operator gave, byte for byte, is believed for its own names and dates.
#[derive(Debug)]
struct OrGivenItself {
    chains: Arc<WebPkiServerVerifier>,
    given: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for OrGivenItself {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self
            .chains
            .verify_server_cert(leaf, intermediates, name, ocsp, now)
        {
            // webpki has checked the dates by the time it finds this.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(why)))
                if matches!(why.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
                    && self.given.iter().any(|given| given == leaf) =>
            {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verified => verified,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, leaf, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, leaf, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
