//! Each entry's hash covers the one before it in the same run.

use aws_lc_rs::digest::{Context, SHA256};

/// The end of a run's chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ChainHead {
    /// How many entries the chain has, which is also the last one's `seq`.
    pub seq: u64,
    pub hash: [u8; 32],
}

impl ChainHead {
    /// Hashes the stored text itself, so that old chains still verify when `Entry` gains fields.
    pub fn after(self, body: &str) -> Self {
        let mut digest = Context::new(&SHA256);
        digest.update(&self.hash);
        digest.update(body.as_bytes());
        let mut hash = [0; 32];
        hash.copy_from_slice(digest.finish().as_ref());
        Self {
            seq: self.seq + 1,
            hash,
        }
    }
}
