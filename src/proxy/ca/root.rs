//! The CA's own certificate and key.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use time::{Duration, OffsetDateTime};

use super::{Anchor, random_serial};
use crate::system::tls;

const LIFETIME: Duration = Duration::days(3650);

pub(super) struct Root {
    pub anchor: Anchor,
    pub issuer: Issuer<'static, KeyPair>,
}

impl Root {
    pub fn new(anchor: Anchor, key: KeyPair, key_path: &Path) -> Result<Self> {
        let name = anchor.path().display();
        let key_name = key_path.display();
        ensure!(
            anchor.spki == key.subject_public_key_info(),
            "{key_name} is not the key of {name}"
        );
        let issuer = Issuer::from_ca_cert_der(anchor.certificate(), key)
            .with_context(|| format!("cannot sign as {name}"))?;
        // rcgen keeps one value of each attribute, and clients would refuse a leaf that misnames its CA.
        let trial = CertificateParams::default().signed_by(issuer.key(), &issuer)?;
        let (_, trial) = x509_parser::parse_x509_certificate(trial.der())?;
        ensure!(
            trial.issuer().as_raw() == anchor.subject,
            "the subject of {name} repeats an attribute, such as DC or OU, which the gate cannot \
             sign under; issue it a CA with a plainer name"
        );
        Ok(Self { anchor, issuer })
    }
}

pub(super) fn parse_key(pem: &str, path: &Path) -> Result<KeyPair> {
    let name = path.display();
    let key = tls::pem::private_key(pem.as_bytes(), path)?;
    KeyPair::try_from(&key).ok().with_context(|| {
        format!("{name} is not an unencrypted RSA (2048 bits or more), ECDSA or Ed25519 key")
    })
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
