//! What every TLS connection shares: reading PEM, and deciding whether to trust a server.

mod certificate;
pub(crate) mod pem;
mod verifier;

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

pub(crate) use certificate::public_key;
pub(crate) use verifier::{Check, Roots, Verifier};

pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}
