//! The certificate authority that clients trust, so that the gate can read their TLS.

mod anchor;
mod leaf;
mod root;
mod source;
#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use lru::LruCache;
use parking_lot::Mutex;
use rcgen::KeyPair;
use rustls::ServerConfig;
use time::OffsetDateTime;

pub(crate) use anchor::Anchor;
pub(crate) use source::{CERTIFICATE_VARIABLE, CaSource, KEY_VARIABLE};

use crate::system::StateDir;
use leaf::Leaf;
use root::Root;

const CERTIFICATE_FILE: &str = "ca.pem";
const KEY_FILE: &str = "ca.key";
const CACHED_LEAVES: NonZeroUsize = NonZeroUsize::new(1024).expect("not zero");

#[derive(Clone)]
pub(crate) struct Ca(Arc<Shared>);

struct Shared {
    root: Root,
    leaves: Mutex<LruCache<String, Leaf>>,
}

impl Ca {
    /// The state folder's CA, made on first use. A lost certificate is made again from the key,
    /// with the same name, so clients go on trusting it. A lost key is an error.
    fn open(state: &StateDir) -> Result<Self> {
        let path = state.join(CERTIFICATE_FILE);
        let key_path = state.join(KEY_FILE);
        let unusable = || {
            format!(
                "cannot use the CA in {} (restore {CERTIFICATE_FILE} and {KEY_FILE}, or delete \
                 both for a new CA, which clients must then trust anew)",
                state.path().display()
            )
        };
        // The key is written first and checked last, so this holds while another gate starts.
        ensure!(
            !path.exists() || key_path.exists(),
            "{}: {KEY_FILE} is missing",
            unusable()
        );
        let key = state.read_or_create(KEY_FILE, || Ok(KeyPair::generate()?.serialize_pem()))?;
        let key = root::parse_key(&key, &key_path).with_context(unusable)?;
        let now = OffsetDateTime::now_utc();
        let pem = state.read_or_create(CERTIFICATE_FILE, || root::self_signed(&key, now))?;
        let anchor = Anchor::parse(&pem, &path, now).with_context(unusable)?;
        let root = Root::new(anchor, key, &key_path).with_context(unusable)?;
        Ok(Self::new(root))
    }

    /// A CA that is kept only in memory. Its path is empty.
    pub fn ephemeral() -> Result<Self> {
        let key = KeyPair::generate()?;
        let now = OffsetDateTime::now_utc();
        let pem = root::self_signed(&key, now)?;
        let no_path = Path::new("");
        let anchor = Anchor::parse(&pem, no_path, now)?;
        Ok(Self::new(Root::new(anchor, key, no_path)?))
    }

    fn new(root: Root) -> Self {
        let leaves = Mutex::new(LruCache::new(CACHED_LEAVES));
        Self(Arc::new(Shared { root, leaves }))
    }

    /// TLS settings that answer as `host`, a DNS name or an IP address without brackets.
    pub fn server_config(&self, host: &str) -> Result<Arc<ServerConfig>> {
        self.server_config_at(host, OffsetDateTime::now_utc())
    }

    fn server_config_at(&self, host: &str, now: OffsetDateTime) -> Result<Arc<ServerConfig>> {
        if let Some(leaf) = self.0.leaves.lock().get(host)
            && leaf.is_fresh(now)
        {
            return Ok(leaf.config.clone());
        }
        let leaf = Leaf::issue(&self.0.root, host, now)
            .with_context(|| format!("cannot make a certificate for {host:?}"))?;
        let config = leaf.config.clone();
        self.0.leaves.lock().put(host.to_owned(), leaf);
        Ok(config)
    }

    pub fn anchor(&self) -> &Anchor {
        &self.0.root.anchor
    }
}

/// Firefox refuses two certificates that share an issuer and a serial number.
fn random_serial() -> Result<rcgen::SerialNumber> {
    let mut serial = [0; 16];
    aws_lc_rs::rand::fill(&mut serial).context("the system gave no random bytes")?;
    Ok(serial.to_vec().into())
}
