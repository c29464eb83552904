//! Which CA a command uses: the operator's, or the state folder's own.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use time::OffsetDateTime;

use super::root::{self, Root};
use super::{Anchor, CERTIFICATE_FILE, Ca, KEY_FILE};
use crate::system::StateDir;

pub(crate) const CERTIFICATE_VARIABLE: &str = "WRITEGATE_CA_CERT";
pub(crate) const KEY_VARIABLE: &str = "WRITEGATE_CA_KEY";

#[derive(Clone, Default)]
pub(crate) struct CaSource {
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl CaSource {
    /// For a gate.
    pub fn open(&self, state: &StateDir) -> Result<Ca> {
        match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => read_pair(certificate, key),
            (Some(_), None) => bail!("a gate needs the key of --ca-cert too; add --ca-key PEM"),
            (None, _) => Ca::open(state),
        }
    }

    /// For a client, whose machine need not have the key.
    pub fn anchor(&self, state: &StateDir) -> Result<Anchor> {
        match (&self.certificate, &self.key) {
            (Some(certificate), None) => read_anchor(certificate),
            _ => Ok(self.open(state)?.anchor().clone()),
        }
    }

    /// As `anchor`, but it makes nothing: None if the certificate is yet to be made.
    pub fn existing(&self, state: &StateDir) -> Result<Option<Anchor>> {
        if self.certificate.is_some() || state.join(CERTIFICATE_FILE).exists() {
            return self.anchor(state).map(Some);
        }
        let key = state.join(KEY_FILE);
        if key.exists() {
            root::parse_key(&read(&key)?, &key)?;
        }
        Ok(None)
    }
}

fn read(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn read_anchor(path: &Path) -> Result<Anchor> {
    let path = std::path::absolute(path)?;
    Anchor::parse(&read(&path)?, &path, OffsetDateTime::now_utc())
}

fn read_pair(certificate: &Path, key_path: &Path) -> Result<Ca> {
    let anchor = read_anchor(certificate)?;
    let key = root::parse_key(&read(key_path)?, key_path)?;
    Ok(Ca::new(Root::new(anchor, key, key_path)?))
}
