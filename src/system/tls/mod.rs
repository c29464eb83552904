//! What every TLS connection shares: reading PEM, and deciding whether to trust a server.

mod certificate;
pub(crate) mod pem;
mod verifier;

use std::sync::Arc;

use rustls::NamedGroup;
use rustls::crypto::CryptoProvider;

pub(crate) use certificate::public_key;
pub(crate) use verifier::{Check, Roots, Verifier};

pub(crate) fn provider() -> Arc<CryptoProvider> {
    let mut provider = rustls::crypto::aws_lc_rs::default_provider();
    // A site would take P-384 if it came before X25519, and it costs five times as much.
    (provider.kx_groups).sort_by_key(|group| group.name() == NamedGroup::secp384r1);
    Arc::new(provider)
}
