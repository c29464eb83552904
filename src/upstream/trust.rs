//! Which sites' certificates are trusted.

use std::path::Path;

use anyhow::{Context, Result};
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, DEFAULT_VERSIONS};

use crate::system::tls::{Check, Roots, Verifier, pem};

pub(crate) fn read_roots(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    pem::read_certificates(path)
        .with_context(|| format!("cannot use --upstream-ca {}", path.display()))
}

/// The system's roots, and the operator's.
pub(super) fn client_config(extra_roots: &[CertificateDer<'static>]) -> Result<ClientConfig> {
    let roots = Roots::given(extra_roots).context("cannot use --upstream-ca")?;
    let verifier = Verifier::new(roots.and_system(), Check::IssuerAndName);
    Ok(verifier.client(DEFAULT_VERSIONS)?.with_no_client_auth())
}
