//! The certificate with which the gate answers as one host.

use std::sync::Arc;

use anyhow::Result;
use rcgen::{
    CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::{NamedGroup, ServerConfig};
use time::{Duration, OffsetDateTime};

use super::random_serial;
use super::root::Root;

/// How far a client's clock may lag behind the gate's.
pub(super) const CLOCK_SKEW: Duration = Duration::days(1);
const LIFETIME: Duration = Duration::days(30);
const RENEW_AFTER: Duration = Duration::days(15);
/// X.509's limit. Clients match the alternative name, which has none.
const MAX_COMMON_NAME: usize = 64;

pub(super) struct Leaf {
    pub config: Arc<ServerConfig>,
    issued: OffsetDateTime,
}

impl Leaf {
    pub fn issue(root: &Root, host: &str, now: OffsetDateTime) -> Result<Self> {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let certificate = params(host, now)?.signed_by(&key, &root.issuer)?;
        // Chromium's trust by SPKI hash looks only at certificates that the server sends.
        let chain = [&[certificate.into()], &*root.anchor.chain].concat();
        let mut provider = rustls::crypto::aws_lc_rs::default_provider();
        // rustls ranks P-384 above X25519, and would spend a round trip on asking for that slower key.
        provider
            .kx_groups
            .retain(|group| group.name() != NamedGroup::secp384r1);
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key.into())?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self {
            config: Arc::new(config),
            issued: now,
        })
    }

    /// Uses the wall clock, which keeps running while a laptop sleeps and may be set back.
    pub fn is_fresh(&self, now: OffsetDateTime) -> bool {
        (-CLOCK_SKEW..RENEW_AFTER).contains(&(now - self.issued))
    }
}

fn params(host: &str, now: OffsetDateTime) -> Result<CertificateParams> {
    let mut params = CertificateParams::new([host.to_owned()])?;
    params.distinguished_name = DistinguishedName::new();
    let name = &mut params.distinguished_name;
    name.push(DnType::OrganizationName, "writegate");
    if host.len() <= MAX_COMMON_NAME {
        name.push(DnType::CommonName, host);
    }
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    params.serial_number = Some(random_serial()?);
    params.not_before = now - CLOCK_SKEW;
    params.not_after = now + LIFETIME;
    Ok(params)
}
