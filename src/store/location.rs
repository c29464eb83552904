//! Where a store is: what `--store` says.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::postgres::Address;
use crate::system::StateDir;

#[derive(Clone)]
pub(crate) enum Location {
    File(PathBuf),
    Server(Arc<Address>),
}

impl Location {
    pub fn of(state: &StateDir, url: Option<&str>) -> Result<Self> {
        let Some(url) = url.map(str::trim).filter(|url| !url.is_empty()) else {
            return Ok(Self::File(state.join("ledger.db")));
        };
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        let path = match (&*scheme.to_ascii_lowercase(), rest.strip_prefix("//")) {
            ("postgres" | "postgresql", Some(rest)) => {
                let address = Address::parse(rest).context("cannot use the store's URL")?;
                return Ok(Self::Server(Arc::new(address)));
            }
            ("sqlite", path) => path.unwrap_or(rest),
            // A mistyped address must not be taken for a file name, which would create an unused
            // ledger.
            (_, Some(_)) | ("postgres" | "postgresql", _) => bail!(
                "a `{scheme}` store is not supported; --store takes sqlite:PATH or postgres://USER@HOST/DATABASE"
            ),
            _ if url.contains(['=', '@'])
                || url.contains("://")
                || url.starts_with("postgres//") =>
            {
                bail!(
                    "--store takes sqlite:PATH or postgres://USER@HOST/DATABASE, and this is neither"
                )
            }
            _ => url,
        };
        Ok(Self::File(std::path::absolute(path)?))
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Server(_) => None,
        }
    }
}

/// Leaves out the password.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Server(address) => address.fmt(f),
        }
    }
}
