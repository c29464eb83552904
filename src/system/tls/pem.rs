//! Reads certificates and keys from PEM.

use std::path::Path;

use anyhow::{Context, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// Returns at least one.
pub(crate) fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    certificates(&read(path)?, path)
}

pub(crate) fn read_private_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    private_key(&read(path)?, path)
}

/// Returns at least one. `path` names the text in errors.
pub(crate) fn certificates(pem: &[u8], path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_bom(pem)).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.with_context(|| format!("{} holds no PEM certificate", path.display()))
}

/// The parser's own error is left out, since it may quote a line of the key.
pub(crate) fn private_key(pem: &[u8], path: &Path) -> Result<PrivateKeyDer<'static>> {
    let name = path.display();
    PrivateKeyDer::from_pem_slice(without_bom(pem))
        .ok()
        .with_context(|| format!("{name} holds no PEM private key, or an encrypted one"))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn without_bom(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}
