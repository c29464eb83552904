//! Which sites' certificates are believed.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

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
    Ok(
        ClientConfig::builder_with_provider(
            Arc::new(rustls::crypto::aws_lc_rs::default_provider()),
        )
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth(),
    )
}
