//! The CA's own certificate and key.

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use time::{Duration, OffsetDateTime};

use super::{CERTIFICATE_FILE, KEY_FILE, random_serial};

const LIFETIME: Duration = Duration::days(3650);

pub(super) struct Root {
    pub certificate: CertificateDer<'static>,
    pub issuer: Issuer<'static, KeyPair>,
}

impl Root {
    pub fn parse(pem: &str, key: KeyPair, now: OffsetDateTime) -> Result<Self> {
        let unreadable = || format!("{CERTIFICATE_FILE} holds no PEM certificate");
        let certificate =
            CertificateDer::from_pem_slice(without_bom(pem).as_bytes()).with_context(unreadable)?;
        let (_, parsed) =
            x509_parser::parse_x509_certificate(&certificate).with_context(unreadable)?;
        ensure!(
            parsed.public_key().raw == key.subject_public_key_info(),
            "{KEY_FILE} is not the key of {CERTIFICATE_FILE}"
        );
        ensure!(parsed.is_ca(), "{CERTIFICATE_FILE} is not a CA certificate");
        let expiry = parsed.validity().not_after.to_datetime();
        ensure!(
            now < expiry,
            "{CERTIFICATE_FILE} expired on {}",
            expiry.date()
        );
        let issuer = Issuer::from_ca_cert_der(&certificate, key).with_context(unreadable)?;
        Ok(Self {
            certificate,
            issuer,
        })
    }
}

pub(super) fn parse_key(pem: &str) -> Result<KeyPair> {
    KeyPair::from_pem(without_bom(pem))
        .with_context(|| format!("{KEY_FILE} holds no PEM private key"))
}

/// The name comes from the key, so that two CAs in one trust store never share a name.
pub(super) fn self_signed(key: &KeyPair, now: OffsetDateTime) -> Result<String> {
    let key_hash = digest(&SHA256, &key.subject_public_key_info());
    let name = format!("writegate CA {}", hex::encode(&key_hash.as_ref()[..4]));
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params.serial_number = Some(random_serial()?);
    params.not_before = now - super::leaf::CLOCK_SKEW;
    params.not_after = now + LIFETIME;
    Ok(params.self_signed(key)?.pem())
}

fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}
