//! The public half of a CA: what clients trust.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use time::OffsetDateTime;

use crate::system::tls;

#[derive(Clone)]
pub(crate) struct Anchor {
    path: PathBuf,
    /// The CA's certificate, then those of the CAs above it. Never empty.
    pub(super) chain: Vec<CertificateDer<'static>>,
    pub(super) spki: Vec<u8>,
    pub(super) subject: Vec<u8>,
    pub expiry: OffsetDateTime,
}

impl Anchor {
    pub(super) fn parse(pem: &str, path: &Path, now: OffsetDateTime) -> Result<Self> {
        let name = path.display();
        let unreadable = || format!("{name} holds no PEM certificate");
        let chain = tls::pem::certificates(pem.as_bytes(), path)?;
        let first = chain.first().with_context(unreadable)?;
        let (_, parsed) = x509_parser::parse_x509_certificate(first).with_context(unreadable)?;
        ensure!(
            parsed.is_ca(),
            "{name} is not a CA certificate: it needs basicConstraints=CA:TRUE"
        );
        let usage = parsed.key_usage().with_context(unreadable)?;
        ensure!(
            usage.is_none_or(|usage| usage.value.key_cert_sign()),
            "{name} may not sign certificates: it needs keyUsage=keyCertSign"
        );
        let start = parsed.validity().not_before.to_datetime();
        ensure!(start <= now, "{name} is not valid until {start}");
        let expiry = parsed.validity().not_after.to_datetime();
        ensure!(now < expiry, "{name} expired on {}", expiry.date());
        Ok(Self {
            path: path.to_owned(),
            spki: parsed.public_key().raw.to_vec(),
            subject: parsed.subject().as_raw().to_vec(),
            expiry,
            chain,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn certificate(&self) -> &CertificateDer<'static> {
        &self.chain[0]
    }

    /// The certificates alone, whatever else their file holds.
    pub fn pem(&self) -> String {
        let block = |der: &CertificateDer<'_>| pem::Pem::new("CERTIFICATE", der.to_vec());
        let unix = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        pem::encode_many_config(&self.chain.iter().map(block).collect::<Vec<_>>(), unix)
    }

    /// The certificate's SHA-256, spelled as browsers and `openssl x509 -fingerprint` show it.
    pub fn fingerprint(&self) -> String {
        let hash = digest(&SHA256, self.certificate());
        let pairs: Vec<_> = hash.as_ref().iter().map(|b| format!("{b:02X}")).collect();
        pairs.join(":")
    }

    /// The public key's SHA-256 in base64, by which Chromium can be told to trust this CA.
    pub fn spki_hash(&self) -> String {
        BASE64_STANDARD.encode(digest(&SHA256, &self.spki))
    }
}
