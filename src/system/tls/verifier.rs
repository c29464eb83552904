//! Decides whether to trust a server's certificate.

use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{
    WantsClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name,
};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, PeerMisbehaved,
    RootCertStore, SignatureScheme, SupportedProtocolVersion,
};

use super::certificate::{Certificate, public_key};
use super::provider;

#[derive(Debug)]
pub(crate) struct Roots {
    anchors: RootCertStore,
    /// The roots that the operator gave.
    given: Vec<CertificateDer<'static>>,
    has_system: bool,
}

impl Roots {
    pub fn given(given: &[CertificateDer<'static>]) -> Result<Self> {
        let mut anchors = RootCertStore::empty();
        for (index, root) in given.iter().enumerate() {
            let invalid = || format!("certificate {} is not valid", index + 1);
            anchors.add(root.clone()).with_context(invalid)?;
        }
        Ok(Self {
            anchors,
            given: given.to_vec(),
            has_system: false,
        })
    }

    pub fn and_system(mut self) -> Self {
        let system = rustls_native_certs::load_native_certs();
        for error in system.errors {
            tracing::warn!("cannot read some of the system's root certificates: {error}");
        }
        self.anchors.add_parsable_certificates(system.certs);
        self.has_system = true;
        self
    }
}

/// How much of a certificate is checked. In every case the server must prove that it has the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Check {
    Nothing,
    Issuer,
    IssuerAndName,
}

#[derive(Debug)]
pub(crate) struct Verifier {
    roots: Roots,
    check: Check,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(roots: Roots, check: Check) -> Self {
        Self {
            roots,
            check,
            algorithms: provider().signature_verification_algorithms,
        }
    }

    pub fn client(
        self,
        versions: &[&'static SupportedProtocolVersion],
    ) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
        Ok(ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(versions)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self)))
    }

    /// Returns whether the certificate's common name may stand for a subjectAltName.
    ///
    /// Where the operator's roots are the only ones, they may issue as OpenSSL's commands do by
    /// default: a certificate of version 1, with a common name alone. Public CAs may not.
    fn check_issuer(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<bool, Error> {
        let Roots { anchors, given, .. } = &self.roots;
        if given.iter().any(|root| root == leaf) {
            let itself = Certificate::parse(leaf)?;
            if itself.can_be_a_root() {
                itself.check_usable(now)?;
                return Ok(true);
            }
        }
        let is_private = !self.roots.has_system;
        if is_private
            && let Ok(old) = Certificate::parse(leaf)
            && old.is_version_1()
        {
            old.check_usable(now)?;
            let mut roots = given.iter().flat_map(|root| Certificate::parse(root));
            return match roots.any(|root| old.is_signed_by(&root, self.algorithms.all, now)) {
                true => Ok(true),
                false => Err(CertificateError::UnknownIssuer.into()),
            };
        }
        let parsed = ParsedCertificate::try_from(leaf)?;
        let all = self.algorithms.all;
        verify_server_cert_signed_by_trust_anchor(&parsed, anchors, intermediates, now, all)?;
        let is_unconstrained = |der: &CertificateDer<'_>| {
            Certificate::parse(der).is_ok_and(|ca| ca.is_unconstrained())
        };
        Ok(is_private
            && given.iter().all(is_unconstrained)
            && intermediates.iter().all(is_unconstrained))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check == Check::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let common_name_counts = self.check_issuer(leaf, intermediates, now)?;
        if self.check == Check::IssuerAndName
            && !(common_name_counts && Certificate::parse(leaf)?.has_common_name(name))
        {
            let parsed = ParsedCertificate::try_from(leaf);
            verify_server_name(&parsed.or(Err(CertificateError::NotValidForName))?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    /// rustls's own function would refuse a certificate of version 1, so this takes the bare key.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let mut schemes = self.algorithms.mapping.iter();
        let (_, algorithms) = schemes
            .find(|(scheme, _)| *scheme == signed.scheme)
            .ok_or(PeerMisbehaved::SignedHandshakeWithUnadvertisedSigScheme)?;
        let key = public_key(leaf)?;
        let key =
            webpki::RawPublicKeyEntity::try_from(&key).or(Err(CertificateError::BadEncoding))?;
        // In TLS 1.2 a scheme does not fix the curve, so it stands for several algorithms.
        let mut results = algorithms
            .iter()
            .map(|algorithm| key.verify_signature(*algorithm, message, signed.signature()));
        match results.any(|result| result.is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(leaf)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
